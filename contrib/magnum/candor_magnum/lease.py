"""A Lease for each cluster, so that one conductor at a time changes it or judges its node groups."""

import contextlib
import logging
import random
import threading
import time
import uuid
from collections.abc import Iterator
from datetime import timedelta
from http import HTTPStatus

from candor_magnum import records
from candor_magnum.kube import Kube, KubeError, Object, Refused, Resource, Unreachable
from candor_magnum.state import parse_time

LOG = logging.getLogger(__name__)

LEASES = Resource("apis/coordination.k8s.io/v1", "leases")
DURATION = timedelta(seconds=60)
RENEW_SECONDS = 10.0
_TIME_FORMAT = "%Y-%m-%dT%H:%M:%S.%fZ"


class Busy(KubeError):
    def __init__(self) -> None:
        super().__init__("Another change to the cluster is still running.")


class Lease:
    def __init__(self, kube: Kube, name: str) -> None:
        self._kube, self._name, self._holder = kube, name, str(uuid.uuid4())

    def try_acquire(self) -> bool:
        current = self._kube.get(LEASES, self._name)
        try:
            if current is None:
                self._kube.create(LEASES, {"metadata": {"name": self._name}, "spec": self._spec()})
            elif _expired(current):
                self._kube.replace(LEASES, {**current, "spec": self._spec()})
            else:
                return False
        except Refused as error:
            if error.status == HTTPStatus.CONFLICT or (current and error.status == HTTPStatus.NOT_FOUND):
                return False
            raise
        return True

    def renew(self) -> None:
        if current := self._if_held():
            self._kube.replace(LEASES, {**current, "spec": self._spec()})
        else:
            LOG.warning("Lease %s has gone to another conductor.", self._name)

    def release(self) -> None:
        if current := self._if_held():
            self._kube.delete(LEASES, current)

    def _if_held(self) -> Object | None:
        current = self._kube.get(LEASES, self._name)
        return current if current and current["spec"].get("holderIdentity") == self._holder else None

    def _spec(self) -> Object:
        return {
            "holderIdentity": self._holder,
            "leaseDurationSeconds": DURATION.seconds,
            "renewTime": records.now().strftime(_TIME_FORMAT),
        }


def _expired(lease: Object) -> bool:
    renewed = lease["spec"].get("renewTime")
    duration = timedelta(seconds=lease["spec"].get("leaseDurationSeconds", DURATION.seconds))
    return not renewed or records.now() - parse_time(renewed) > duration


@contextlib.contextmanager
def hold(kube: Kube, name: str, patience: timedelta) -> Iterator[bool]:
    """Holds the Lease, or raises Busy or Unreachable.

    Yields False if Magnum may not have Leases here. The work then goes on unguarded, as it does without the add-on.
    """
    lease = Lease(kube, name)
    if not _acquire(lease, patience):
        yield False
        return
    done = threading.Event()
    renewer = threading.Thread(target=_keep, args=(lease, done), daemon=True)
    renewer.start()
    try:
        yield True
    finally:
        done.set()
        renewer.join()
        try:
            lease.release()
        except KubeError as error:
            LOG.warning("Lease %s is left to expire. %s", name, error)


def _acquire(lease: Lease, patience: timedelta) -> bool:
    deadline = records.now() + patience
    queued = False
    while True:
        try:
            if lease.try_acquire():
                return True
            queued = True
        except Unreachable:
            # In a long queue, one of the many requests may be slow. An outage shows at the first.
            if not queued or records.now() >= deadline:
                raise
        except Refused as error:
            if error.status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND) or records.now() >= deadline:
                LOG.warning("Going on without a Lease. %s", error)
                return False
        if records.now() >= deadline:
            raise Busy
        time.sleep(random.uniform(0.2, 1))


def _keep(lease: Lease, done: threading.Event) -> None:
    while not done.wait(RENEW_SECONDS):
        try:
            lease.renew()
        except KubeError as error:
            LOG.warning("A Lease was not renewed. %s", error)
