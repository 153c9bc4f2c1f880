"""Puts the add-on in front of each installed driver."""

import importlib
import logging
from dataclasses import dataclass
from importlib import metadata

LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class Project:
    """A project of base drivers, and what the add-on needs of it."""

    name: str
    add_on: str
    tested_versions: tuple[str, ...]
    # What the add-on uses beyond Magnum's interface for drivers.
    methods: tuple[str, ...]


PROJECTS = (
    Project(
        name="magnum-capi-helm",
        add_on="candor_magnum.helm.driver",
        tested_versions=("1.2.0", "1.4.0"),
        methods=(
            "_get_chart_version",
            "_get_node_counts",
            "_k8s_client",
            "_process_node_groups",
            "_update_helm_release",
            "_update_nodegroup_status",
            "_update_status_updating",
            "_validate_allowed_node_counts",
        ),
    ),
    Project(
        name="magnum-cluster-api",
        add_on="candor_magnum.cluster_api.driver",
        tested_versions=("0.38.2",),
        methods=(
            "_create_cluster",
            "_get_cluster_status_reason",
            "update_cluster_control_plane_status",
            "update_nodegroups_status",
        ),
    ),
)


def extend_installed() -> None:
    for project in PROJECTS:
        try:
            installed = metadata.distribution(project.name)
        except metadata.PackageNotFoundError:
            continue
        release = f"{project.name} {installed.version}"
        try:
            _extend(project, installed.entry_points.select(group="magnum.drivers"))
        except Exception as error:
            # Magnum must start all the same.
            LOG.error("Candor's add-on does not fit %s, which runs unchanged: %s", release, error)
            continue
        if installed.version in project.tested_versions:
            LOG.info("Candor's add-on serves the clusters of %s.", release)
        else:
            tested = " and ".join(project.tested_versions)
            LOG.warning("Candor's add-on serves the clusters of %s, but was tested only with %s.", release, tested)


def _extend(project: Project, entry_points: metadata.EntryPoints) -> None:
    """Rebinds each driver's class in its own module, where Magnum looks it up for every call."""
    bases = {entry_point: entry_point.load() for entry_point in entry_points}
    missing = {method for base in bases.values() for method in project.methods if not hasattr(base, method)}
    if missing:
        raise AttributeError(f"it lacks {', '.join(sorted(missing))}")
    add_on = importlib.import_module(project.add_on).Driver
    for entry_point, base in bases.items():
        extended = type(base.__name__, (add_on, base), {})
        setattr(importlib.import_module(entry_point.module), entry_point.attr, extended)
