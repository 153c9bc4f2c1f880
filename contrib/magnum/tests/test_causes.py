import pytest

from candor_magnum import causes, state
from management import condition, problem

QUOTA = "Nova refused the server: Quota exceeded."
NO_ADDRESS = "Neutron refused the floating IP: Quota exceeded."


@pytest.fixture
def say(db, layout, clock):
    def say(group=None):
        seen = state.read(layout)
        return (
            causes.of_group(seen, db.group(group))
            if group
            else causes.of_cluster(seen, db.cluster().nodegroups, clock.now)
        )

    return say


def test_a_ready_cluster_gives_no_reason(objects, say):
    objects.infrastructure()
    objects.group("default-master", None)
    objects.group("default-worker", None, None)
    objects.summary("MachinesReady", "All 3 machines are ready.", kind="Normal")
    assert (say(), say("default-master"), say("default-worker")) == ("", "", "")


def test_problems_come_before_steps_and_a_group_gives_only_its_own(objects, say):
    objects.group("default-master", condition("Ready", "InstanceBuilding", "Nova is building it.", severity="Info"))
    objects.group("default-worker", problem("QuotaExceeded", QUOTA), problem("QuotaExceeded", QUOTA))
    workers, master = f"default-worker-0, default-worker-1: {QUOTA}", "default-master-0: Nova is building it."
    assert say() == f"QuotaExceeded: Machines ready: 0 of 3. {workers} {master}"
    assert say("default-worker") == f"QuotaExceeded: Machines ready: 0 of 2. {workers}"
    assert say("default-master") == f"Machines ready: 0 of 1. {master}"


def test_many_names_are_counted(objects, say):
    objects.group("default-worker", *[problem("QuotaExceeded", QUOTA)] * 7)
    assert say("default-worker").endswith(f"default-worker-4 and 2 more: {QUOTA}")


def test_the_summary_is_preferred_while_it_is_fresh(objects, say, clock):
    objects.group("default-worker", None, problem("QuotaExceeded", QUOTA))
    objects.summary("QuotaExceeded", f"1 of 2 machines is not ready. second: {QUOTA}")
    assert say() == f"QuotaExceeded: 1 of 2 machines is not ready. second: {QUOTA}"
    clock.advance(minutes=26)
    assert say() == f"QuotaExceeded: Machines ready: 1 of 3. default-worker-1: {QUOTA}"


def test_the_infrastructures_cause_is_told_once(objects, say):
    objects.infrastructure(problem("OpenStackError", NO_ADDRESS))
    objects.group("default-master")
    expected = f"OpenStackError: Machines ready: 0 of %d. Cluster infrastructure: {NO_ADDRESS}"
    assert (say(), say("default-master")) == (expected % 3, expected % 1)
    objects.summary("NotReported", "Machines wait.")
    assert say() == f"OpenStackError: Cluster infrastructure: {NO_ADDRESS} NotReported: Machines wait."
    objects.summary("QuotaExceeded", NO_ADDRESS)
    assert say() == f"QuotaExceeded: {NO_ADDRESS}"


def test_a_guest_that_failed_to_boot(objects, say):
    objects.group("default-worker", None, problem("JoinFailed", "kubeadm could not join.", kind="GuestBootstrapped"))
    assert say("default-worker") == "JoinFailed: Machines ready: 1 of 2. default-worker-1: kubeadm could not join."
    objects.summary("NodeNotJoined", "No Node has joined.")
    assert say() == "NodeNotJoined: No Node has joined. default-worker-1: kubeadm could not join."


def test_without_a_cause_from_the_provider_the_machine_speaks(objects, say):
    objects.group("default-worker", None, problem("Absent", "Waiting for a Node", kind="NodeHealthy"))
    assert say("default-worker") == "Machines ready: 1 of 2. default-worker-1: NodeHealthy: Waiting for a Node."


def test_a_missing_machine_is_explained_by_its_owner(objects, say):
    objects.group("default-master", None)
    objects.group("default-worker", None, conditions=[condition("ScalingUp", message="Blocked by a preflight check")])
    assert say() == "default-worker: Machines ready: 1 of 2. Blocked by a preflight check."


def test_stocks_message_loses_the_user_data(objects, say):
    echo = "POST https://nova.internal/servers: Invalid input for user_data. Value: c2VjcmV0"
    objects.group("default-worker", None, problem("InstanceCreateFailed", echo, kind="InstanceReady"))
    assert say("default-worker").endswith(
        "default-worker-1: POST [URL] Invalid input for user_data. Value: [redacted]."
    )


AUTOSCALED = {state.AUTOSCALER_ANNOTATION: "0"}


@pytest.mark.parametrize(
    ("size", "differences", "want"),
    [
        (2, {}, True),
        (2, {"readyReplicas": 1}, False),
        (2, {"upToDateReplicas": 1}, False),
        (2, {"replicas": 3}, False),
        (2, {"observedGeneration": None}, False),
        pytest.param(1, {}, False, id="a resize that has not arrived"),
        (1, {"annotations": AUTOSCALED}, True),
        (0, {"annotations": AUTOSCALED}, True),
    ],
)
def test_when_a_group_of_two_is_ready(objects, layout, db, size, differences, want):
    objects.group("default-worker", *[None] * size, **differences)
    assert state.read(layout).ready(db.group("default-worker")) is want
