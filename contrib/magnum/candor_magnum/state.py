"""What the management cluster holds of one Magnum cluster."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from candor_magnum.kube import Kube, KubeError, Object, Resource
from candor_magnum.records import Group, is_control_plane

LOG = logging.getLogger(__name__)

CLUSTERS = Resource("apis/cluster.x-k8s.io/v1beta2", "clusters")
# At v1beta1 a MachineDeployment's readyReplicas ignores the provider's conditions.
DEPLOYMENTS = Resource("apis/cluster.x-k8s.io/v1beta2", "machinedeployments")
MACHINES = Resource("apis/cluster.x-k8s.io/v1beta2", "machines")
CONTROL_PLANES = Resource("apis/controlplane.cluster.x-k8s.io/v1beta2", "kubeadmcontrolplanes")
OPENSTACK_CLUSTERS = Resource("apis/infrastructure.cluster.x-k8s.io/v1beta1", "openstackclusters")
OPENSTACK_MACHINES = Resource("apis/infrastructure.cluster.x-k8s.io/v1beta1", "openstackmachines")
EVENTS = Resource("api/v1", "events")

SUMMARY_SUFFIX = ".zz-machines"
CLUSTER_LABEL = "cluster.x-k8s.io/cluster-name"
CONTROL_PLANE_LABEL = "cluster.x-k8s.io/control-plane"
AUTOSCALER_ANNOTATION = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size"


def dig(obj: Object | None, *path: str) -> Any:
    """Returns a nested field, or None."""
    for key in path:
        obj = (obj or {}).get(key)
    return obj


def condition(obj: Object | None, condition_type: str) -> Object:
    return next((c for c in dig(obj, "status", "conditions") or [] if c["type"] == condition_type), {})


def parse_time(timestamp: str) -> datetime:
    # Python 3.10 does not know the Z.
    return datetime.fromisoformat(timestamp.replace("Z", "+00:00"))


@dataclass(frozen=True)
class Layout:
    """Where a driver keeps a cluster, and how it labels the Machines of a worker group."""

    kube: Kube
    name: str
    group_label: str
    group_value: Callable[[Group], str]


@dataclass(frozen=True)
class State:
    """A list is None if it could not be read."""

    layout: Layout
    cluster: Object | None
    control_planes: list[Object] | None
    deployments: list[Object] | None
    machines: list[Object] | None
    openstack_clusters: list[Object] | None
    openstack_machines: list[Object] | None
    summary: Object | None

    def owner(self, group: Group) -> Object | None:
        """Returns the group's KubeadmControlPlane or MachineDeployment."""
        if is_control_plane(group):
            return next(iter(self.control_planes or []), None)
        return next((d for d in self.deployments or [] if self._belongs(dig(d, "spec", "template"), group)), None)

    def machines_of(self, group: Group) -> list[Object]:
        return [machine for machine in self.machines or [] if self._belongs(machine, group)]

    def size(self, group: Group) -> int:
        """Returns how many machines the group should have."""
        owner = self.owner(group)
        if dig(owner, "metadata", "annotations", AUTOSCALER_ANNOTATION) is not None:
            return int(dig(owner, "spec", "replicas") or 0)
        return group.node_count

    def ready(self, group: Group) -> bool | None:
        """Tells whether the group has its machines, all ready and up to date. None leaves it to the base driver."""
        owner = self.owner(group)
        if owner is None:
            # A control plane may be of another kind.
            return None if is_control_plane(group) or self.deployments is None else False
        status = owner.get("status", {})
        counts = [status.get(name, 0) for name in ("replicas", "readyReplicas", "upToDateReplicas")]
        observed = status.get("observedGeneration", 0) >= owner["metadata"]["generation"]
        sized = {dig(owner, "spec", "replicas"), *counts} == {self.size(group)}
        return observed and sized and self._topology_applied() and not self.outdated(group)

    def outdated(self, group: Group) -> list[Object]:
        """Returns the group's Machines that a rollout has yet to replace."""
        owner = self.owner(group)
        # A topology's version reaches the workers' owners only after the control plane has rolled.
        version = (
            dig(self.cluster, "spec", "topology", "version")
            or dig(owner, "spec", "version")
            or dig(owner, "spec", "template", "spec", "version")
        )
        return [
            machine
            for machine in self.machines_of(group)
            if (version and dig(machine, "spec", "version") != version)
            or condition(machine, "UpToDate").get("status") == "False"
        ]

    def is_gone(self, group: Group) -> bool:
        """Machines outlast their MachineDeployment."""
        return self.deployments is not None and self.owner(group) is None and not self.machines_of(group)

    def topology_failure(self) -> Object:
        reconciled = condition(self.cluster, "TopologyReconciled")
        return reconciled if reconciled.get("reason") == "ReconcileFailed" else {}

    def _topology_applied(self) -> bool:
        """Until Cluster API has handed a change on to the groups' owners, those are content with the old machines."""
        if not dig(self.cluster, "spec", "topology"):
            return True
        seen = condition(self.cluster, "TopologyReconciled").get("observedGeneration", 0)
        return bool(seen >= dig(self.cluster, "metadata", "generation")) and not self.topology_failure()

    def _belongs(self, machine: Object, group: Group) -> bool:
        labels = dig(machine, "metadata", "labels") or {}
        if is_control_plane(group):
            return CONTROL_PLANE_LABEL in labels
        return labels.get(self.layout.group_label) == self.layout.group_value(group)


def read(layout: Layout) -> State:
    """Raises Unreachable if the API server is away. Any other failure costs only that part."""
    kube = layout.kube
    kube.ping()

    def select(resource: Resource) -> list[Object] | None:
        try:
            return kube.select(resource, f"{CLUSTER_LABEL}={layout.name}")
        except KubeError as error:
            LOG.warning("Going on without the %s of %s. %s", resource.plural, layout.name, error)
            return None

    def get(resource: Resource, name: str) -> Object | None:
        try:
            return kube.get(resource, name) if layout.name else None
        except KubeError as error:
            LOG.warning("Going on without %s/%s. %s", resource.plural, name, error)
            return None

    # Owners come before what they own, so that nothing is older than the change that it is judged by.
    return State(
        layout=layout,
        cluster=get(CLUSTERS, layout.name),
        control_planes=select(CONTROL_PLANES),
        deployments=select(DEPLOYMENTS),
        machines=select(MACHINES),
        openstack_clusters=select(OPENSTACK_CLUSTERS),
        openstack_machines=select(OPENSTACK_MACHINES),
        summary=get(EVENTS, layout.name + SUMMARY_SUFFIX),
    )
