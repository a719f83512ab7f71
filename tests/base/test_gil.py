"""Long work stands still while an event loop is late, and at no other time."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

import pytest
from tokenserve.base import gil
from tokenserve.base.budget import Budget
from tokenserve.base.json.pieces import parse_in_pieces
from tokenserve.engine.gil_slices import ITEMS, sliced
from tokenserve.serving.grpc.methods import UNARY
from tokenserve.serving.grpc.translation import request_from
from tokenserve.serving.runner.request_state import RequestState
from tokenserve.serving.settings import Settings


def read_over_grpc(name, **fields):
    (method,) = [method for method in UNARY if method.route.endswith(f"/{name}")]
    data = method.request_type(**fields).SerializeToString()
    return partial(request_from, data, method, RequestState(None, Settings(), None, {}))


LONG_WORK = {
    "an offer": gil.offer_gil,
    "items": lambda: list(gil.offering_gil("ab")),
    "slices": lambda: list(sliced([0] * 2 * ITEMS)),
    "a checkpoint": Budget().checkpoint,
    "JSON": lambda: parse_in_pieces(b"[1, 2, 3]", 2),
    "a batch of short sequences": read_over_grpc("DecodeBatch", sequences=[{"ids": [1]}] * 2),
    "a batch of short lists of words": read_over_grpc("EncodeBatch", words=[{"words": ["a"]}] * 2),
}


@pytest.fixture
def thread(monkeypatch):
    monkeypatch.setattr(gil, "LONGEST_PAUSE_SECONDS", 60)
    with ThreadPoolExecutor(1) as pool:
        yield pool
        gil.heartbeat(None)


@pytest.mark.parametrize("work", LONG_WORK.values(), ids=LONG_WORK)
def test_work_waits_until_a_late_loop_has_caught_up(thread, work):
    gil.heartbeat(0)
    job = thread.submit(work)
    assert wait([job], 0.1).not_done
    gil.heartbeat(60)
    job.result(10)


def test_a_loop_that_is_on_time_holds_nothing_up(thread):
    gil.heartbeat(60)
    thread.submit(gil.offer_gil).result(10)


def test_a_late_loop_does_not_wait_for_itself(thread):
    def inline_request():
        gil.heartbeat(0)
        gil.offer_gil()

    thread.submit(inline_request).result(10)


def test_a_loop_that_waits_for_a_lock_of_the_job_gets_it(thread, monkeypatch):
    def job():
        gil.offer_gil()
        lock.release()

    monkeypatch.setattr(gil, "LONGEST_PAUSE_SECONDS", 0.05)
    (lock := threading.Lock()).acquire()
    gil.heartbeat(0)
    thread.submit(job)
    assert lock.acquire(timeout=10)
