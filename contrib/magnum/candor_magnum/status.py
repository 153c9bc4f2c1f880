"""The status poll that both drivers share: the base driver's own step, then outcomes and reasons."""

import logging
from collections.abc import Callable
from datetime import timedelta

from candor_magnum import causes, records
from candor_magnum.kube import Unreachable
from candor_magnum.records import Cluster, Group, Record, complete, deleting, failed, in_progress, update
from candor_magnum.state import Layout, State, read
from candor_magnum.text import REASON_LIMIT, Explained, clean, sentence, shorten, untold

LOG = logging.getLogger(__name__)

STEP_FAILED = "Magnum's driver could not check the cluster; the conductor's log says why."


def poll(cluster: Cluster, layout: Layout, step: Callable[[State], list[str]]) -> None:
    """Runs the base driver's step on what the management cluster holds, and says what is still awaited.

    Raises Unreachable if the management cluster is away.
    """
    if not layout.name and cluster.status == "CREATE_IN_PROGRESS" and not _is_overdue(cluster, cluster):
        return  # Magnum has stored the cluster, and its driver has not begun.
    state = read(layout)
    records.reload(cluster)
    if not in_progress(cluster):
        return  # Polls overlap, and another one has finished the work.
    if records.is_being_deleted(cluster):
        # A request to change a group puts even this cluster into UPDATE_IN_PROGRESS.
        update(cluster, status="DELETE_IN_PROGRESS")

    overdue = _is_being_created(cluster) and _is_overdue(cluster, cluster)
    try:
        notes = step(state)
    except Exception as error:
        LOG.exception("The status check of cluster %s failed.", cluster.uuid)
        notes = [explain(error)]
    if cluster.status == "DELETE_COMPLETE":
        return
    for group in cluster.nodegroups:
        _settle_group(cluster, group, state)
    records.reload(cluster)
    # A failure keeps the reason of whoever declared it.
    if not failed(cluster):
        _settle_cluster(cluster, state, notes, overdue)


def explain(error: Exception) -> str:
    """Returns what tenants may read of an error in a poll."""
    return str(error) if isinstance(error, Explained) else STEP_FAILED


def report_unreachable(cluster: Cluster, error: Unreachable) -> None:
    """Changes no status and ends no wait: the cluster may be ready by now."""
    LOG.warning("Cannot check cluster %s. %s (%r)", cluster.uuid, error, error.__cause__)
    records.reload(cluster)
    if in_progress(cluster):
        for record in (cluster, *filter(in_progress, cluster.nodegroups)):
            update(record, status_reason=f"{error} Retrying.")


def _settle_group(cluster: Cluster, group: Group, state: State) -> None:
    if complete(group):
        reason = None
    elif in_progress(group):
        notes = [causes.rollout(state, [group])]
        if group.status == "CREATE_IN_PROGRESS" and _is_overdue(cluster, group):
            notes.append(_overdue_note(cluster))
        reason = _reason(causes.of_group(state, group), notes)
    else:
        return
    # Magnum fails a group without the Lease.
    if reason != group.status_reason and any(_is_same(stored, group) for stored in cluster.nodegroups):
        update(group, status_reason=reason)


def _settle_cluster(cluster: Cluster, state: State, notes: list[str], overdue: bool) -> None:
    groups = cluster.nodegroups
    waiting = any(map(in_progress, groups))
    failures = [_failure(group) for group in groups if failed(group)]
    cause = causes.of_cluster(state, groups, records.now())
    notes = [causes.rollout(state, groups), *notes]

    if failures and not waiting and not deleting(cluster):
        # Never CREATE_FAILED, in which Magnum allows no resize.
        update(cluster, status="UPDATE_FAILED", status_reason=_reason(" ".join(failures), [cause]))
    elif complete(cluster) and not waiting:
        update(cluster, status="CREATE_COMPLETE" if overdue else cluster.status, status_reason=None)
    elif complete(cluster):
        # A change to a group began during the base driver's step, and only a cluster in progress is polled.
        update(cluster, status="UPDATE_IN_PROGRESS", status_reason=_reason(cause, notes))
    elif overdue and not deleting(cluster):
        # Magnum allows a resize in UPDATE_IN_PROGRESS, and still polls. A failure would end the polls for good.
        action = "UPDATE" if waiting and records.has_served(cluster) else "CREATE"
        reason = _reason(cause, [*notes, _overdue_note(cluster)])
        update(cluster, status=f"{action}_IN_PROGRESS", status_reason=reason)
    else:
        update(cluster, status_reason=_reason(cause, notes))


def _is_being_created(cluster: Cluster) -> bool:
    """Also holds for an overdue cluster in UPDATE_IN_PROGRESS, until its user changes it."""
    if cluster.status != "UPDATE_IN_PROGRESS":
        return cluster.status == "CREATE_IN_PROGRESS"
    waiting = [group for group in cluster.nodegroups if in_progress(group) or not group.is_default]
    return bool(waiting) and all(group.is_default and group.status == "CREATE_IN_PROGRESS" for group in waiting)


def _is_overdue(cluster: Cluster, record: Record) -> bool:
    minutes = cluster.create_timeout or 0
    return minutes > 0 and records.now() - record.created_at >= timedelta(minutes=minutes)


def _overdue_note(cluster: Cluster) -> str:
    return f"Overdue: not ready within the create timeout of {cluster.create_timeout} min, and still waiting."


def _is_same(stored: Group, group: Group) -> bool:
    return (stored.uuid, stored.status) == (group.uuid, group.status)


def _failure(group: Group) -> str:
    why = clean(group.status_reason or "", limit=300)
    return sentence(f"Node group {clean(group.name)} failed" + (f": {why}" if why else ""))


def _reason(cause: str, notes: list[str]) -> str | None:
    """Starts with the cause. The notes follow, less what has been said."""
    reason = shorten(cause, REASON_LIMIT)
    for note in notes:
        if news := untold(note, reason):
            reason += " " + sentence(news)
    return reason.strip() or None
