"""The Cluster in which magnum-cluster-api keeps all groups, and the way to change it."""

import logging
import random
import time
from collections.abc import Callable
from http import HTTPStatus

from pykube.exceptions import HTTPError
from requests import Timeout

from candor_magnum.kube import Kube, Object, Unreachable
from candor_magnum.records import Cluster, Group, is_control_plane
from candor_magnum.state import CLUSTERS, dig
from candor_magnum.text import Explained

LOG = logging.getLogger(__name__)

ATTEMPTS = 30
# A webhook that is slow to answer gives one of the last two.
_PASSING = (HTTPStatus.CONFLICT, HTTPStatus.INTERNAL_SERVER_ERROR, HTTPStatus.GATEWAY_TIMEOUT)


def read(kube: Kube, cluster: Cluster) -> Object | None:
    return kube.get(CLUSTERS, cluster.stack_id) if cluster.stack_id else None


def entry(capi_cluster: Object | None, group: Group) -> Object | None:
    """Returns what the Cluster asks of the group. A group that was refused, or is being deleted, has no entry."""
    topology = dig(capi_cluster, "spec", "topology")
    if is_control_plane(group):
        return dict(dig(topology, "controlPlane") or {})
    return next((e for e in dig(topology, "workers", "machineDeployments") or [] if e["name"] == group.name), None)


def retry(change: Callable[[], None]) -> None:
    """Makes a change that is safe to repeat.

    The driver sends the whole Cluster back, which is a conflict whenever a controller has written to it meanwhile.
    """
    for _ in range(ATTEMPTS):
        try:
            return change()
        except (HTTPError, Timeout, Unreachable) as error:
            if isinstance(error, HTTPError) and error.code not in _PASSING:
                raise
            LOG.info("A change to a Cluster is tried again. %s", error)
        time.sleep(random.uniform(0, 0.5))
    raise Explained(f"The management cluster was too busy to take the change in {ATTEMPTS} attempts. Try again.")
