"""Which of a node group's labels go to its Nodes."""

import re

from candor_magnum.records import Cluster, Group
from candor_magnum.text import clean

_NAME = re.compile(r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?", re.ASCII)
_DOMAIN = re.compile(r"(?=.{1,253}$)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*")
# The kubelet does not start with a label of Kubernetes' own, and the last domain is the chart's.
_RESERVED = (".kubernetes.io", ".k8s.io", ".capi.stackhpc.com")
_OPEN = (".node.kubernetes.io", ".kubelet.kubernetes.io")


class InvalidLabel(ValueError):
    pass


def for_nodes(cluster: Cluster, group: Group) -> dict[str, str]:
    """Returns the group's own labels that a Node can have."""
    return {key: value for key, value in _own(cluster, group).items() if not _fault(key, value)}


def validate(cluster: Cluster, group: Group) -> None:
    for key, value in _own(cluster, group).items():
        if fault := _fault(key, value):
            raise InvalidLabel(f"The label {clean(key, 80)} cannot go on a Node: {fault}.")


def _own(cluster: Cluster, group: Group) -> dict[str, str]:
    # A group inherits the cluster's labels, which are Magnum's settings.
    return {key: str(value) for key, value in (group.labels or {}).items() if key not in (cluster.labels or {})}


def _fault(key: str, value: str) -> str:
    domain, slash, name = key.rpartition("/")
    if not _NAME.fullmatch(name) or (slash and not _DOMAIN.fullmatch(domain)):
        return "its key is not valid in Kubernetes"
    if f".{domain}".endswith(_RESERVED) and not f".{domain}".endswith(_OPEN):
        return "its prefix is reserved"
    if value and not _NAME.fullmatch(value):
        return "its value must be at most 63 letters, digits, '-', '_' or '.', and begin and end with a letter or digit"
    return ""
