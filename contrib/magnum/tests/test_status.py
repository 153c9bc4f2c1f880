import dataclasses

import pytest
import requests

from candor_magnum import health, state, status
from candor_magnum.kube import Resource, Unreachable
from candor_magnum.text import REASON_LIMIT
from management import problem

STUCK = problem("NoValidHost", "No valid host.")
CAUSE = "NoValidHost: Machines ready: 2 of 3. default-worker-1: No valid host."
OWN_CAUSE = "NoValidHost: Machines ready: 1 of 2. default-worker-1: No valid host."
OVERDUE = "Overdue: not ready within the create timeout of 60 min, and still waiting."
AWAY = "The management cluster cannot be reached: the connection failed."


@pytest.fixture(autouse=True)
def one_stuck_worker(objects, db):
    objects.group("default-master", None)
    objects.group("default-worker", None, STUCK)
    db.set("default-master", status="CREATE_COMPLETE")


def poll(db, layout, step=lambda _: None, notes=()):
    def step_with_notes(seen):
        step(seen)
        return list(notes)

    try:
        status.poll(db.cluster(), layout, step_with_notes)
    except Unreachable as error:
        status.report_unreachable(db.cluster(), error)


def changed(layout, **fields):
    return dataclasses.replace(layout, kube=dataclasses.replace(layout.kube, **fields))


def test_a_reason_starts_with_the_cause_and_clears(db, layout, objects, writes):
    db.set(status_reason="The driver's old words. [Candor] An earlier release's.")
    poll(db, layout, notes=["The driver's own", "No valid host."])
    assert db.shows() == ("CREATE_IN_PROGRESS", f"{CAUSE} The driver's own.")
    assert db.shows("default-worker") == ("CREATE_IN_PROGRESS", OWN_CAUSE)

    poll(db, layout)
    assert db.reason() == CAUSE
    writes.clear()
    poll(db, layout)
    assert writes == []

    objects.group("default-worker", None, None)
    poll(db, layout, lambda _: finish(db, "CREATE_COMPLETE"))
    assert db.shows() == db.shows("default-worker") == ("CREATE_COMPLETE", None)


def finish(db, outcome):
    db.set("default-worker", status="CREATE_COMPLETE")
    db.set(status=outcome)


def test_a_long_cause_is_cut_and_its_notes_stay(db, layout, objects, clock):
    objects.group("default-worker", *(problem("Broken", f"{number} " * 500) for number in range(4)))
    clock.advance(days=1)
    poll(db, layout)
    assert db.reason()[REASON_LIMIT - 3 :] == f"... {OVERDUE}"


def test_a_failure_during_a_poll_keeps_its_reason(db, layout):
    def fail(_):
        db.set(status="CREATE_FAILED", status_reason="Magnum's.")
        db.set("default-worker", status="CREATE_FAILED", status_reason="The group's.")

    poll(db, layout, fail)
    assert (db.shows(), db.reason("default-worker")) == (("CREATE_FAILED", "Magnum's."), "The group's.")


def test_a_cluster_that_its_driver_has_not_named_yet_is_left_alone(db, layout, writes):
    poll(db, dataclasses.replace(layout, name=""), lambda _: pytest.fail("The driver has nothing to check."))
    assert writes == []


def test_a_deletion_gives_its_cause_and_has_no_timeout(db, layout, clock):
    db.set(status="DELETE_IN_PROGRESS")
    db.add("broken", status="CREATE_FAILED")
    db.set("default-worker", status="CREATE_COMPLETE")
    clock.advance(days=1)
    poll(db, layout)
    assert db.shows() == ("DELETE_IN_PROGRESS", CAUSE)


def test_an_overdue_control_plane_is_still_awaited(db, layout, clock):
    db.set("default-master", status="CREATE_IN_PROGRESS")
    clock.advance(minutes=59)
    poll(db, layout)
    assert db.reason() == CAUSE
    clock.advance(minutes=1)
    poll(db, layout)
    assert db.shows() == ("CREATE_IN_PROGRESS", f"{CAUSE} {OVERDUE}")
    assert db.shows("default-worker") == ("CREATE_IN_PROGRESS", f"{OWN_CAUSE} {OVERDUE}")


def test_overdue_workers_allow_a_resize_and_still_end_a_create(db, layout, clock, objects):
    db.set(api_address="https://127.0.0.2:6443")
    clock.advance(minutes=60)
    poll(db, layout)
    poll(db, layout)
    assert db.shows() == ("UPDATE_IN_PROGRESS", f"{CAUSE} {OVERDUE}")

    objects.group("default-worker", None, None)
    poll(db, layout, lambda _: finish(db, "UPDATE_COMPLETE"))
    assert db.shows() == ("CREATE_COMPLETE", None)


def test_an_update_is_never_overdue(db, layout, clock):
    db.set(status="UPDATE_IN_PROGRESS")
    db.set("default-worker", status="UPDATE_IN_PROGRESS")
    clock.advance(days=1)
    poll(db, layout)
    assert db.shows() == ("UPDATE_IN_PROGRESS", CAUSE)


@pytest.mark.parametrize("timeout", [0, None])
def test_no_timeout(db, layout, clock, timeout):
    db.set(create_timeout=timeout)
    clock.advance(days=1)
    poll(db, layout)
    assert db.shows() == ("CREATE_IN_PROGRESS", CAUSE)


def test_a_later_group_is_overdue_from_its_own_creation(db, layout, clock, objects):
    clock.advance(days=1)
    db.set(status="UPDATE_IN_PROGRESS")
    db.add("later")
    objects.group("later", STUCK)
    poll(db, layout)
    assert OVERDUE not in db.reason("later")
    clock.advance(minutes=60)
    poll(db, layout)
    assert (db.status(), db.status("later")) == ("UPDATE_IN_PROGRESS", "CREATE_IN_PROGRESS")
    assert db.reason("later").endswith(OVERDUE)


def test_a_cluster_completed_under_a_new_change_is_reopened(db, layout):
    poll(db, layout, lambda _: db.set(status="UPDATE_COMPLETE"))
    assert db.status() == "UPDATE_IN_PROGRESS"


def test_a_poll_that_was_overtaken_does_nothing(db, layout, writes):
    stale, steps = db.cluster(), []
    db.set(status="CREATE_FAILED")
    writes.clear()
    status.poll(stale, layout, steps.append)
    assert (steps, writes) == ([], [])


def test_an_unreachable_api_server_is_reported_and_ends_nothing(db, layout, closed_port, clock):
    clock.advance(days=1)
    poll(db, changed(layout, server=closed_port))
    assert db.shows() == ("CREATE_IN_PROGRESS", f"{AWAY} Retrying.")
    assert db.shows("default-worker") == ("CREATE_IN_PROGRESS", f"{AWAY} Retrying.")


def test_rejected_credentials_are_reported(db, layout, server):
    session = server.session()
    session.cert, session.headers["Authorization"] = None, "Bearer expired"
    poll(db, changed(layout, session=session))
    assert "it rejects Magnum's credentials" in db.reason()


def test_a_refusal_leaves_the_decision_to_the_driver(db, layout, server):
    verdicts = []
    refused = changed(layout, session=server.session("nobody"))
    poll(db, refused, lambda seen: verdicts.append(seen.ready(db.group("default-worker"))))
    assert (verdicts, db.shows()) == ([None], ("CREATE_IN_PROGRESS", None))


def test_a_missing_crd_costs_only_its_part(db, layout, monkeypatch):
    monkeypatch.setattr(state, "OPENSTACK_MACHINES", Resource("apis/absent.example/v1", "openstackmachines"))
    poll(db, layout)
    assert db.reason() == "Machines ready: 2 of 3. default-worker-1: Ready: No valid host."


def test_a_time_out_costs_only_its_part(db, layout, monkeypatch):
    send = layout.kube.session.request

    def slow_events(method, url, timeout, **options):
        if "/events/" in url:
            raise requests.ReadTimeout
        return send(method, url, **options)

    monkeypatch.setattr(layout.kube.session, "request", slow_events)
    poll(db, layout)
    assert db.reason() == CAUSE


def test_a_lazy_query_that_fails_in_the_driver(db, layout):
    def events():
        yield "first"
        raise requests.ReadTimeout("https://management.internal")

    poll(db, layout, lambda _: list(events()))
    assert db.reason() == f"{CAUSE} {status.STEP_FAILED}"


class BaseMonitor:
    def poll_health_status(self):
        self.data = {"health_status": "UNHEALTHY", "health_status_reason": {"nodegroup": "Waiting"}}


def check_health(db, layout, base=BaseMonitor):
    monitor = health.Monitor(db.cluster(), layout, base)
    monitor.poll_health_status()
    return monitor.data["health_status"], monitor.data["health_status_reason"]


def test_health_gains_a_key_while_a_machine_has_a_problem(db, layout, objects):
    assert check_health(db, layout) == ("UNHEALTHY", {"nodegroup": "Waiting", "machines": CAUSE})
    objects.group("default-worker", None, None)
    assert check_health(db, layout) == ("UNHEALTHY", {"nodegroup": "Waiting"})


def test_health_keeps_the_drivers_last_words_when_it_cannot_be_checked(db, layout, closed_port):
    def broken():
        raise requests.HTTPError

    db.set(health_status="HEALTHY", health_status_reason={"nodegroup": "Ready", "machines": "Old."})
    assert check_health(db, changed(layout, server=closed_port)) == (
        "UNKNOWN",
        {"nodegroup": "Ready", "machines": AWAY},
    )
    assert check_health(db, layout, broken) == ("HEALTHY", {"nodegroup": "Ready", "machines": CAUSE})
