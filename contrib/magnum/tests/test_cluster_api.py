"""magnum-cluster-api's layout: one namespace for all clusters, and groups known only by a label."""

from types import SimpleNamespace

import pytest
from oslo_config import cfg

from candor_magnum import drivers
from management import Objects, problem

LABEL = "topology.cluster.x-k8s.io/deployment-name"
NAMES = [name for name, (project, _) in drivers.BASES.items() if project is drivers.CLUSTER_API]
NO_ADDRESS = "Neutron refused to attach the floating IP: the external network is not reachable."


@pytest.fixture
def objects(server, db):
    return Objects(server.admin, "magnum-system", db.row["stack_id"], LABEL)


@pytest.fixture
def poll(server, db, monkeypatch):
    monkeypatch.setattr(cfg.CONF.drivers, "disabled_drivers", [name.replace("candor", "k8s") for name in NAMES])

    def poll(name=NAMES[0], **fields):
        driver, session = drivers.load.__wrapped__(name)(), server.session("reader")
        vars(driver).update(fields, k8s_api=SimpleNamespace(session=session, url=session.server))
        driver.update_cluster_status(None, db.cluster())

    return poll


@pytest.mark.parametrize("name", NAMES)
def test_a_floating_ip_error_under_a_ready_openstack_cluster(objects, db, poll, name):
    master, workers = f"{objects.cluster}-cp", f"{objects.cluster}-md"
    objects.infrastructure()
    objects.group("default-master", problem("FloatingIPError", NO_ADDRESS), name=master)
    objects.group("default-worker", None, None, name=workers)
    poll(name)
    poll(name)
    said = f"[Candor] FloatingIPError: Machines ready: %s. {master}-0: {NO_ADDRESS}"
    assert db.shows() == ("CREATE_IN_PROGRESS", said % "2 of 3")
    assert db.shows("default-worker") == ("CREATE_COMPLETE", None)
    # No reader could have seen it complete, or its reason gone.
    writes = [(row["status"], row["status_reason"]) for row in db.writes if row["name"] == "default-master"]
    assert writes == [("CREATE_IN_PROGRESS", said % "0 of 1")]

    objects.group("default-master", None, name=master)
    poll(name)
    assert db.shows() == db.shows("default-master") == ("CREATE_COMPLETE", None)


def test_workers_are_awaited_and_a_neighbours_are_not(server, objects, db, poll):
    neighbour = Objects(server.admin, "magnum-system", f"a-{objects.cluster}", LABEL)
    neighbour.group("default-worker", None, None, name=f"{neighbour.cluster}-md")
    objects.group("default-master", None, name=f"{objects.cluster}-cp")
    objects.group("default-worker", None, problem("QuotaExceeded", "No room."), name=f"{objects.cluster}-md")
    poll()
    said = f"[Candor] QuotaExceeded: Machines ready: 1 of 2. {objects.cluster}-md-1: No room."
    assert db.shows("default-worker") == ("CREATE_IN_PROGRESS", said)
    assert "CREATE_COMPLETE" not in [row["status"] for row in db.writes if row["name"] != "default-master"]


def test_the_control_planes_own_failure_comes_first(objects, db, poll):
    objects.group("default-master", problem("FloatingIPError", NO_ADDRESS), name=f"{objects.cluster}-cp")
    poll(failure_message="The driver's.")
    assert db.rows["default-master"]["status_reason"].startswith("The driver's. [Candor] FloatingIPError: ")
