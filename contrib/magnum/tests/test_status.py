import dataclasses

import pytest
import requests

from candor_magnum import health, state, status
from candor_magnum.kube import Resource
from management import problem

STUCK = problem("NoValidHost", "No valid host.")
CAUSE = "NoValidHost: Machines ready: 2 of 3. default-worker-1: No valid host."
OWN_CAUSE = "NoValidHost: Machines ready: 1 of 2. default-worker-1: No valid host."
AWAY = "The management cluster cannot be reached: the connection failed."


@pytest.fixture(autouse=True)
def one_stuck_worker(objects, db):
    objects.group("default-master", None)
    objects.group("default-worker", None, STUCK)
    db.rows["default-master"]["status"] = "CREATE_COMPLETE"


def poll(db, layout, step=lambda _: None):
    status.poll(db.cluster(), layout, step)


def changed(layout, **fields):
    return dataclasses.replace(layout, kube=dataclasses.replace(layout.kube, **fields))


def test_reasons_follow_the_drivers_own_and_clear(db, layout, objects):
    db.row["status_reason"] = "The driver's."
    poll(db, layout)
    assert db.shows() == ("CREATE_IN_PROGRESS", f"The driver's. [Candor] {CAUSE}")
    assert db.shows("default-worker") == ("CREATE_IN_PROGRESS", f"[Candor] {OWN_CAUSE}")

    db.writes.clear()
    poll(db, layout)
    assert db.writes == []

    def finish(_):
        db.row["status"] = db.rows["default-worker"]["status"] = "CREATE_COMPLETE"

    objects.group("default-worker", None, None)
    poll(db, layout, finish)
    assert (db.shows(), db.shows("default-worker")) == (("CREATE_COMPLETE", "The driver's."), ("CREATE_COMPLETE", None))


def test_a_deletion_gives_its_cause_and_has_no_timeout(db, layout, clock):
    db.row["status"] = "DELETE_IN_PROGRESS"
    db.add("broken", status="CREATE_FAILED")
    db.rows["default-worker"]["status"] = "CREATE_COMPLETE"
    clock.advance(days=1)
    poll(db, layout)
    assert db.shows() == ("DELETE_IN_PROGRESS", f"[Candor] {CAUSE}")


def test_the_create_timeout(db, layout, clock):
    clock.advance(minutes=59)
    poll(db, layout)
    assert db.row["status"] == "CREATE_IN_PROGRESS"
    clock.advance(minutes=1)
    poll(db, layout)
    late = "[Candor] Not ready within the create timeout of 60 min."
    assert db.shows() == ("CREATE_FAILED", f"{late} {CAUSE}")
    assert db.shows("default-worker") == ("CREATE_FAILED", f"{late} {OWN_CAUSE}")
    assert db.shows("default-master") == ("CREATE_COMPLETE", None)


@pytest.mark.parametrize("timeout", [0, None])
def test_no_timeout(db, layout, clock, timeout):
    db.row["create_timeout"] = timeout
    clock.advance(days=1)
    poll(db, layout)
    assert db.row["status"] == "CREATE_IN_PROGRESS"


def test_a_later_group_times_out_from_its_own_creation_and_can_recover(db, layout, clock, objects):
    clock.advance(days=1)
    db.row["status"] = "UPDATE_IN_PROGRESS"
    db.rows["default-worker"]["created_at"] = clock.now
    poll(db, layout)
    assert db.rows["default-worker"]["status"] == "CREATE_IN_PROGRESS"
    clock.advance(minutes=60)
    poll(db, layout)
    assert db.shows() == ("UPDATE_FAILED", f"[Candor] Node group default-worker failed. {CAUSE}")

    db.row["status"] = "UPDATE_IN_PROGRESS"
    objects.group("default-worker", None, None)
    poll(db, layout)
    assert db.shows("default-worker") == ("CREATE_COMPLETE", None)


def test_a_cluster_completed_under_a_new_change_is_reopened(db, layout):
    poll(db, layout, lambda _: db.row.update(status="UPDATE_COMPLETE"))
    assert db.row["status"] == "UPDATE_IN_PROGRESS"


def test_a_poll_that_was_overtaken_does_nothing(db, layout):
    stale, steps = db.cluster(), []
    db.row["status"] = "CREATE_FAILED"
    status.poll(stale, layout, steps.append)
    assert (steps, db.writes) == ([], [])


def test_an_unreachable_api_server_is_reported_and_ends_nothing(db, layout, closed_port, clock):
    db.row["status_reason"] = "The driver's."
    clock.advance(days=1)
    poll(db, changed(layout, server=closed_port))
    assert db.shows() == ("CREATE_IN_PROGRESS", f"The driver's. [Candor] {AWAY} Retrying.")
    assert db.shows("default-worker") == ("CREATE_IN_PROGRESS", f"[Candor] {AWAY} Retrying.")


def test_rejected_credentials_are_reported(db, layout, server):
    session = server.session()
    session.cert, session.headers["Authorization"] = None, "Bearer expired"
    poll(db, changed(layout, session=session))
    assert "it rejects Magnum's credentials" in db.row["status_reason"]


def test_a_refusal_leaves_the_decision_to_the_driver(db, layout, server):
    db.row["status_reason"], verdicts = "The driver's.", []
    refused = changed(layout, session=server.session("nobody"))
    poll(db, refused, lambda seen: verdicts.append(seen.ready(db.group("default-worker"))))
    assert (verdicts, db.shows()) == ([None], ("CREATE_IN_PROGRESS", "The driver's."))


def test_a_missing_crd_costs_only_its_part(db, layout, monkeypatch):
    monkeypatch.setattr(state, "OPENSTACK_MACHINES", Resource("apis/absent.example/v1", "openstackmachines"))
    poll(db, layout)
    assert db.row["status_reason"] == "[Candor] Machines ready: 2 of 3. default-worker-1: Ready: No valid host."


def test_a_time_out_costs_only_its_part(db, layout, monkeypatch):
    send = layout.kube.session.request

    def slow_events(method, url, timeout, **options):
        if "/events/" in url:
            raise requests.ReadTimeout
        return send(method, url, **options)

    monkeypatch.setattr(layout.kube.session, "request", slow_events)
    poll(db, layout)
    assert db.row["status_reason"] == f"[Candor] {CAUSE}"


def test_a_lazy_query_that_fails_in_the_driver(db, layout):
    def events():
        yield "first"
        raise requests.ReadTimeout("https://management.internal")

    db.row["status_reason"] = "The driver's."
    poll(db, layout, lambda _: list(events()))
    assert db.row["status_reason"] == f"The driver's. [Candor] {status.STEP_FAILED} {CAUSE}"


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

    db.row["health_status_reason"] = {"nodegroup": "Ready", "machines": "Old."}
    assert check_health(db, changed(layout, server=closed_port)) == (
        "UNKNOWN",
        {"nodegroup": "Ready", "machines": AWAY},
    )
    assert check_health(db, layout, broken) == ("UNKNOWN", {"nodegroup": "Ready", "machines": CAUSE})
