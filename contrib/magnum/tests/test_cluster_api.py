"""magnum-cluster-api, with Magnum's own handlers. Only the cloud, Helm and the controllers are played."""

from types import SimpleNamespace

import pytest
import requests
from magnum.common import exception
from magnum_cluster_api import clients, helm, monitor, resources, sync, utils

from candor_magnum import lease, state, status
from candor_magnum.cluster_api import topology
from candor_magnum.cluster_api.poll import GROUP_LABEL, NAMESPACE
from database import CLUSTER_API, Conductor, Database
from management import IMAGE_ID, VERSION, Objects, problem

NO_ROOM = problem("QuotaExceeded", "No room.")
NEWER = "v1.34.1"


@pytest.fixture
def db(settings):
    return Database(CLUSTER_API)


@pytest.fixture
def objects(server, db):
    return Objects(server.admin, NAMESPACE, db.stack_id, GROUP_LABEL)


@pytest.fixture(autouse=True)
def cloud(monkeypatch):
    cloud = SimpleNamespace(server_groups=set(), helm_runs=[], on_lookup=lambda: None)

    def lookup_flavor(*_):
        cloud.on_lookup()
        return SimpleNamespace(name="small", ram=2048, vcpus=2, disk=1)

    monkeypatch.setattr(utils, "lookup_flavor", lookup_flavor)
    monkeypatch.setattr(utils, "lookup_image", lambda *_: {"id": IMAGE_ID})
    monkeypatch.setattr(utils, "_ensure_server_group", lambda name, **_: cloud.server_groups.add(name) or name)
    monkeypatch.setattr(utils, "_delete_server_group", lambda name, **_: cloud.server_groups.discard(name))
    monkeypatch.setattr(utils, "delete_loadbalancers", lambda *_: None)
    monkeypatch.setattr(resources.cinder, "get_default_boot_volume_type", lambda _: "")
    monkeypatch.setattr(helm.Command, "__call__", lambda self, *_, **__: cloud.helm_runs.append(self.COMMAND[0]))
    monkeypatch.setattr(topology, "time", SimpleNamespace(sleep=lambda _: None))
    return cloud


@pytest.fixture
def building(db, objects):
    """A conductor, with a cluster whose control plane is ready."""
    workers = resources.generate_machine_deployments_for_cluster(db.context, db.cluster())
    objects.capi_cluster(
        topology={"version": VERSION, "controlPlane": {"replicas": 1}, "workers": {"machineDeployments": workers}}
    )
    objects.infrastructure()
    objects.group("default-master", None)
    return Conductor(db)


@pytest.fixture
def magnum(building, db, objects):
    """A conductor, with a cluster that is complete."""
    objects.group("default-worker", None, None)
    building.poll()
    assert db.shows() == ("CREATE_COMPLETE", None)
    return building


def sizes(objects):
    entries = objects.get(state.CLUSTERS, objects.cluster)["spec"]["topology"]["workers"]["machineDeployments"]
    return {entry["name"]: entry.get("replicas") for entry in entries}


def build(objects, group, *machines):
    objects.reconcile()
    objects.group(group, *machines)


def test_the_first_seconds_are_an_ordinary_wait(db, objects, writes):
    magnum = Conductor(db)
    magnum.poll()
    objects.apply(state.CLUSTERS, objects.cluster, spec={"topology": {"version": VERSION}})
    magnum.poll()
    objects.reconcile(ready=False)  # There is no OpenStackCluster yet.
    magnum.poll()
    assert {reason for name, _, reason in writes if name == "cluster"} == {"default-worker: Machines ready: 0 of 2."}


def test_a_control_planes_cause_comes_first_and_once(building, db, objects, writes):
    objects.reconcile(ready=False)
    objects.group("default-master", NO_ROOM)
    objects.summary("QuotaExceeded", "1 of 1 machines is not ready. first: No room.")
    building.poll(2)
    assert db.shows() == ("CREATE_IN_PROGRESS", "QuotaExceeded: 1 of 1 machines is not ready. first: No room.")
    # No reader could have seen it complete, or its reason gone.
    said = f"QuotaExceeded: Machines ready: 0 of 1. {objects.cluster}-default-master-0: No room."
    assert [write[1:] for write in writes if write[0] == "default-master"] == [("CREATE_IN_PROGRESS", said)]


def test_the_drivers_words_follow_while_they_are_current(building, db, objects, clock):
    objects.reconcile(ready=False)
    objects.infrastructure(problem("OpenStackError", "The network failed."))
    said = "The network failed. See https://neutron.internal"
    api = "infrastructure.cluster.x-k8s.io/v1beta1"
    objects.event("a", api, "OpenStackCluster", type="Warning", reason="Failed", message=said)
    building.poll()
    assert db.reason().endswith("Cluster infrastructure: The network failed. See [URL].")
    clock.advance(minutes=21)
    building.poll()
    assert db.reason().endswith("Cluster infrastructure: The network failed.")


def test_the_control_planes_own_failure_follows(building, db, objects):
    objects.group("default-master", NO_ROOM, failureMessage="Its own.")
    building.poll()
    assert db.reason().endswith("No room. Its own.")


def test_waiting_workers_hold_up_neither_the_address_nor_the_autoscaler(building, db, objects, cloud, server):
    neighbour = Objects(server.admin, NAMESPACE, f"a-{objects.cluster}", GROUP_LABEL)
    neighbour.group("default-worker", None, None)
    db.set(labels={"auto_scaling_enabled": "true", "kube_tag": VERSION}, status_reason="An old wait.")
    objects.group("default-worker", None, NO_ROOM)
    building.poll(3)
    said = f"QuotaExceeded: Machines ready: 2 of 3. {objects.cluster}-default-worker-1: No room."
    assert db.shows() == ("CREATE_IN_PROGRESS", said)
    assert (db.cluster().api_address, cloud.helm_runs) == ("https://127.0.0.2:6443", ["upgrade"])


def test_an_autoscaler_that_failed_to_install_is_tried_again(building, db, objects, cloud, monkeypatch):
    db.set(labels={"auto_scaling_enabled": "true", "kube_tag": VERSION})
    objects.group("default-worker", None, None)
    with monkeypatch.context() as broken:
        broken.setattr(helm.Command, "__call__", lambda *_, **__: 1 / 0)
        building.poll()
    assert db.shows() == ("CREATE_IN_PROGRESS", status.STEP_FAILED)
    building.poll()
    assert (db.shows(), cloud.helm_runs) == (("CREATE_COMPLETE", None), ["upgrade"])


@pytest.mark.parametrize("minutes", [0, 60])
def test_workers_that_do_not_fit_can_be_shrunk(building, db, objects, clock, minutes):
    objects.group("default-worker", None, NO_ROOM)
    clock.advance(minutes=minutes)
    building.poll()
    building.resize("default-worker", 1)
    assert sizes(objects) == {"default-worker": 1}
    objects.delete(state.MACHINES, objects.machine_name("default-worker", 1))
    build(objects, "default-worker", None)
    building.poll()
    assert db.shows() == ("UPDATE_COMPLETE", None)


def test_a_control_plane_that_is_being_built_allows_no_resize(building, objects):
    objects.group("default-master", NO_ROOM)
    building.poll()
    with pytest.raises(exception.NotSupported):
        building.resize("default-worker", 1)


def test_a_waiting_group_can_be_updated(magnum, db, objects):
    magnum.create("new", node_count=2, min_node_count=2)
    magnum.update("new", min_node_count=1)
    assert (db.status("new"), db.group("new").min_node_count) == ("UPDATE_IN_PROGRESS", 1)


def interfere(objects, times):
    """Returns what changes the Cluster at its first calls, as a controller may between the driver's read and write."""
    remaining = iter(range(times))

    def write():
        if (number := next(remaining, None)) is not None:
            objects.merge(state.CLUSTERS, objects.cluster, status={"phase": str(number)})

    return write


def test_a_change_outlasts_conflicts(magnum, db, objects, cloud):
    cloud.on_lookup = interfere(objects, 3)
    magnum.create("new")
    assert (db.status("new"), sizes(objects)) == ("CREATE_IN_PROGRESS", {"default-worker": 2, "new": 1})


def test_a_group_whose_answer_was_lost_is_added_once(magnum, db, objects, monkeypatch):
    def lose_the_answer(resource, apply=utils.kube_apply_patch):
        apply(resource)
        raise requests.ReadTimeout

    monkeypatch.setattr(utils, "kube_apply_patch", lose_the_answer)
    magnum.create("new")
    assert (db.status("new"), sizes(objects)) == ("CREATE_IN_PROGRESS", {"default-worker": 2, "new": 1})


def test_endless_conflicts_undo_a_resize_with_a_reason(magnum, db, objects, cloud):
    cloud.on_lookup = interfere(objects, 1000)
    magnum.resize("default-worker", 5)
    magnum.poll()
    assert db.status() == "UPDATE_FAILED"
    assert db.reason().startswith("Node group default-worker failed: The management cluster was too busy")
    assert db.group("default-worker").node_count == 2


def test_a_refused_group_holds_up_no_other_and_can_be_deleted(magnum, db, objects):
    magnum.create("GPU Pool")
    magnum.create("good")
    build(objects, "good", None)
    magnum.poll()
    assert (db.status(), db.shows("good")) == ("UPDATE_FAILED", ("CREATE_COMPLETE", None))
    assert db.reason().startswith("Node group GPU Pool failed: Expected a lowercase RFC 1123")

    magnum.delete("GPU Pool")
    magnum.poll()
    assert (db.shows(), "GPU Pool" in db.names()) == (("UPDATE_COMPLETE", None), False)


def test_a_group_goes_after_its_machines_and_takes_its_server_group(magnum, db, objects, cloud):
    magnum.create("old")
    build(objects, "old", None)
    magnum.delete("old")
    objects.reconcile()
    magnum.poll()
    objects.remove_group("old")
    magnum.poll()
    assert (db.status("old"), db.reason()) == ("DELETE_IN_PROGRESS", None)
    objects.delete(state.MACHINES, objects.machine_name("old", 0))
    magnum.poll()
    assert (db.shows(), "old" in db.names()) == (("UPDATE_COMPLETE", None), False)
    assert cloud.server_groups == {f"{db.stack_id}-default-worker"}


def test_an_outage_fails_an_addition_and_only_delays_a_deletion(magnum, db, objects, closed_port, monkeypatch):
    magnum.create("old")
    api = clients.get_pykube_api()
    api.url = closed_port
    with monkeypatch.context() as outage:
        outage.setattr(clients, "get_pykube_api", lambda: api)
        magnum.delete("old")
        magnum.create("new")
    assert db.shows("new") == ("CREATE_FAILED", "The management cluster cannot be reached: the connection failed.")
    magnum.poll(2)
    assert (sizes(objects), "old" in db.names()) == ({"default-worker": 2}, False)


def test_a_group_whose_conductor_died_fails_in_the_end(magnum, db, clock):
    db.set(status="UPDATE_IN_PROGRESS")
    db.add("lost")
    magnum.poll()
    assert db.status("lost") == "CREATE_IN_PROGRESS"
    clock.advance(minutes=15)
    magnum.poll()
    assert db.shows("lost") == ("CREATE_FAILED", "It never reached Cluster API. Delete it, and add it again.")


def test_a_named_server_goes_while_a_machine_waits(magnum, db, objects):
    objects.group("default-worker", None, None, NO_ROOM)
    names = [objects.machine_name("default-worker", number) for number in range(3)]
    magnum.resize("default-worker", 1, nodes_to_remove=[f"server-of-{names[1]}"])
    marked = [bool(objects.get(state.MACHINES, name)["metadata"].get("annotations")) for name in names]
    assert (marked, db.status("default-worker")) == ([False, True, False], "UPDATE_IN_PROGRESS")
    assert sizes(objects) == {"default-worker": 1}


def start_upgrade(db, objects, **topology):
    for record in (None, "default-master", "default-worker"):
        db.set(record, status="UPDATE_IN_PROGRESS")
    objects.merge(state.CLUSTERS, objects.cluster, spec={"topology": topology})


def test_an_upgrade_is_complete_once_every_machine_is_new(magnum, db, objects):
    start_upgrade(db, objects, version=NEWER)
    objects.reconcile()
    magnum.poll()
    assert db.shows() == ("UPDATE_IN_PROGRESS", "Machines still to be replaced: 3.")
    objects.group("default-master", None, version=NEWER)
    magnum.poll()
    assert db.shows("default-worker") == ("UPDATE_IN_PROGRESS", "Machines still to be replaced: 2.")
    assert (db.status("default-master"), db.cluster().coe_version) == ("UPDATE_COMPLETE", VERSION)
    objects.group("default-worker", None, None, version=NEWER)
    magnum.poll()
    assert (db.shows(), db.cluster().coe_version) == (("UPDATE_COMPLETE", None), NEWER)


def test_a_new_image_is_awaited_until_cluster_api_has_applied_it(magnum, db, objects, clock):
    start_upgrade(db, objects, variables=[{"name": "imageUUID", "value": "another"}])
    magnum.poll()
    assert db.status("default-master") == "UPDATE_IN_PROGRESS"
    objects.reconcile(failure="The template is invalid.")
    magnum.poll()
    assert db.shows() == ("UPDATE_IN_PROGRESS", None)
    clock.advance(minutes=1)
    magnum.poll()
    assert db.reason() == "ReconcileFailed: Machines ready: 3 of 3. Cluster topology: The template is invalid."


@pytest.fixture
def lock(db, clock, monkeypatch):
    """The driver's own lock. Kubernetes refuses the time that it writes, unless that has microseconds."""
    monkeypatch.setattr(sync.sherlock.KubernetesLock, "_now", lambda _: clock.now.replace(microsecond=1))
    return sync.ClusterLock(db.uuid)


def test_the_drivers_lock_keeps_the_poll_out_and_not_the_health_check(magnum, db, writes, monkeypatch, lock):
    db.set(status="UPDATE_IN_PROGRESS")
    monkeypatch.setattr(
        monitor.Monitor, "poll_health_status", lambda self: setattr(self, "data", {"health_status": "HEALTHY"})
    )
    writes.clear()
    with lock:
        magnum.poll()
        assert (writes, magnum.health()["health_status"]) == ([], "HEALTHY")
    magnum.poll()
    assert db.status() == "UPDATE_COMPLETE"


def test_a_change_that_waited_for_the_lease_gives_way_to_a_deletion(magnum, db, objects, lock, monkeypatch):
    def meanwhile(_seconds):
        lock.release()
        magnum.delete("brief")

    lock.acquire()
    monkeypatch.setattr(lease, "time", SimpleNamespace(sleep=meanwhile))
    magnum.create("brief")
    assert (db.status("brief"), sizes(objects)) == ("DELETE_IN_PROGRESS", {"default-worker": 2})


def test_a_late_change_does_not_stop_a_deletion(magnum, db, monkeypatch):
    monkeypatch.setattr(clients.OpenStackClients, "delete_application_credential", lambda *_, **__: None)
    monkeypatch.setattr(clients.OpenStackClients, "url_for", lambda *_, **__: "")
    magnum.delete_cluster()
    magnum.create("late")
    magnum.poll()
    assert db.shows() == ("DELETE_COMPLETE", None)


def test_an_error_without_text_still_gives_a_reason(magnum, db):
    with pytest.raises(Exception, match="NotImplementedError"):
        magnum.clusters.cluster_update(db.context, db.cluster(), 3, None, None)
    assert db.shows() == ("UPDATE_FAILED", "The driver refused: NotImplementedError.")
