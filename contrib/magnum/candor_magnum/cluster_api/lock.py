"""Makes magnum-cluster-api's lock pass where the add-on has the same Lease already.

The driver takes that Lease inside each operation, gives up after ten seconds, and never renews it. The add-on takes it
around the operation, so that its own writes are covered too.
"""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from magnum_cluster_api import sync

_DriversLock = sync.ClusterLock
_passing: ContextVar[bool] = ContextVar("passing", default=False)


def lease_name(cluster_uuid: str) -> str:
    return f"cluster-{cluster_uuid}"


@contextlib.contextmanager
def passing() -> Iterator[None]:
    token = _passing.set(True)
    try:
        yield
    finally:
        _passing.reset(token)


def _lock(*args: Any, **kwargs: Any) -> Any:
    return contextlib.nullcontext() if _passing.get() else _DriversLock(*args, **kwargs)


sync.ClusterLock = _lock  # type: ignore[misc, assignment]
