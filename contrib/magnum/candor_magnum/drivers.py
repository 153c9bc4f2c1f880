"""The entry points. Magnum loads every one of them, also those whose base driver is not installed."""

import functools
import importlib
import logging
from dataclasses import dataclass
from importlib import metadata

from oslo_config import cfg

LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class Project:
    """A project of base drivers, and what the add-on needs of it."""

    package: str
    add_on: str
    known_versions: tuple[str, ...]
    methods: tuple[str, ...]


HELM = Project(
    package="magnum_capi_helm",
    add_on="candor_magnum.helm.driver",
    known_versions=("1.2.0", "1.4.0"),
    methods=(
        "_get_chart_version",
        "_get_node_counts",
        "_k8s_client",
        "_process_node_groups",
        "_update_helm_release",
        "_update_nodegroup_status",
        "_validate_allowed_node_counts",
    ),
)
CLUSTER_API = Project(
    package="magnum_cluster_api",
    add_on="candor_magnum.cluster_api",
    known_versions=("0.38.1",),
    methods=("update_cluster_control_plane_status", "update_nodegroups_status"),
)

# Each is named after the entry point that it replaces, with "candor" for "k8s".
BASES = {
    "candor_capi_helm_v1": (HELM, "Driver"),
    "candor_cluster_api_ubuntu": (CLUSTER_API, "UbuntuDriver"),
    "candor_cluster_api_ubuntu_focal": (CLUSTER_API, "UbuntuFocalDriver"),
    "candor_cluster_api_debian": (CLUSTER_API, "DebianDriver"),
    "candor_cluster_api_flatcar": (CLUSTER_API, "FlatcarDriver"),
    "candor_cluster_api_rockylinux": (CLUSTER_API, "RockyLinuxDriver"),
}


class Absent:
    """Stands for a driver that is not installed."""

    provides = ()


def __getattr__(name: str) -> type:
    if name not in BASES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return load(name)


@functools.cache
def load(name: str) -> type:
    project, class_name = BASES[name]
    replaced = name.replace("candor", "k8s", 1)
    try:
        base: type = getattr(importlib.import_module(f"{project.package}.driver"), class_name)
    except (ImportError, AttributeError) as error:
        LOG.debug("%s is not in use: %s", name, error)
        return Absent

    version = _version(project.package)
    if missing := [method for method in project.methods if not hasattr(base, method)]:
        LOG.error("%s runs %s %s unchanged, because that lacks %s.", name, project.package, version, ", ".join(missing))
        bases: tuple[type, ...] = (base,)
    else:
        if version not in project.known_versions:
            known = ", ".join(project.known_versions)
            LOG.warning("%s was written for %s %s, and finds %s.", name, project.package, known, version)
        bases = (importlib.import_module(project.add_on).Driver, base)

    if replaced not in cfg.CONF.drivers.disabled_drivers:
        # Between two drivers for one kind of cluster, Magnum chooses by the order in which it finds them.
        LOG.warning("%s takes no clusters until %s is in [drivers] disabled_drivers.", name, replaced)
        return type(name, bases, {"provides": ()})
    LOG.info("%s takes the clusters of %s, from %s %s.", name, replaced, project.package, version)
    return type(name, bases, {})


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "an unknown version"
