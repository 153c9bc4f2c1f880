"""Puts a cluster's state into words. They come from conditions and from Candor's summary, never from a table here."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from candor_magnum.kube import Object
from candor_magnum.records import Group, deleting, failed
from candor_magnum.state import State, dig
from candor_magnum.text import clean, sentence

# Candor rewrites the summary every 20 minutes, so an older one is left from a provider that no longer runs.
SUMMARY_LIFETIME = timedelta(minutes=25)
# The summary may cut a message, but not this short.
_RECOGNISABLE = 200
_MOST_NAMES = 5
_INFRASTRUCTURE = "Cluster infrastructure"


@dataclass(frozen=True)
class Cause:
    reason: str
    message: str
    # False for an ordinary step, such as a server that is being built.
    problem: bool


Causes = dict[Cause, list[str]]


def of_cluster(state: State, groups: list[Group], now: datetime) -> str:
    """Returns what holds the cluster up, or nothing if all is ready."""
    infrastructure, machines = _infrastructure_causes(state), _machine_causes(state, state.machines or [])
    summary = _summary(state.summary, now)
    if summary:
        parts = (_clauses(_untold(infrastructure, summary)), summary, _clauses(_untold(machines, summary)))
        return " ".join(filter(None, parts))
    if not infrastructure and not machines:
        return " ".join(f"{group.name}: {of_group(state, group)}" for group in groups if _lacks_machines(state, group))
    wanted = sum(_wanted(state, group) for group in groups)
    return _describe(state, infrastructure | machines, state.machines or [], wanted)


def of_group(state: State, group: Group) -> str:
    """Returns what holds the group up, or nothing if it is ready."""
    machines = state.machines_of(group)
    causes = _machine_causes(state, machines)
    if _lacks_machines(state, group):
        # Only its owner can say why a Machine does not exist.
        scaling = _condition(state.owner(group), "ScalingUp")
        causes |= _infrastructure_causes(state)
        if not causes and scaling.get("message"):
            causes[Cause("", clean(scaling["message"]), problem=False)] = []
    elif not causes:
        return ""
    return _describe(state, causes, machines, _wanted(state, group))


def _wanted(state: State, group: Group) -> int:
    refused = failed(group) and state.owner(group) is None
    return 0 if deleting(group) or refused else state.size(group)


def _lacks_machines(state: State, group: Group) -> bool:
    lacking = state.machines is not None and len(state.machines_of(group)) < _wanted(state, group)
    return lacking and state.ready(group) is False


def _summary(event: Object | None, now: datetime) -> str:
    if not event or event.get("type") != "Warning" or not event.get("lastTimestamp"):
        return ""
    if now - datetime.fromisoformat(event["lastTimestamp"].replace("Z", "+00:00")) > SUMMARY_LIFETIME:
        return ""
    return clean(f"{event.get('reason')}: {event.get('message')}", limit=2048)


def _untold(causes: Causes, summary: str) -> Causes:
    return {c: names for c, names in causes.items() if c.problem and c.message[:_RECOGNISABLE] not in summary}


def _infrastructure_causes(state: State) -> Causes:
    for cluster in state.openstack_clusters or []:
        if cause := _reported(cluster, "Ready"):
            return {cause: [_INFRASTRUCTURE]}
    return {}


def _machine_causes(state: State, machines: list[Object]) -> Causes:
    providers = {obj["metadata"]["name"]: obj for obj in state.openstack_machines or []}
    causes: Causes = {}
    for machine in machines:
        if cause := _machine_cause(machine, providers.get(dig(machine, "spec", "infrastructureRef", "name"))):
            causes.setdefault(cause, []).append(machine["metadata"]["name"])
    return causes


def _machine_cause(machine: Object, provider: Object | None) -> Cause | None:
    """Prefers the provider's cause, because what Cluster API sees follows from it."""
    if cause := _reported(provider, "Ready") or _reported(provider, "InstanceReady"):
        return cause
    if _is_ready(machine):
        return None
    message = _condition(machine, "Ready").get("message") or "Cluster API has not reported on this machine."
    return _reported(provider, "GuestBootstrapped") or Cause("", clean(message), problem=False)


def _reported(obj: Object | None, condition_type: str) -> Cause | None:
    condition = _condition(obj, condition_type)
    if condition.get("status") != "False" or not condition.get("message"):
        return None
    return Cause(condition.get("reason", ""), clean(condition["message"]), problem=condition.get("severity") != "Info")


def _condition(obj: Object | None, condition_type: str) -> Object:
    return next((c for c in dig(obj, "status", "conditions") or [] if c["type"] == condition_type), {})


def _is_ready(machine: Object) -> bool:
    return _condition(machine, "Ready").get("status") == "True"


def _describe(state: State, causes: Causes, machines: list[Object], wanted: int) -> str:
    worst = next((f"{cause.reason}:" for cause in causes if cause.problem and cause.reason), "")
    ready = len(machines) - sum(map(len, _machine_causes(state, machines).values()))
    count = f"Machines ready: {ready} of {max(wanted, len(machines))}." if state.machines is not None else ""
    return " ".join(filter(None, (worst, count, _clauses(causes))))


def _clauses(causes: Causes) -> str:
    ordered = sorted(causes, key=lambda cause: not cause.problem)
    return " ".join(_names(causes[cause]) + sentence(cause.message) for cause in ordered)


def _names(names: list[str]) -> str:
    rest = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return f"{', '.join(names[:_MOST_NAMES])}{rest}: " if names else ""
