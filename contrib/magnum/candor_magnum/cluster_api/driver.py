"""The operations with magnum-cluster-api. This class goes in front of each of that project's drivers."""

from collections.abc import Callable

from candor_magnum import addon
from candor_magnum.cluster_api import topology
from candor_magnum.cluster_api.poll import PollingDriver
from candor_magnum.records import Cluster, Group, deleting
from candor_magnum.state import CLUSTER_LABEL, MACHINES, dig

DELETE_FIRST = {"metadata": {"annotations": {"cluster.x-k8s.io/delete-machine": "yes"}}}


class Driver(PollingDriver):
    def _create_cluster(self, context: object, cluster: Cluster) -> None:
        with self._lease(cluster):
            super()._create_cluster(context, cluster)

    def delete_cluster(self, context: object, cluster: Cluster) -> None:
        with self._lease(cluster):
            super().delete_cluster(context, cluster)
            addon.mark_deleting(cluster)

    def create_nodegroup(self, context: object, cluster: Cluster, nodegroup: Group) -> None:
        def add(stored: Group) -> None:
            # An attempt whose answer was lost may have added it, or an upgrade that had the Lease first.
            if topology.entry(topology.read(self._layout(cluster).kube, cluster), stored) is None:
                super(Driver, self).create_nodegroup(context, cluster, stored)

        self._change_topology(cluster, nodegroup, add)

    def update_nodegroup(self, context: object, cluster: Cluster, nodegroup: Group) -> None:
        update = super().update_nodegroup
        self._change_topology(cluster, nodegroup, lambda stored: update(context, cluster, stored))

    def delete_nodegroup(self, context: object, cluster: Cluster, nodegroup: Group) -> None:
        # The poll ends the deletion, also of a group that never reached the topology and may have a server group.
        self._change_topology(cluster, nodegroup, lambda stored: self._remove_group(context, cluster, stored))

    def resize_cluster(
        self,
        context: object,
        cluster: Cluster,
        resize_manager: object,
        node_count: int,
        nodes_to_remove: list[str] | None,
        nodegroup: Group | None = None,
    ) -> None:
        def resize(stored: Group) -> None:
            self._mark_for_removal(cluster, stored, nodes_to_remove or [])
            super(Driver, self).resize_cluster(context, cluster, resize_manager, stored.node_count, [], stored)

        self._change_topology(cluster, nodegroup or cluster.default_ng_worker, resize)

    def _change_topology(self, cluster: Cluster, group: Group, change: Callable[[Group], None]) -> None:
        group.status_reason = None
        with self._change(cluster, group):
            self._apply_in_turn(cluster, group, lambda stored: topology.retry(lambda: change(stored)))

    def _mark_for_removal(self, cluster: Cluster, group: Group, servers: list[str]) -> None:
        """The driver would do this, but fails on a Machine that has no server yet."""
        if not servers:
            return
        layout = self._layout(cluster)
        for machine in layout.kube.select(MACHINES, f"{CLUSTER_LABEL}={layout.name},{layout.group_label}={group.name}"):
            server = (dig(machine, "spec", "providerID") or "").rpartition("/")[2]
            if server and server in servers:
                layout.kube.patch(MACHINES, machine["metadata"]["name"], DELETE_FIRST)

    def _applied_size(self, cluster: Cluster, group: Group) -> int | None:
        size: int | None = dig(topology.entry(topology.read(self._layout(cluster).kube, cluster), group), "replicas")
        return size

    def _poll_can_finish(self, group: Group) -> bool:
        # Any other change takes requests to the cloud as the user, whose token the poll lacks.
        return deleting(group)
