"""The add-on for magnum-capi-helm: its operations, and a poll that finishes those that were cut short."""

import contextlib
import logging
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from magnum_capi_helm.driver import NodeGroupState

from candor_magnum import health, status
from candor_magnum.helm import labels, lease
from candor_magnum.helm.chart import ChartDriver
from candor_magnum.helm.plan import Plan, chart_name, deployed_size, name_holder
from candor_magnum.kube import KubeError, Unreachable
from candor_magnum.records import Cluster, Group, complete, deleting, failed, in_progress, update, view, with_outcome
from candor_magnum.state import DEPLOYMENTS, State, dig
from candor_magnum.text import clean

LOG = logging.getLogger(__name__)


class Driver(ChartDriver):
    _changing: Group | None = None
    _state: State | None = None

    def create_nodegroup(self, context: object, cluster: Cluster, nodegroup: Group) -> None:
        with self._change(cluster, nodegroup):
            # With --merge-labels, Magnum's API has added the group's labels to its copy of the cluster.
            labels.validate(cluster.get_by_uuid(context, cluster.uuid), nodegroup)
            if holder := name_holder(nodegroup, cluster.nodegroups):
                raise ValueError(f"In Kubernetes its name would be the same as that of node group {holder.name}.")
            super().create_nodegroup(context, cluster, nodegroup)

    def update_nodegroup(self, context: object, cluster: Cluster, nodegroup: Group) -> None:
        with self._change(cluster, nodegroup):
            super().update_nodegroup(context, cluster, nodegroup)

    def delete_nodegroup(self, context: object, cluster: Cluster, nodegroup: Group) -> None:
        if name_holder(nodegroup, cluster.nodegroups):
            nodegroup.destroy()  # The objects of that name are the other group's.
            return
        with self._change(cluster, nodegroup):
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
        with self._change(cluster, nodegroup or cluster.default_ng_worker):
            super().resize_cluster(context, cluster, resize_manager, node_count, nodes_to_remove, nodegroup)

    def update_cluster(self, context: object, cluster: Cluster, *args: Any, **kwargs: Any) -> None:
        # This resizes the default group, but Magnum does not mark that as in progress.
        self._changing = cluster.default_ng_worker
        self._changing.status = "UPDATE_IN_PROGRESS"
        super().update_cluster(context, cluster, *args, **kwargs)

    def upgrade_cluster(self, context: object, cluster: Cluster, *args: Any, **kwargs: Any) -> None:
        # Between its marking the groups and running Helm, a poll would find them ready.
        with self._lease(cluster):
            super().upgrade_cluster(context, cluster, *args, **kwargs)

    def delete_cluster(self, context: object, cluster: Cluster) -> None:
        # Stored first, so that changes that wait for the Lease give up, and a poll can finish the work.
        for record in (*cluster.nodegroups, cluster):
            update(record, status="DELETE_IN_PROGRESS", status_reason=None)
        try:
            with self._lease(cluster):
                self._uninstall(cluster)
        except KubeError as error:
            LOG.warning("The deletion of cluster %s is left to the status poll. %s", cluster.uuid, error)

    def update_cluster_status(self, context: object, cluster: Cluster) -> None:
        try:
            with self._lease(cluster, patience=timedelta(0)):
                status.poll(cluster, self._layout(cluster), lambda state: self._step(context, cluster, state))
        except Unreachable as error:
            status.report_unreachable(cluster, error)
        except lease.Busy:
            LOG.debug("Cluster %s is being changed, and is checked at the next poll.", cluster.uuid)

    def get_monitor(self, context: object, cluster: Cluster) -> health.BaseMonitor:
        return health.Monitor(cluster, self._layout(cluster), lambda: super(Driver, self).get_monitor(context, cluster))

    @contextlib.contextmanager
    def _change(self, cluster: Cluster, group: Group) -> Iterator[None]:
        """Fails only the group. Magnum would fail the cluster, and then poll none of the other groups' changes."""
        self._changing, group.status_reason = group, None
        try:
            yield
        except KubeError as error:
            LOG.warning("The change to node group %s is left to the status poll. %s", group.uuid, error)
        except Exception as error:
            self._fail(cluster, group, error)
            _keep_polled(cluster)

    def _fail(self, cluster: Cluster, group: Group, error: Exception) -> None:
        LOG.error("The change to node group %s failed.", group.uuid, exc_info=error)
        if group.status == "UPDATE_IN_PROGRESS":
            with contextlib.suppress(KubeError):
                size = deployed_size(self._release(cluster), group)
                group.node_count = group.node_count if size is None else size
        group.status, group.status_reason = with_outcome(group.status, "FAILED"), clean(str(error))
        group.save()

    def _update_helm_release(self, context: object, cluster: Cluster, nodegroups: list[Group] | None = None) -> None:
        if self._changing:
            self._changing.save()
            _keep_polled(cluster)
        with self._lease(cluster):
            if _being_deleted(cluster):
                return  # Helm would install it again.
            if self._changing:
                # A poll that had the Lease meanwhile may have completed both.
                _keep_in_progress(cluster, self._changing)
                _keep_polled(cluster)
            self._apply_change(context, cluster, self._changing)

    def _step(self, context: object, cluster: Cluster, state: State) -> None:
        self._state, ran_helm = state, False
        try:
            if _being_deleted(cluster):
                # A request to change a group puts even this cluster into UPDATE_IN_PROGRESS.
                update(cluster, status="DELETE_IN_PROGRESS")
                self._uninstall(cluster)
            elif self._leased:
                ran_helm = self._finish_change(self._plan(cluster), state)
        finally:
            if not ran_helm:
                super().update_cluster_status(context, cluster)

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
        # The base driver would also complete a group whose change has failed.
        awaited = in_progress(nodegroup) or deleting(nodegroup)
        if awaited and super()._update_nodegroup_status(cluster, nodegroup, ng_state) is None:
            return None
        # It completes the cluster once no group is in progress. With a failed group, the poll fails it instead.
        return view(nodegroup, status="UPDATE_IN_PROGRESS") if failed(nodegroup) else nodegroup


def _being_deleted(cluster: Cluster) -> bool:
    return deleting(cluster) or any(group.is_default and deleting(group) for group in cluster.nodegroups)


def _keep_polled(cluster: Cluster) -> None:
    if not _being_deleted(cluster):
        cluster.status = "UPDATE_IN_PROGRESS"
        cluster.save()


def _keep_in_progress(cluster: Cluster, changing: Group) -> None:
    for stored in cluster.nodegroups:
        if stored.uuid == changing.uuid and (complete(stored) or deleting(changing)):
            update(stored, status=changing.status)
