"""Puts a cluster's state into words. They come from conditions and from Candor's summary, never from a table here."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from candor_magnum import records
from candor_magnum.kube import Object
from candor_magnum.records import Group, deleting, failed
from candor_magnum.state import State, condition, dig, parse_time
from candor_magnum.text import clean, sentence

# Candor rewrites the summary every 20 minutes, so an older one is left from a provider that no longer runs.
SUMMARY_LIFETIME = timedelta(minutes=25)
# Cluster API's topology controller fails for a moment whenever it loses a write.
_TOPOLOGY_GRACE = timedelta(minutes=1)
# The summary may cut a message, but not this short.
_RECOGNISABLE = 200
_MOST_NAMES = 5
_INFRASTRUCTURE = "Cluster infrastructure"
_TOPOLOGY = "Cluster topology"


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
        first, last = _untold(infrastructure, summary), _untold(machines, summary)
        return _join(_headline(first), _clauses(first), summary, _clauses(last))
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
        scaling = condition(state.owner(group), "ScalingUp")
        causes |= _infrastructure_causes(state)
        if not causes and scaling.get("message"):
            causes[Cause("", clean(scaling["message"]), problem=False)] = []
    elif not causes:
        return ""
    return _describe(state, causes, machines, _wanted(state, group))


def rollout(state: State, groups: list[Group]) -> str:
    """Says how many of these groups' machines are still to be replaced, if any."""
    count = sum(len(state.outdated(group)) for group in groups if not deleting(group))
    return f"Machines still to be replaced: {count}." if count else ""


def _wanted(state: State, group: Group) -> int:
    refused = failed(group) and state.owner(group) is None
    return 0 if deleting(group) or refused else state.size(group)


def _lacks_machines(state: State, group: Group) -> bool:
    lacking = state.machines is not None and len(state.machines_of(group)) < _wanted(state, group)
    return lacking and state.ready(group) is False


def _summary(event: Object | None, now: datetime) -> str:
    if not event or event.get("type") != "Warning" or not event.get("lastTimestamp"):
        return ""
    if now - parse_time(event["lastTimestamp"]) > SUMMARY_LIFETIME:
        return ""
    return clean(f"{event.get('reason')}: {event.get('message')}", limit=2048)


def _untold(causes: Causes, summary: str) -> Causes:
    return {c: names for c, names in causes.items() if c.problem and c.message[:_RECOGNISABLE] not in summary}


def _infrastructure_causes(state: State) -> Causes:
    causes: Causes = {}
    failure = state.topology_failure()
    if failure and records.now() - parse_time(failure["lastTransitionTime"]) >= _TOPOLOGY_GRACE:
        causes[Cause(failure["reason"], clean(failure.get("message", "")), problem=True)] = [_TOPOLOGY]
    for cluster in state.openstack_clusters or []:
        if cause := _reported(cluster, "Ready"):
            causes[cause] = [_INFRASTRUCTURE]
    return causes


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
    message = condition(machine, "Ready").get("message") or "Cluster API has not reported on this machine."
    return _reported(provider, "GuestBootstrapped") or Cause("", clean(message), problem=False)


def _reported(obj: Object | None, condition_type: str) -> Cause | None:
    said = condition(obj, condition_type)
    if said.get("status") != "False" or not said.get("message"):
        return None
    return Cause(said.get("reason", ""), clean(said["message"]), problem=said.get("severity") != "Info")


def _is_ready(machine: Object) -> bool:
    return condition(machine, "Ready").get("status") == "True"


def _describe(state: State, causes: Causes, machines: list[Object], wanted: int) -> str:
    ready = len(machines) - sum(map(len, _machine_causes(state, machines).values()))
    count = f"Machines ready: {ready} of {max(wanted, len(machines))}." if state.machines is not None else ""
    return _join(_headline(causes), count, _clauses(causes))


def _headline(causes: Causes) -> str:
    return next((f"{cause.reason}:" for cause in causes if cause.problem and cause.reason), "")


def _join(*parts: str) -> str:
    return " ".join(filter(None, parts))


def _clauses(causes: Causes) -> str:
    ordered = sorted(causes, key=lambda cause: not cause.problem)
    return " ".join(_names(causes[cause]) + sentence(cause.message) for cause in ordered)


def _names(names: list[str]) -> str:
    rest = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return f"{', '.join(names[:_MOST_NAMES])}{rest}: " if names else ""
