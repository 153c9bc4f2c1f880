"""The status poll with magnum-cluster-api. The driver judges drafts, and only what holds is stored."""

import contextlib
import logging
from collections.abc import Iterator
from datetime import timedelta

from magnum_cluster_api import objects, utils
from magnum_cluster_api.driver import BaseDriver

from candor_magnum import health, records, status
from candor_magnum.addon import LEASE_PATIENCE, AddOn
from candor_magnum.cluster_api import events, lock, topology
from candor_magnum.kube import Kube, Object
from candor_magnum.records import (
    Cluster,
    Group,
    complete,
    deleting,
    in_progress,
    is_control_plane,
    update,
    view,
)
from candor_magnum.state import Layout, State, dig
from candor_magnum.text import Explained, clean

LOG = logging.getLogger(__name__)

NAMESPACE = "magnum-system"
GROUP_LABEL = "topology.cluster.x-k8s.io/deployment-name"
# By then, the conductor that took the request has applied it, or given up, or died.
ABANDONED_AFTER = LEASE_PATIENCE + timedelta(minutes=5)


class PollingDriver(AddOn, BaseDriver):
    _state: State
    _notes: list[str]

    def _step(self, context: object, cluster: Cluster, state: State) -> list[str]:
        self._state, self._notes = state, []
        if not deleting(cluster) and not self._has_conditions(cluster):
            return []  # The driver's poll would raise.

        draft = view(cluster, status=_status_for_driver(cluster), save=lambda: None, refresh=lambda: None)
        self._drivers_poll(context, draft)

        update(cluster, api_address=draft.api_address, coe_version=cluster.coe_version or draft.coe_version)
        if complete(draft):
            outcome = records.with_outcome(cluster.status, "COMPLETE")
            update(cluster, status=outcome, status_reason=None, coe_version=draft.coe_version)
        return self._notes

    def update_cluster_control_plane_status(self, context: object, cluster: Cluster) -> Group:
        group = cluster.default_ng_master
        if in_progress(group) and not deleting(group):
            draft = view(group, status_reason=None, save=lambda: None)
            super().update_cluster_control_plane_status(context, view(cluster, default_ng_master=draft))
            self._notes.append(clean(draft.status_reason or ""))
            if complete(draft) and self._state.ready(group) is not False:
                update(group, status=draft.status, status_reason=None)
        return group

    def update_nodegroups_status(self, context: object, cluster: Cluster) -> list[Group]:
        if not deleting(cluster):
            capi_cluster = topology.read(self._state.layout.kube, cluster)
            for group in filter(in_progress, _workers(cluster)):
                try:
                    self._update_group_status(context, cluster, group, topology.entry(capi_cluster, group))
                except Exception as error:
                    LOG.exception("The status check of node group %s failed.", group.uuid)
                    self._notes.append(status.explain(error))
            # The driver destroys these.
            deleted = [group for group in _workers(cluster) if group.status == "DELETE_COMPLETE"]
            super().update_nodegroups_status(context, view(cluster, nodegroups=deleted))
        return _workers(cluster)

    def _update_group_status(self, context: object, cluster: Cluster, group: Group, entry: Object | None) -> None:
        if deleting(group) and entry:
            # Its own conductor has not got to it.
            topology.retry(lambda: self._remove_group(context, cluster, group))
        elif deleting(group):
            if self._state.is_gone(group):
                utils.delete_worker_server_group(ctx=context, cluster=cluster, node_group=group)
                update(group, status="DELETE_COMPLETE")
        elif entry is None:
            if records.now() - group.created_at >= ABANDONED_AFTER:
                self._fail(cluster, group, Explained("It never reached Cluster API. Delete it, and add it again."))
        elif self._state.ready(group) is not False:
            # The driver alone completes a group as soon as its Machines exist.
            super().update_nodegroups_status(context, view(cluster, nodegroups=[group]))

    def _remove_group(self, context: object, cluster: Cluster, group: Group) -> None:
        if topology.entry(topology.read(self._layout(cluster).kube, cluster), group):
            BaseDriver.delete_nodegroup(self, context, cluster, group)

    def _get_cluster_status_reason(self, capi_cluster: objects.Cluster) -> None:
        self._notes += events.current_warnings(capi_cluster)

    def _has_conditions(self, cluster: Cluster) -> bool:
        found = objects.Cluster.for_magnum_cluster_or_none(self.k8s_api, cluster) if cluster.stack_id else None
        return bool(found and dig(found.obj, "status", "conditions"))

    def _drivers_monitor(self, context: object, cluster: Cluster) -> health.BaseMonitor:
        # The driver takes its lock only to construct the monitor, which reads nothing yet.
        with lock.passing():
            return super()._drivers_monitor(context, cluster)

    @contextlib.contextmanager
    def _lease(self, cluster: Cluster, patience: timedelta = LEASE_PATIENCE) -> Iterator[None]:
        with super()._lease(cluster, patience), lock.passing():
            yield

    def _lease_name(self, cluster: Cluster) -> str:
        return lock.lease_name(cluster.uuid)

    def _layout(self, cluster: Cluster) -> Layout:
        kube = Kube(self.k8s_api.session, self.k8s_api.url, NAMESPACE)
        return Layout(kube, cluster.stack_id or "", GROUP_LABEL, lambda group: group.name)


def _status_for_driver(cluster: Cluster) -> str:
    """The driver installs the autoscaler in CREATE_IN_PROGRESS only, and at each poll that finds the address."""
    if deleting(cluster):
        return "DELETE_IN_PROGRESS"
    return "UPDATE_IN_PROGRESS" if cluster.api_address else "CREATE_IN_PROGRESS"


def _workers(cluster: Cluster) -> list[Group]:
    return [group for group in cluster.nodegroups if not is_control_plane(group)]
