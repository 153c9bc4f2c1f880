"""Adds the machines' problems to the base driver's health report."""

import logging
from collections.abc import Callable
from typing import Any, Protocol

from candor_magnum import causes, records, state
from candor_magnum.kube import Unreachable
from candor_magnum.records import Cluster
from candor_magnum.text import REASON_LIMIT, shorten

LOG = logging.getLogger(__name__)

KEY = "machines"


class BaseMonitor(Protocol):
    data: dict[str, Any]

    def poll_health_status(self) -> None: ...


class Monitor:
    """Makes the base driver's monitor only when it is used, since that alone may need the management cluster."""

    def __init__(self, cluster: Cluster, layout: state.Layout, make_base: Callable[[], BaseMonitor]) -> None:
        self._cluster, self._layout, self._make_base = cluster, layout, make_base
        self.data: dict[str, Any] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._make_base(), name)

    def poll_health_status(self) -> None:
        try:
            cause = causes.of_cluster(state.read(self._layout), self._cluster.nodegroups, records.now())
        except Unreachable as error:
            self.data, cause = self._with_last_reasons("UNKNOWN"), str(error)
        else:
            self.data = self._poll_base()
        reasons = {key: text for key, text in (self.data.get("health_status_reason") or {}).items() if key != KEY}
        if cause:
            reasons[KEY] = shorten(cause, REASON_LIMIT)
        self.data["health_status_reason"] = reasons

    def _poll_base(self) -> dict[str, Any]:
        try:
            base = self._make_base()
            base.poll_health_status()
        except Exception as error:
            LOG.warning("The driver could not check the health of cluster %s: %r", self._cluster.uuid, error)
            # Without the add-on, too, a failed check leaves the verdict as it is.
            return self._with_last_reasons(self._cluster.health_status or "UNKNOWN")
        return dict(base.data)

    def _with_last_reasons(self, verdict: str) -> dict[str, Any]:
        return {"health_status": verdict, "health_status_reason": self._cluster.health_status_reason}
