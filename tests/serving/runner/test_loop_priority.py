"""A job on a thread gives way to an event loop that has fallen behind."""

import asyncio
import time

from tokenserve.base import gil
from tokenserve.billing.resolver import resolver_for
from tokenserve.serving.grpc.methods import COUNT
from tokenserve.serving.grpc.request import GrpcRequest
from tokenserve.serving.grpc.v1 import tokenizer_pb2 as messages
from tokenserve.serving.runner.loop_priority import LoopPriority
from tokenserve.serving.runner.runner import Runner
from tokenserve.serving.settings import Settings


def test_a_job_stands_still_while_the_loop_is_busy_and_then_finishes(monkeypatch):
    steps, is_wanted = 0, True

    def long_operation(*_):
        nonlocal steps
        while is_wanted:
            steps += 1
            gil.offer_gil()
        return {"count": 7}

    async def check():
        nonlocal is_wanted
        settings = Settings(vocabulary=["tiny-bpe"], cache_policy="off")
        runner = Runner(settings, resolver_for(settings))
        raw = GrpcRequest(runner.begin({}), COUNT)
        raw.body, raw.operation = messages.CountRequest(text="a " * 100_000).SerializeToString(), long_operation
        answer = asyncio.ensure_future(runner.answer(raw))
        while not steps:
            await asyncio.sleep(0.001)
        time.sleep(0.05)
        before = steps
        time.sleep(0.1)
        steps_while_late, is_wanted = steps - before, False
        assert messages.CountResponse.FromString(await answer).count == 7
        assert steps_while_late <= 1
        await asyncio.sleep(0.1)
        assert gil._expected is None  # An idle worker has no timer for this.

    monkeypatch.setattr(gil, "LONGEST_PAUSE_SECONDS", 60)
    asyncio.run(check())


def test_jobs_get_a_share_of_a_long_iteration(monkeypatch):
    async def check():
        job = asyncio.get_running_loop().create_future()
        LoopPriority().hold_during(job)
        time.sleep(0.2)
        await asyncio.sleep(0.001)
        job.cancel()

    allowed = []
    monkeypatch.setattr(gil, "heartbeat", allowed.append)
    asyncio.run(check())
    assert allowed[0] == 0.01
    assert allowed[1] >= 0.05
