"""An upgrade is complete once every machine is new."""

import os

import pytest

from tenant import DRIVER, HELM, IMAGE, eventually, reason

NEWER_KUBE_TAG = os.environ.get("MAGNUM_NEWER_KUBE_TAG", "v1.34.1")
# magnum-capi-helm takes the version from the image.
NEWER_IMAGE = os.environ.get("MAGNUM_NEWER_IMAGE")


@pytest.mark.skipif(DRIVER == HELM and not NEWER_IMAGE, reason="MAGNUM_NEWER_IMAGE is not set")
def test_a_stuck_upgrade_says_why_and_ends_on_new_machines(tenant):
    newer = tenant.create_template(NEWER_IMAGE if DRIVER == HELM else IMAGE, NEWER_KUBE_TAG)
    tenant.limit_servers(2)
    cluster = tenant.create_cluster()
    cluster.settles()
    old = {server.id for server in tenant.servers()}

    cluster.upgrade(newer)
    shown = eventually(
        cluster.show, lambda c: "Quota exceeded" in reason(c) or c["status"] != "UPDATE_IN_PROGRESS", "the rollout"
    )
    assert shown["status"] == "UPDATE_IN_PROGRESS"
    assert cluster.group("default-worker")["status"] == "UPDATE_IN_PROGRESS"

    tenant.limit_servers(4)
    cluster.settles()
    new = {server.id for server in tenant.servers()}
    assert (len(new), new & old) == (2, set())
    assert cluster.show()["coe_version"] == NEWER_KUBE_TAG
