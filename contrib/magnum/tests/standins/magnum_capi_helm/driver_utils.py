import re

from candor_magnum.records import Cluster


def cluster_namespace(cluster: Cluster) -> str:
    return "magnum-" + cluster.project_id


def chart_release_name(cluster: Cluster) -> str | None:
    return cluster.stack_id


def sanitized_name(name: str) -> str | None:
    return "-".join(re.findall("[a-z0-9]+", name.lower()))
