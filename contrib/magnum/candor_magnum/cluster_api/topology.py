"""The Cluster in which magnum-cluster-api keeps all groups, and the way to change it."""

import logging
import random
import time
from collections.abc import Callable
from http import HTTPStatus

from pykube.exceptions import HTTPError

from candor_magnum.kube import Kube, Object
from candor_magnum.records import Cluster, Group, is_control_plane
from candor_magnum.state import CLUSTERS, dig
from candor_magnum.text import Explained

LOG = logging.getLogger(__name__)

ATTEMPTS = 30


def read(kube: Kube, cluster: Cluster) -> Object | None:
    return kube.get(CLUSTERS, cluster.stack_id) if cluster.stack_id else None


def entry(capi_cluster: Object | None, group: Group) -> Object | None:
    """Returns what the Cluster asks of the group. A group that was refused, or is being deleted, has no entry."""
    topology = dig(capi_cluster, "spec", "topology")
    if is_control_plane(group):
        return dict(dig(topology, "controlPlane") or {})
    return next((e for e in dig(topology, "workers", "machineDeployments") or [] if e["name"] == group.name), None)


def retry_on_conflict(change: Callable[[], None]) -> None:
    """The driver sends the whole Cluster back, which fails whenever a controller has written to it meanwhile."""
    for _ in range(ATTEMPTS):
        try:
            return change()
        except HTTPError as error:
            if error.code != HTTPStatus.CONFLICT:
                raise
            LOG.debug("Trying again after a conflict: %s", error)
        time.sleep(random.uniform(0, 0.5))
    raise Explained(f"The Cluster was changed by others during each of {ATTEMPTS} attempts. Try again.")
