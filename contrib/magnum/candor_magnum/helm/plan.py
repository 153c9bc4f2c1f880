"""Decides, from Magnum's groups and the release, what the chart's values should say. It changes nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from magnum_capi_helm.driver_utils import sanitized_name

from candor_magnum.helm import labels
from candor_magnum.helm.release import Release
from candor_magnum.kube import Object
from candor_magnum.records import Cluster, Group, complete, deleting, failed, in_progress, is_control_plane

# Magnum stores a new group before the driver validates it. After this long, its conductor has done so or is gone.
VALIDATION_TIME = timedelta(seconds=60)


def chart_name(group: Group) -> str:
    return sanitized_name(group.name) or ""


def name_holder(group: Group, groups: list[Group]) -> Group | None:
    """Returns an older group whose name is the same in the chart, as that of a_b and a-b is."""
    return next((other for other in groups if other.id < group.id and chart_name(other) == chart_name(group)), None)


def deployed_size(release: Release, group: Group) -> int | None:
    entry = release.values.get("controlPlane") if is_control_plane(group) else release.groups.get(chart_name(group))
    return entry.get("machineCount") if entry else None


@dataclass(frozen=True)
class Plan:
    cluster: Cluster
    groups: list[Group]
    release: Release
    # The base driver's entry for a group. It raises if the group's sizes are invalid.
    base_entry: Callable[[Group], Object]
    label_existing: bool
    now: datetime

    def entries(self, changing: Group | None) -> list[Object]:
        """Returns the chart's nodeGroups for a change to one group, or to the whole cluster.

        Other groups' changes are left out, so that a bad one fails only its own group.
        """
        entries = []
        for group in self.groups:
            if is_control_plane(group) or deleting(group) or name_holder(group, self.groups):
                continue
            own = group.uuid == changing.uuid if changing else not failed(group)
            if own or (self._deployed(group) is None and (complete(group) or group.is_default)):
                entries.append(self._entry(group))
            elif deployed := self._deployed(group):
                entries.append(deployed)
        return entries

    def values(self, changing: Group) -> Object:
        """Returns the deployed values with the change to one group. That takes no request to the cloud."""
        values = self.release.values | {"nodeGroups": self.entries(changing)}
        if is_control_plane(changing):
            values["controlPlane"] = values["controlPlane"] | {"machineCount": changing.node_count}
        return values

    def removed(self, group: Group) -> bool:
        """Tells whether the group's deletion needs no Helm, because every change drops all groups that are going."""
        return deleting(group) and self._deployed(group) is None

    def unapplied(self) -> Group | None:
        """Returns a group in progress whose change has not reached the release."""
        if self.release.deployed is None:
            return None
        return next((group for group in self.groups if in_progress(group) and self._differs(group)), None)

    def _differs(self, group: Group) -> bool:
        deployed = self._deployed(group)
        if is_control_plane(group):
            return deployed_size(self.release, group) != group.node_count
        if name_holder(group, self.groups):
            return False
        if deleting(group):
            return deployed is not None
        if deployed is None:
            return self.now - group.created_at >= VALIDATION_TIME
        try:
            return self._entry(group) != deployed
        except Exception:
            return True  # Applying it fails the group, with the reason.

    def _deployed(self, group: Group) -> Object | None:
        return self.release.groups.get(chart_name(group))

    def _entry(self, group: Group) -> Object:
        deployed = self._deployed(group)
        if deployed is None or self.label_existing:
            node_labels = labels.for_nodes(self.cluster, group)
        else:
            node_labels = deployed.get("nodeLabels", {})  # Other labels would replace the group's machines.
        return self.base_entry(group) | ({"nodeLabels": node_labels} if node_labels else {})
