"""What the add-on does with either driver: one operation at a time, and a failure that costs only its own group."""

import abc
import contextlib
import logging
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

from magnum.drivers.common import driver

from candor_magnum import health, lease, status
from candor_magnum.kube import KubeError, Unreachable
from candor_magnum.records import Cluster, Group, complete, deleting, is_being_deleted, update, with_outcome
from candor_magnum.state import Layout, State
from candor_magnum.text import Explained, describe

LOG = logging.getLogger(__name__)

# Twice the limit that magnum-capi-helm gives Helm.
LEASE_PATIENCE = timedelta(minutes=10)


class AddOn(driver.Driver):
    """Stands in front of a base driver, which is what `super()` reaches.

    Magnum makes a driver for each call, so its fields belong to one operation or one poll.
    """

    # None outside `_lease`, and False if Magnum may not have Leases.
    _leased: bool | None = None

    @abc.abstractmethod
    def _layout(self, cluster: Cluster) -> Layout: ...

    @abc.abstractmethod
    def _lease_name(self, cluster: Cluster) -> str: ...

    @abc.abstractmethod
    def _step(self, context: object, cluster: Cluster, state: State) -> list[str]:
        """Moves statuses on, by way of `_drivers_poll`. Returns what the base driver has to say."""

    @abc.abstractmethod
    def _applied_size(self, cluster: Cluster, group: Group) -> int | None:
        """Returns the size that the management cluster was last given, if any."""

    @abc.abstractmethod
    def _poll_can_finish(self, group: Group) -> bool:
        """Tells whether the poll can apply this group's change, if the management cluster is away now."""

    def create_cluster(self, context: object, cluster: Cluster, cluster_create_timeout: int) -> None:
        with _giving_a_reason():
            super().create_cluster(context, cluster, cluster_create_timeout)  # type: ignore[safe-super]

    def update_cluster(self, context: object, cluster: Cluster, *args: Any, **kwargs: Any) -> None:
        with _giving_a_reason():
            super().update_cluster(context, cluster, *args, **kwargs)  # type: ignore[safe-super]

    def upgrade_cluster(self, context: object, cluster: Cluster, *args: Any, **kwargs: Any) -> None:
        # Between the driver's marking the groups and its applying the change, a poll would find them ready.
        with _giving_a_reason(), self._lease(cluster):
            super().upgrade_cluster(context, cluster, *args, **kwargs)  # type: ignore[safe-super]

    def update_cluster_status(self, context: object, cluster: Cluster, use_admin_ctx: bool = False) -> None:
        try:
            with self._lease(cluster, patience=timedelta(0)):
                status.poll(cluster, self._layout(cluster), lambda state: self._step(context, cluster, state))
        except Unreachable as error:
            status.report_unreachable(cluster, error)
        except lease.Busy:
            LOG.debug("Cluster %s is being changed, and is checked at the next poll.", cluster.uuid)

    def get_monitor(self, context: object, cluster: Cluster) -> health.Monitor:
        return health.Monitor(cluster, self._layout(cluster), lambda: self._drivers_monitor(context, cluster))

    def _drivers_poll(self, context: object, cluster: Cluster) -> None:
        super().update_cluster_status(context, cluster)

    def _drivers_monitor(self, context: object, cluster: Cluster) -> health.BaseMonitor:
        monitor: health.BaseMonitor = super().get_monitor(context, cluster)
        return monitor

    @contextlib.contextmanager
    def _lease(self, cluster: Cluster, patience: timedelta = LEASE_PATIENCE) -> Iterator[None]:
        if self._leased is not None:
            yield
            return
        with lease.hold(self._layout(cluster).kube, self._lease_name(cluster), patience) as held:
            self._leased = held
            try:
                yield
            finally:
                self._leased = None

    def _apply_in_turn(self, cluster: Cluster, group: Group, apply: Callable[[Group], None]) -> None:
        """Stores the change to a group, waits for the Lease, and applies the group as it is stored by then."""
        group.save()
        _keep_polled(cluster)
        with self._lease(cluster), self._change(cluster, group):
            stored = next((other for other in cluster.nodegroups if other.uuid == group.uuid), None)
            if stored is None or is_being_deleted(cluster) or (deleting(stored) and not deleting(group)):
                return  # A deletion has overtaken it.
            # A poll that had the Lease meanwhile may have completed the group and the cluster.
            if complete(stored) or deleting(group):
                update(stored, status=group.status)
            _keep_polled(cluster)
            apply(stored)

    @contextlib.contextmanager
    def _change(self, cluster: Cluster, group: Group) -> Iterator[None]:
        """Fails only the group. Magnum would fail the cluster, and then poll none of the other groups' changes."""
        try:
            yield
        except Exception as error:
            if isinstance(error, KubeError) and self._poll_can_finish(group):
                LOG.warning("The change to node group %s is left to the status poll. %s", group.uuid, error)
            else:
                self._fail(cluster, group, error)
                _keep_polled(cluster)

    def _fail(self, cluster: Cluster, group: Group, error: Exception) -> None:
        LOG.error("The change to node group %s failed.", group.uuid, exc_info=error)
        if group.status == "UPDATE_IN_PROGRESS":
            with contextlib.suppress(KubeError):
                size = self._applied_size(cluster, group)
                group.node_count = group.node_count if size is None else size
        group.status, group.status_reason = with_outcome(group.status, "FAILED"), describe(error)
        group.save()


def mark_deleting(cluster: Cluster) -> None:
    """Lets changes that wait for the Lease give up. The groups are marked too, as such a change reopens the cluster."""
    for record in (*cluster.nodegroups, cluster):
        update(record, status="DELETE_IN_PROGRESS", status_reason=None)


def _keep_polled(cluster: Cluster) -> None:
    if not is_being_deleted(cluster):
        cluster.status = "UPDATE_IN_PROGRESS"
        cluster.save()


@contextlib.contextmanager
def _giving_a_reason() -> Iterator[None]:
    """Magnum stores an error's text as the reason, and some of the drivers' errors have none."""
    try:
        yield
    except Exception as error:
        if str(error):
            raise
        raise Explained(describe(error)) from error
