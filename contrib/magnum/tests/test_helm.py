from types import SimpleNamespace

import pytest
from magnum.common import exception, neutron, utils
from magnum_capi_helm import kubernetes

from candor_magnum import lease, state
from candor_magnum.helm.client import Client, HelmFailed
from candor_magnum.helm.driver import Driver
from candor_magnum.kube import Kube
from database import Conductor
from management import Helm, problem

# The class of magnum-capi-helm, whose name the add-on takes over.
BASE = next(kind for kind in Driver.__mro__ if kind.__module__ == "magnum_capi_helm.driver")


class Died(BaseException):
    pass


@pytest.fixture
def session(server, monkeypatch):
    client = kubernetes.Client(server.kubeconfig)
    client.trust_env, client.headers["Impersonate-User"] = False, "magnum"
    monkeypatch.setattr(kubernetes.Client, "load", lambda: client)
    return client


@pytest.fixture(autouse=True)
def cloud(monkeypatch):
    monkeypatch.setattr(BASE, "_validate_allowed_flavor", lambda *_: None)
    monkeypatch.setattr(BASE, "_get_image_details", lambda *_: ("image", "1.34.0", "ubuntu"))
    monkeypatch.setattr(BASE, "_storageclass_definitions", lambda *_: {})
    monkeypatch.setattr(neutron, "get_external_network_id", lambda *_: "public")


@pytest.fixture
def helm(objects, monkeypatch):
    monkeypatch.setattr(utils, "execute", Helm(objects))
    return utils.execute


@pytest.fixture
def magnum(db, objects, helm, session):
    """A conductor, with a cluster that is complete."""
    conductor = Conductor(db)
    conductor.driver()._update_helm_release(db.context, db.cluster())
    objects.capi_cluster()
    objects.group("default-master", None)
    objects.group("default-worker", None, None)
    conductor.poll()
    assert db.shows() == ("CREATE_COMPLETE", None)
    helm.runs.clear()
    return conductor


@pytest.fixture
def other_conductor(server, objects, db):
    return lease.Lease(Kube(server.admin, server.admin.server, objects.namespace), f"magnum-{db.uuid}")


def die(helm):
    def mishap(values):
        helm.record(values, "pending-upgrade")
        raise Died

    helm.mishaps.append(mishap)


def test_a_group_completes_only_when_its_machines_are_ready(magnum, db, objects):
    magnum.create("new")
    objects.group("new", problem("NoValidHost", "No valid host."))
    magnum.poll()
    assert db.shows("new") == (
        "CREATE_IN_PROGRESS",
        "NoValidHost: Machines ready: 0 of 1. new-0: No valid host.",
    )
    objects.group("new", None)
    magnum.poll()
    assert (db.shows(), db.shows("new")) == (("UPDATE_COMPLETE", None), ("CREATE_COMPLETE", None))


def test_a_change_waits_for_the_lease_and_keeps_what_happened_meanwhile(magnum, db, helm, other_conductor, monkeypatch):
    def meanwhile(_seconds):
        other_conductor.release()
        magnum.create("first")
        db.set(status="UPDATE_COMPLETE")
        db.set("default-worker", status="UPDATE_COMPLETE")

    assert other_conductor.try_acquire()
    monkeypatch.setattr(lease, "time", SimpleNamespace(sleep=meanwhile))
    magnum.resize("default-worker", 3)
    assert helm.sizes() == {"default-worker": 3, "first": 1}
    assert db.status() == db.status("default-worker") == "UPDATE_IN_PROGRESS"


def test_no_poll_runs_during_a_change(magnum, db, other_conductor):
    db.set(status="UPDATE_IN_PROGRESS")
    assert other_conductor.try_acquire()
    magnum.poll()
    assert db.status() == "UPDATE_IN_PROGRESS"


def test_a_bad_group_fails_alone_and_can_be_deleted(magnum, db, helm, objects, writes):
    def half_done(values):
        objects.group("bad")
        helm.record(values, "failed")
        return "Error: UPGRADE FAILED: denied by https://webhook.internal\n"

    helm.mishaps.append(half_done)
    magnum.create("bad")
    magnum.create("good")
    magnum.poll()
    assert (helm.sizes(), db.status()) == ({"default-worker": 2, "good": 1}, "UPDATE_IN_PROGRESS")

    objects.group("good", None)
    magnum.poll()
    assert db.shows() == (
        "UPDATE_FAILED",
        "Node group bad failed: Helm failed: UPGRADE FAILED: denied by [URL]. bad: Machines ready: 0 of 1.",
    )
    assert "UPDATE_COMPLETE" not in [status for _, status, _ in writes]

    magnum.delete("bad")
    magnum.poll()
    assert (db.shows(), "bad" in db.names()) == (("UPDATE_COMPLETE", None), False)
    assert objects.names(state.DEPLOYMENTS) == [objects.owner_name("default-worker"), objects.owner_name("good")]


def test_one_run_of_helm_serves_all_deletions(magnum, db, helm):
    magnum.create("a")
    magnum.create("b")
    helm.runs.clear()
    db.set("b", status="DELETE_IN_PROGRESS")
    magnum.delete("a")
    magnum.delete("b")
    assert (helm.sizes(), helm.runs) == ({"default-worker": 2}, ["upgrade"])


def test_a_failed_resize_is_undone_and_stays_failed(magnum, db, helm):
    helm.mishaps.append(lambda _: "Error: no\n")
    magnum.resize("default-worker", 5)
    magnum.poll()
    assert db.shows("default-worker") == ("UPDATE_FAILED", "Helm failed: no")
    assert (db.status(), db.group("default-worker").node_count) == ("UPDATE_FAILED", 2)
    magnum.resize("default-worker", 2)
    magnum.poll()
    assert db.shows() == db.shows("default-worker") == ("UPDATE_COMPLETE", None)


def test_the_poll_finishes_what_a_dead_conductor_began(magnum, db, helm):
    die(helm)
    with pytest.raises(Died):
        magnum.resize("default-worker", 3)
    assert db.status() == "UPDATE_IN_PROGRESS"
    magnum.poll(2)
    assert (helm.sizes(), helm.runs) == ({"default-worker": 3}, ["upgrade", "upgrade"])


def test_the_next_change_gets_past_a_pending_release(magnum, helm, clock):
    die(helm)
    with pytest.raises(Died):
        magnum.create("lost")
    magnum.create("next")
    magnum.poll()
    assert helm.sizes() == {"default-worker": 2, "next": 1}
    # Until now, its conductor might have been validating it.
    clock.advance(seconds=60)
    magnum.poll()
    assert helm.sizes() == {"default-worker": 2, "next": 1, "lost": 1}


def test_without_the_lease_a_pending_release_is_left_alone(magnum, db, helm, server, session):
    rules = [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["*"]}]
    server.grant("reader", {"metadata": {"name": "secrets"}, "rules": rules})
    session.headers["Impersonate-User"] = "reader"
    helm.record(helm.deployed, "pending-upgrade")
    magnum.create("new")
    assert db.shows("new") == ("CREATE_FAILED", "Helm failed: UPGRADE FAILED: another operation is in progress")


def test_changes_that_met_an_outage_finish_later(magnum, db, helm, session, closed_port, monkeypatch):
    magnum.create("extra")
    with monkeypatch.context() as outage:
        outage.setattr(session, "server", closed_port)
        magnum.delete("extra")
        magnum.resize("default-master", 3)
        magnum.poll()
    assert "cannot be reached" in db.reason("extra")
    magnum.poll(3)
    assert (helm.sizes(), "extra" in db.names()) == ({"default-worker": 2}, False)
    assert helm.deployed["controlPlane"]["machineCount"] == 3


def test_a_cluster_deletion_that_met_an_outage_finishes_later(magnum, db, helm, session, closed_port, monkeypatch):
    with monkeypatch.context() as outage:
        outage.setattr(session, "server", closed_port)
        magnum.delete_cluster()
    assert (db.status(), helm.runs) == ("DELETE_IN_PROGRESS", [])
    magnum.poll(2)
    assert helm.runs == ["uninstall"]


def test_a_late_change_does_not_bring_a_deleted_cluster_back(magnum, db, helm):
    magnum.delete_cluster()
    magnum.create("late")
    magnum.poll()
    assert (db.status(), helm.runs) == ("DELETE_IN_PROGRESS", ["uninstall"])


def test_two_names_that_are_one_in_kubernetes(magnum, db, helm):
    magnum.create("a-b")
    magnum.create("a_b", node_count=5)
    assert db.shows("a_b") == ("CREATE_FAILED", "In Kubernetes its name would be the same as that of node group a-b.")
    magnum.delete("a_b")
    assert ("a_b" in db.names(), helm.sizes()["a-b"]) == (False, 1)


def test_only_new_groups_get_labels_unless_the_operator_asks(magnum, db, helm, override):
    def labelled():
        return {entry["name"]: entry["nodeLabels"] for entry in helm.deployed["nodeGroups"] if "nodeLabels" in entry}

    db.set("default-worker", labels={"pool": "old"})
    magnum.create("new", labels={"pool": "new"})
    magnum.resize("default-worker", 3)
    magnum.upgrade()
    assert labelled() == {"new": {"pool": "new"}}
    override("candor", "label_existing_node_groups", True)
    magnum.resize("default-worker", 4)
    assert labelled() == {"new": {"pool": "new"}, "default-worker": {"pool": "old"}}


def test_a_patched_node_count_is_awaited(magnum, db, helm):
    magnum.clusters.cluster_update(db.context, db.cluster(), 3, None, None)
    magnum.poll()
    assert (db.status("default-worker"), helm.sizes()) == ("UPDATE_IN_PROGRESS", {"default-worker": 3})


def test_a_failed_add_on_of_the_chart_is_named(magnum, db, session, monkeypatch):
    failed = {"metadata": {"name": "cni"}, "status": {"phase": "Failed", "failureMessage": "no such chart"}}
    monkeypatch.setattr(session, "get_addons_by_label", lambda *_: [failed])
    magnum.resize("default-worker", 2)
    magnum.poll()
    assert db.shows() == ("UPDATE_FAILED", "Add-on cni is in phase Failed: no such chart.")


def test_a_failed_machine_deployment_is_named(magnum, db, objects):
    magnum.create("new")
    objects.group("new", None, phase="Failed")
    magnum.poll()
    assert db.shows() == (
        "UPDATE_FAILED",
        "Node group new failed: Cluster API reports that its MachineDeployment has failed.",
    )


def test_the_older_driver_takes_its_groups_from_the_cluster(magnum, helm, monkeypatch):
    newer = BASE._process_node_groups
    monkeypatch.setattr(BASE, "_process_node_groups", lambda self, cluster: newer(self, cluster, cluster.nodegroups))
    magnum.create("kept")
    magnum.create("gone")
    magnum.delete("gone")
    assert helm.sizes() == {"default-worker": 2, "kept": 1}


@pytest.mark.parametrize(("least", "most", "want"), [(0, 3, (0, 3)), (0, None, (2, 2)), (1, 3, (1, 3))])
def test_sizes(db, least, most, want):
    group = db.add("a", node_count=2, min_node_count=least, max_node_count=most)
    assert Driver()._validate_allowed_node_counts(db.cluster(), group) == want


def test_the_drivers_other_limits_stay(db):
    with pytest.raises(exception.NodeGroupInvalidInput, match="Min node count must be less"):
        Driver()._validate_allowed_node_counts(db.cluster(), db.add("a", min_node_count=4, max_node_count=3))


@pytest.mark.parametrize(
    ("stderr", "want"), [("WARNING: x\nError: denied\n", "Helm failed: denied"), ("", "it ended without a message")]
)
def test_helm_fails_without_an_exit_status(monkeypatch, stderr, want):
    monkeypatch.setattr(utils, "execute", lambda *_, **__: ("", stderr))
    with pytest.raises(HelmFailed, match=want):
        Client().uninstall_release("a", namespace="b")


def test_a_release_that_is_gone_is_uninstalled(monkeypatch):
    monkeypatch.setattr(utils, "execute", lambda *_, **__: ("", "Error: uninstall: a: release: not found\n"))
    assert Client()._run(["uninstall", "a"]) == ""
