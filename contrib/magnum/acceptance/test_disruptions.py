"""What is cut short finishes later. The operator's commands do the cutting."""

import contextlib
import subprocess

import pytest

from tenant import HELM, eventually, only_with

pytestmark = [pytest.mark.disruptive, only_with(HELM)]


@pytest.fixture
def outage(operator_command):
    cut, restore = operator_command("MAGNUM_CUT_API"), operator_command("MAGNUM_RESTORE_API")

    @contextlib.contextmanager
    def without_api():
        subprocess.run(cut, shell=True, check=True)
        try:
            yield
        finally:
            subprocess.run(restore, shell=True, check=True)

    return without_api


@pytest.fixture
def kill(operator_command):
    return operator_command("MAGNUM_KILL_IN_HELM")


def test_a_conductor_dies_in_helm(kill, cluster):
    with subprocess.Popen(kill, shell=True, stdout=subprocess.PIPE) as killer:
        killer.stdout.readline()
        cluster.add("cut-short")
        killer.communicate()
    assert killer.returncode == 0
    cluster.settles({"cut-short": ("CREATE_COMPLETE", 1)})
    assert len(cluster.tenant.servers("cut-short")) == 1


def test_deletions_while_the_management_api_is_away(outage, shared_cluster):
    """It comes last, because it deletes the shared cluster."""
    cluster, tenant = shared_cluster, shared_cluster.tenant
    cluster.add("extra")
    cluster.settles({"extra": ("CREATE_COMPLETE", 1)})

    with outage():
        eventually(cluster.show, lambda shown: "cannot be reached" in str(shown["health_status_reason"]), "the outage")
        cluster.drop("extra")
        assert cluster.says("cannot be reached", group="extra")["status"] == "DELETE_IN_PROGRESS"
    cluster.settles()
    assert tenant.servers("extra") == []

    with outage():
        cluster.delete()
        assert cluster.says("cannot be reached")["status"] == "DELETE_IN_PROGRESS"
    eventually(cluster.show, lambda shown: shown is None, "the cluster to go")
    assert tenant.servers() == []
