import queue
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from candor_magnum import lease
from candor_magnum.kube import Kube, Unreachable

AT_ONCE = timedelta(0)


@pytest.fixture
def connect(server, objects):
    return lambda user="magnum": Kube(server.session(user), server.admin.server, objects.namespace)


@pytest.mark.parametrize("expired", [False, True])
def test_one_of_many_gets_it(connect, clock, expired):
    if expired:
        assert lease.Lease(connect(), "a").try_acquire()
        clock.advance(seconds=61)
    with ThreadPoolExecutor(10) as pool:
        won = list(pool.map(lease.Lease.try_acquire, [lease.Lease(connect(), "a") for _ in range(10)]))
    assert won.count(True) == 1


def test_it_is_released_also_after_an_error(connect, objects):
    with pytest.raises(lease.Busy), lease.hold(connect(), "a", AT_ONCE), lease.hold(connect(), "a", AT_ONCE):
        pass
    assert objects.names(lease.LEASES) == []


def test_a_waiter_gets_it_once_the_holder_is_dead(connect, clock, monkeypatch):
    assert lease.Lease(connect(), "a").try_acquire()
    start = clock.now
    monkeypatch.setattr(lease.time, "sleep", lambda _: clock.advance(seconds=25))
    with lease.hold(connect(), "a", timedelta(minutes=10)) as held:
        assert (held, clock.now - start) == (True, timedelta(seconds=75))


def test_a_waiter_outlasts_a_slow_answer(connect, monkeypatch):
    answers = iter([False, Unreachable("the request timed out"), True])

    def try_acquire(_):
        if isinstance(answer := next(answers), Exception):
            raise answer
        return answer

    monkeypatch.setattr(lease.Lease, "try_acquire", try_acquire)
    monkeypatch.setattr(lease.time, "sleep", lambda _: None)
    with lease.hold(connect(), "a", timedelta(minutes=10)) as held:
        assert held


def test_it_is_renewed_while_it_is_held(connect, clock, monkeypatch):
    renewals, renew = queue.Queue(), lease.Lease.renew

    def announced(self):
        began = clock.now
        renew(self)
        renewals.put(began)

    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.01)
    monkeypatch.setattr(lease.Lease, "renew", announced)
    with lease.hold(connect(), "a", AT_ONCE):
        clock.advance(minutes=5)
        while renewals.get(timeout=60) != clock.now:
            pass
        assert not lease.Lease(connect(), "a").try_acquire()


def test_a_former_holder_leaves_it_alone(connect, clock):
    former, present = lease.Lease(connect(), "a"), lease.Lease(connect(), "a")
    assert former.try_acquire()
    clock.advance(seconds=61)
    assert present.try_acquire()
    former.renew()
    former.release()
    assert not former.try_acquire()


def test_without_the_right_the_work_goes_on(connect):
    with lease.hold(connect("reader"), "a", timedelta(minutes=10)) as held:
        assert held is False
