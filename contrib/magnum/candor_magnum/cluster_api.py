"""The add-on for magnum-cluster-api. It goes in front of each of that project's drivers."""

from magnum_cluster_api.driver import BaseDriver

from candor_magnum import health, status
from candor_magnum.kube import Kube
from candor_magnum.records import (
    Cluster,
    Group,
    complete,
    deleting,
    in_progress,
    is_control_plane,
    update,
    view,
    with_outcome,
)
from candor_magnum.state import Layout, State
from candor_magnum.text import our_part, with_our_part

NAMESPACE = "magnum-system"
GROUP_LABEL = "topology.cluster.x-k8s.io/deployment-name"


class Driver(BaseDriver):
    # Magnum makes a driver for each call, so this is the state of one poll.
    _state: State | None = None

    def update_cluster_status(self, context: object, cluster: Cluster, use_admin_ctx: bool = False) -> None:
        def step(state: State) -> None:
            self._state = state
            # The base driver's lock takes the cluster from the positional arguments.
            super(Driver, self).update_cluster_status(context, cluster, use_admin_ctx)

        status.poll(cluster, self._layout(cluster), step)

    def update_cluster_control_plane_status(self, context: object, cluster: Cluster) -> Group:
        # The base driver writes to a draft, so that no reader sees a completion or an empty reason that is then undone.
        group = cluster.default_ng_master
        draft = view(group, save=lambda: None)
        super().update_cluster_control_plane_status(context, view(cluster, default_ng_master=draft))
        if not complete(group) and self._unready(group):
            draft.status = with_outcome(draft.status, "IN_PROGRESS") if in_progress(group) else group.status
        update(
            group, status=draft.status, status_reason=with_our_part(draft.status_reason, our_part(group.status_reason))
        )
        return group

    def update_nodegroups_status(self, context: object, cluster: Cluster) -> list[Group]:
        # The base driver completes a group as soon as its Machines exist, so it is not shown those that are unready.
        shown: list[Group] = []
        waiting: list[Group] = []
        for group in cluster.nodegroups:
            waits = not is_control_plane(group) and in_progress(group) and not deleting(group) and self._unready(group)
            (waiting if waits else shown).append(group)
        return super().update_nodegroups_status(context, view(cluster, nodegroups=shown)) + waiting

    def get_monitor(self, context: object, cluster: Cluster) -> health.BaseMonitor:
        return health.Monitor(cluster, self._layout(cluster), lambda: super(Driver, self).get_monitor(context, cluster))

    def _unready(self, group: Group) -> bool:
        return self._state is not None and self._state.ready(group) is False

    def _layout(self, cluster: Cluster) -> Layout:
        kube = Kube(self.k8s_api.session, self.k8s_api.url, NAMESPACE)
        return Layout(kube, cluster.stack_id or "", GROUP_LABEL, lambda group: group.name)
