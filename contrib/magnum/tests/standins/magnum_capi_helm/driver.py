import enum
from typing import Any

import requests

from candor_magnum.health import BaseMonitor
from candor_magnum.records import Cluster, Group
from magnum_capi_helm import helm


class NodeGroupState(enum.Enum):
    NOT_PRESENT = enum.auto()
    PENDING = enum.auto()
    READY = enum.auto()


class Session(requests.Session):
    server: str


class Driver:
    provides: object = ("ubuntu",)
    _k8s_client = Session()

    def __init__(self) -> None:
        self._helm_client = helm.Client()

    def create_nodegroup(self, context: object, cluster: Cluster, nodegroup: Group) -> None:
        self._store_and_apply(context, cluster, nodegroup)

    def update_nodegroup(self, context: object, cluster: Cluster, nodegroup: Group) -> None:
        self._store_and_apply(context, cluster, nodegroup)

    def delete_nodegroup(self, context: object, cluster: Cluster, nodegroup: Group) -> None:
        self._store_and_apply(context, cluster, nodegroup)

    def resize_cluster(
        self,
        context: object,
        cluster: Cluster,
        resize_manager: object,
        node_count: int,
        nodes_to_remove: object,
        nodegroup: Group | None = None,
    ) -> None:
        self._update_helm_release(context, cluster)

    def update_cluster(self, context: object, cluster: Cluster, *args: Any, **kwargs: Any) -> None:
        self._update_helm_release(context, cluster)

    def upgrade_cluster(self, context: object, cluster: Cluster, *args: Any, **kwargs: Any) -> None:
        for group in cluster.nodegroups:
            group.status = "UPDATE_IN_PROGRESS"
            group.save()
        self._update_helm_release(context, cluster)

    def get_monitor(self, context: object, cluster: Cluster) -> BaseMonitor:
        raise NotImplementedError

    def update_cluster_status(self, context: object, cluster: Cluster) -> None:
        """Takes a group for ready once its MachineDeployment exists."""
        path = f"/apis/cluster.x-k8s.io/v1beta2/namespaces/magnum-{cluster.project_id}/machinedeployments"
        items = self._k8s_client.get(self._k8s_client.server + path).json()["items"]
        present = {"default-master", *(item["metadata"]["name"] for item in items)}
        left = [
            self._update_nodegroup_status(
                cluster, group, NodeGroupState.READY if group.name in present else NodeGroupState.NOT_PRESENT
            )
            for group in cluster.nodegroups
        ]
        if not any(group and group.status.endswith("PROGRESS") for group in left):
            cluster.status = cluster.status[:6] + "_COMPLETE"
            cluster.save()

    def _update_nodegroup_status(self, cluster: Cluster, nodegroup: Group, ng_state: NodeGroupState) -> Group | None:
        if nodegroup.status.startswith("DELETE"):
            if ng_state is NodeGroupState.NOT_PRESENT and not nodegroup.is_default:
                nodegroup.destroy()
                return None
        elif ng_state is NodeGroupState.READY:
            nodegroup.status = nodegroup.status[:6] + "_COMPLETE"
            nodegroup.save()
        return nodegroup

    def _store_and_apply(self, context: object, cluster: Cluster, nodegroup: Group) -> None:
        nodegroup.save()
        self._update_helm_release(context, cluster)

    def _update_helm_release(self, context: object, cluster: Cluster, nodegroups: list[Group] | None = None) -> None:
        values = {
            "controlPlane": {"machineCount": cluster.default_ng_master.node_count},
            "nodeGroups": self._process_node_groups(cluster, cluster.nodegroups),
        }
        self._helm_client.install_or_upgrade(str(cluster.stack_id), "chart", values, namespace="")

    def _process_node_groups(self, cluster: Cluster, nodegroups: list[Group]) -> list[dict[str, Any]]:
        return [{"name": g.name, "machineCount": g.node_count} for g in nodegroups if g.role != "master"]

    def _get_chart_version(self, cluster: Cluster) -> str:
        return "1"

    def _get_node_counts(self, cluster: Cluster, nodegroup: Group) -> tuple[int, int]:
        return getattr(nodegroup, "min_node_count", 0), nodegroup.max_node_count or nodegroup.node_count

    def _validate_allowed_node_counts(self, cluster: Cluster, nodegroup: Group) -> tuple[int, int]:
        least, most = self._get_node_counts(cluster, nodegroup)
        if not 1 <= least <= most:
            raise ValueError("Invalid sizes")
        return least, most
