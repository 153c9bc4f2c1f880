"""Lets users change a cluster that the driver alone would call complete.

Magnum refuses most changes to what is in progress. A driver alone is soon done, whatever becomes of the machines, but
the add-on waits for them, and a change may be the only way to get them: fewer workers, or another image. Magnum asks
no driver before it refuses, so its handlers are wrapped.
"""

import functools
from collections.abc import Callable
from typing import Any

from magnum.conductor.handlers import cluster_conductor, nodegroup_conductor
from magnum.drivers.common.driver import Driver

from candor_magnum.addon import AddOn
from candor_magnum.records import Cluster, Group, Record, deleting, failed, has_served, in_progress

Handler = Callable[..., Any]


def install() -> None:
    _wrap(cluster_conductor.Handler, "cluster_resize", _admit_cluster)
    _wrap(cluster_conductor.Handler, "cluster_update", _admit_cluster)
    _wrap(cluster_conductor.Handler, "cluster_upgrade", _admit_cluster)
    _wrap(nodegroup_conductor.Handler, "nodegroup_update", _admit_group)


def _wrap(handlers: type, name: str, admit: Callable[[Handler], Handler]) -> None:
    handler = getattr(handlers, name)
    setattr(handlers, name, functools.wraps(handler)(admit(handler)))


def _admit_cluster(handler: Handler) -> Handler:
    def handle(self: object, context: object, cluster: Cluster, *args: Any, **kwargs: Any) -> Any:
        # An upgrade would apply a refused group again.
        if _only_waits(context, cluster, cluster) and not any(map(failed, cluster.nodegroups)):
            _show_as_complete(cluster)
        return handler(self, context, cluster, *args, **kwargs)

    return handle


def _admit_group(handler: Handler) -> Handler:
    def handle(self: object, context: object, cluster: Cluster, nodegroup: Group) -> Any:
        if _only_waits(context, cluster, nodegroup):
            _show_as_complete(nodegroup)
        return handler(self, context, cluster, nodegroup)

    return handle


def _only_waits(context: object, cluster: Cluster, record: Record) -> bool:
    if not in_progress(record) or deleting(record) or deleting(cluster) or not has_served(cluster):
        return False
    return isinstance(Driver.get_driver_for_cluster(context, cluster), AddOn)


def _show_as_complete(record: Record) -> None:
    """Only the handler sees this status: it is never stored."""
    record.status = "UPDATE_COMPLETE"
    record.obj_reset_changes(["status"])
