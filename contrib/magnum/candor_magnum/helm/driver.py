"""The add-on for magnum-capi-helm: its operations, and a poll that finishes those that were cut short."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any

from magnum_capi_helm.driver import NodeGroupState

from candor_magnum import addon
from candor_magnum.helm import labels
from candor_magnum.helm.chart import ChartDriver
from candor_magnum.helm.plan import Plan, chart_name, deployed_size, name_holder
from candor_magnum.kube import KubeError, Object
from candor_magnum.records import Cluster, Group, deleting, failed, in_progress, is_being_deleted, update, view
from candor_magnum.state import DEPLOYMENTS, State, dig
from candor_magnum.text import clean, sentence

LOG = logging.getLogger(__name__)

ADDON_LABEL = "addons.stackhpc.com/cluster"


class Driver(ChartDriver):
    _changing: Group | None = None
    _state: State | None = None

    def create_nodegroup(self, context: object, cluster: Cluster, nodegroup: Group) -> None:
        with self._operation(cluster, nodegroup):
            # With --merge-labels, Magnum's API has added the group's labels to its copy of the cluster.
            labels.validate(cluster.get_by_uuid(context, cluster.uuid), nodegroup)
            if holder := name_holder(nodegroup, cluster.nodegroups):
                raise ValueError(f"In Kubernetes its name would be the same as that of node group {holder.name}.")
            super().create_nodegroup(context, cluster, nodegroup)

    def update_nodegroup(self, context: object, cluster: Cluster, nodegroup: Group) -> None:
        with self._operation(cluster, nodegroup):
            super().update_nodegroup(context, cluster, nodegroup)

    def delete_nodegroup(self, context: object, cluster: Cluster, nodegroup: Group) -> None:
        if name_holder(nodegroup, cluster.nodegroups):
            nodegroup.destroy()  # The objects of that name are the other group's.
            return
        with self._operation(cluster, nodegroup):
            super().delete_nodegroup(context, cluster, nodegroup)

    def resize_cluster(
        self,
        context: object,
        cluster: Cluster,
        resize_manager: object,
        node_count: int,
        nodes_to_remove: object,
        nodegroup: Group | None = None,
    ) -> None:
        with self._operation(cluster, nodegroup or cluster.default_ng_worker):
            super().resize_cluster(context, cluster, resize_manager, node_count, nodes_to_remove, nodegroup)

    def update_cluster(self, context: object, cluster: Cluster, *args: Any, **kwargs: Any) -> None:
        # This resizes the default group, but Magnum does not mark that as in progress.
        self._changing = cluster.default_ng_worker
        self._changing.status = "UPDATE_IN_PROGRESS"
        super().update_cluster(context, cluster, *args, **kwargs)

    def delete_cluster(self, context: object, cluster: Cluster) -> None:
        # Stored first, so that a poll can finish the work.
        addon.mark_deleting(cluster)
        try:
            with self._lease(cluster):
                self._uninstall(cluster)
        except KubeError as error:
            LOG.warning("The deletion of cluster %s is left to the status poll. %s", cluster.uuid, error)

    @contextlib.contextmanager
    def _operation(self, cluster: Cluster, group: Group) -> Iterator[None]:
        """Tells `_update_helm_release`, which the base driver calls once it has validated the change, whose it is."""
        self._changing, group.status_reason = group, None
        with self._change(cluster, group):
            yield

    def _update_helm_release(self, context: object, cluster: Cluster, nodegroups: list[Group] | None = None) -> None:
        if self._changing:
            self._apply_in_turn(cluster, self._changing, lambda stored: self._apply_change(context, cluster, stored))
            return
        with self._lease(cluster):
            # Helm would install a deleted cluster again.
            if not is_being_deleted(cluster):
                self._apply_change(context, cluster, None)

    def _applied_size(self, cluster: Cluster, group: Group) -> int | None:
        return deployed_size(self._release(cluster), group)

    def _poll_can_finish(self, group: Group) -> bool:
        return True

    def _step(self, context: object, cluster: Cluster, state: State) -> list[str]:
        self._state, ran_helm = state, False
        try:
            if deleting(cluster):
                self._uninstall(cluster)
            elif self._leased:
                ran_helm = self._finish_change(self._plan(cluster), state)
        finally:
            if not ran_helm:
                self._drivers_poll(context, cluster)
        return []

    def _finish_change(self, plan: Plan, state: State) -> bool:
        """Applies one change that its own conductor has not. Returns whether there was one."""
        latest = plan.release.latest
        if latest and latest.interrupted:
            with self._failing(plan.cluster, list(filter(in_progress, plan.groups))):
                self._apply_values(plan.cluster, plan.release, latest.values)
            return True
        if group := plan.unapplied():
            with self._failing(plan.cluster, [group]):
                self._apply_values(plan.cluster, plan.release, plan.values(group))
            return True
        for group in filter(deleting, plan.groups):
            # Helm forgets what a failed upgrade has made.
            orphan = None if chart_name(group) in plan.release.groups else state.owner(group)
            if orphan and plan.release.deployed and not dig(orphan, "metadata", "deletionTimestamp"):
                state.layout.kube.delete(DEPLOYMENTS, orphan)
        return False

    @contextlib.contextmanager
    def _failing(self, cluster: Cluster, groups: list[Group]) -> Iterator[None]:
        try:
            yield
        except KubeError:
            raise
        except Exception as error:
            for group in groups:
                self._fail(cluster, group, error)

    def _update_nodegroup_status(self, cluster: Cluster, nodegroup: Group, ng_state: NodeGroupState) -> Group | None:
        if ng_state is NodeGroupState.READY and self._state and self._state.ready(nodegroup) is False:
            ng_state = NodeGroupState.PENDING
        if ng_state is NodeGroupState.FAILED and in_progress(nodegroup) and not deleting(nodegroup):
            nodegroup.status_reason = "Cluster API reports that its MachineDeployment has failed."
        # The base driver would also complete a group whose change has failed.
        awaited = in_progress(nodegroup) or deleting(nodegroup)
        if awaited and super()._update_nodegroup_status(cluster, nodegroup, ng_state) is None:
            return None
        # It completes the cluster once no group is in progress. With a failed group, the poll fails it instead.
        return view(nodegroup, status="UPDATE_IN_PROGRESS") if failed(nodegroup) else nodegroup

    def _update_status_updating(self, cluster: Cluster, capi_cluster: Object) -> None:
        super()._update_status_updating(cluster, capi_cluster)
        # The base driver fails a cluster for one of its chart's add-ons, and does not say so.
        if failed(cluster):
            layout = self._layout(cluster)
            addons = self._k8s_client.get_addons_by_label({ADDON_LABEL: layout.name}, layout.kube.namespace)
            failures = " ".join(filter(None, map(_addon_failure, addons)))
            update(cluster, status_reason=clean(failures) or "One of the cluster's add-ons has failed.")


def _addon_failure(obj: Object) -> str:
    phase = dig(obj, "status", "phase")
    if phase not in ("Failed", "Unknown"):
        return ""
    message = dig(obj, "status", "failureMessage") or "it gives no message"
    return sentence(f"Add-on {obj['metadata']['name']} is in phase {phase}: {message}")
