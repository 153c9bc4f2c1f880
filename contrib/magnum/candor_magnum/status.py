"""The status poll that both drivers share: the base driver's own step, then time-outs, outcomes and reasons."""

import logging
from collections.abc import Callable
from datetime import datetime, timedelta

from candor_magnum import causes, records
from candor_magnum.kube import Unreachable
from candor_magnum.records import Cluster, Group, Record, complete, failed, in_progress, update, with_outcome
from candor_magnum.state import Layout, State, read
from candor_magnum.text import Explained, clean, drivers_part, sentence, with_our_part

LOG = logging.getLogger(__name__)

STEP_FAILED = "Magnum's driver could not check the cluster; the conductor's log says why."


def poll(cluster: Cluster, layout: Layout, step: Callable[[State], None]) -> None:
    """Runs the base driver's step on what the management cluster holds, and says what is still awaited."""
    try:
        state = read(layout)
    except Unreachable as error:
        report_unreachable(cluster, error)
        return
    records.reload(cluster)
    if not in_progress(cluster):
        return  # Polls overlap, and another one has finished the work.

    note = ""
    try:
        step(state)
    except Exception as error:
        LOG.exception("The status check of cluster %s failed.", cluster.uuid)
        note = str(error) if isinstance(error, Explained) else STEP_FAILED
    if cluster.status != "DELETE_COMPLETE":
        records.reload(cluster)
        _settle(cluster, state, note, records.now())


def report_unreachable(cluster: Cluster, error: Unreachable) -> None:
    """Changes no status and ends no wait: the cluster may be ready by now."""
    LOG.warning("Cannot check cluster %s. %s (%r)", cluster.uuid, error, error.__cause__)
    records.reload(cluster)
    if in_progress(cluster):
        for record in (cluster, *filter(in_progress, cluster.nodegroups)):
            _write(record, record.status, f"{error} Retrying.")


def _settle(cluster: Cluster, state: State, note: str, now: datetime) -> None:
    groups = cluster.nodegroups
    cause = causes.of_cluster(state, groups, now)
    # A cluster's first groups share its deadline, so that they fail together.
    creating = cluster.status == "CREATE_IN_PROGRESS"
    overdue = creating and _overdue(cluster, cluster, now)
    for group in groups:
        late = overdue if creating else group.status == "CREATE_IN_PROGRESS" and _overdue(cluster, group, now)
        _settle_group(cluster, group, state, late)

    waiting, failures = any(map(in_progress, groups)), list(filter(failed, groups))
    if overdue:
        _write(cluster, "CREATE_FAILED", _timed_out(cluster), note, cause)
    elif complete(cluster) and waiting:
        # A change to a group began during the base driver's step, and only a cluster in progress is polled.
        _write(cluster, "UPDATE_IN_PROGRESS", cause)
    elif complete(cluster):
        _write(cluster, cluster.status)
    elif failures and not waiting and not records.deleting(cluster):
        _write(cluster, with_outcome(cluster.status, "FAILED"), *map(_failure, failures), cause)
    else:
        _write(cluster, cluster.status, note, cause)


def _settle_group(cluster: Cluster, group: Group, state: State, late: bool) -> None:
    if in_progress(group):
        cause = causes.of_group(state, group)
        if late:
            _write(group, with_outcome(group.status, "FAILED"), _timed_out(cluster), cause)
        else:
            _write(group, group.status, cause)
    elif complete(group):
        _write(group, group.status)
    elif group.status == "CREATE_FAILED" and not drivers_part(group.status_reason) and state.ready(group):
        _write(group, "CREATE_COMPLETE")  # It had only timed out.


def _overdue(cluster: Cluster, record: Record, now: datetime) -> bool:
    minutes = cluster.create_timeout or 0
    return minutes > 0 and now - record.created_at >= timedelta(minutes=minutes)


def _timed_out(cluster: Cluster) -> str:
    return f"Not ready within the create timeout of {cluster.create_timeout} min."


def _failure(group: Group) -> str:
    why = clean(drivers_part(group.status_reason), limit=300)
    return sentence(f"Node group {clean(group.name)} failed" + (f": {why}" if why else ""))


def _write(record: Record, status: str, *sentences: str) -> None:
    reason = with_our_part(record.status_reason, " ".join(filter(None, sentences)))
    update(record, status=status, status_reason=reason)
