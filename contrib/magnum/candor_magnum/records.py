"""Magnum's database records, as far as the add-on uses them."""

from datetime import datetime, timezone
from typing import Any, Protocol, TypeVar, cast


class Record(Protocol):
    uuid: str
    name: str
    status: str
    status_reason: str | None
    created_at: datetime
    labels: dict[str, str] | None

    def save(self) -> None:
        """Writes the fields that were assigned."""

    def obj_reset_changes(self, fields: list[str] | None = None) -> None:
        """Forgets that these fields, or all, were assigned."""


class Group(Record, Protocol):
    id: int
    role: str
    is_default: bool
    node_count: int
    max_node_count: int | None

    def destroy(self) -> None: ...


class Cluster(Record, Protocol):
    project_id: str
    stack_id: str | None
    create_timeout: int | None
    api_address: str | None
    coe_version: str | None
    health_status: str | None
    health_status_reason: dict[str, str] | None

    @property
    def nodegroups(self) -> list[Group]:
        """Read from the database at each use, as are the two default groups."""

    @property
    def default_ng_master(self) -> Group: ...

    @property
    def default_ng_worker(self) -> Group: ...

    def get_by_uuid(self, context: object, uuid: str) -> "Cluster": ...

    def refresh(self) -> None: ...


def now() -> datetime:
    return datetime.now(timezone.utc)


def in_progress(record: Record) -> bool:
    return record.status.endswith("_IN_PROGRESS")


def complete(record: Record) -> bool:
    return record.status.endswith("_COMPLETE")


def failed(record: Record) -> bool:
    return record.status.endswith("_FAILED")


def deleting(record: Record) -> bool:
    return record.status.startswith("DELETE_")


def is_control_plane(group: Group) -> bool:
    return group.role == "master"


def is_being_deleted(cluster: Cluster) -> bool:
    """Also holds after a late change to a group has overwritten the cluster's own status."""
    return deleting(cluster) or any(is_control_plane(group) and deleting(group) for group in cluster.nodegroups)


def has_served(cluster: Cluster) -> bool:
    """Tells whether the control plane has been built. A driver alone completes a cluster at that point."""
    return bool(cluster.api_address) and cluster.default_ng_master.status != "CREATE_IN_PROGRESS"


def with_outcome(status: str, outcome: str) -> str:
    """Keeps the action: CREATE_IN_PROGRESS and FAILED give CREATE_FAILED."""
    return f"{status.partition('_')[0]}_{outcome}"


def reload(cluster: Cluster) -> None:
    cluster.refresh()
    # Otherwise the next save writes back whatever the refresh changed.
    cluster.obj_reset_changes()


def update(record: Record, **fields: object) -> None:
    """Writes only the fields that differ, so that another conductor's changes to the others stay."""
    changed = {name: value for name, value in fields.items() if getattr(record, name) != value}
    for name, value in changed.items():
        setattr(record, name, value)
    if changed:
        record.save()


class _View:
    def __init__(self, record: object, fields: dict[str, object]) -> None:
        self.__dict__.update(fields, _record=record)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._record, name)


R = TypeVar("R", bound=Record)


def view(record: R, **fields: object) -> R:
    """Returns what reads like the record but for these fields. Assignments to it do not reach the record."""
    return cast(R, _View(record, fields))
