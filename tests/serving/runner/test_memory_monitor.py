"""Memory that nothing has counted still makes a worker refuse large requests."""

import asyncio
import sys

import pytest
from tokenserve.billing.resolver import resolver_for
from tokenserve.errors import Overloaded
from tokenserve.serving.runner import memory_monitor
from tokenserve.serving.runner.reservation import Reservation
from tokenserve.serving.runner.runner import Runner
from tokenserve.serving.settings import Settings

from tests.servers import until

MB = 1 << 20


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows a process's memory")
def test_large_reservations_are_refused_while_the_process_has_grown_too_much():
    async def check():
        settings = Settings(vocabulary=["tiny-bpe"], max_bytes_in_flight=16 * MB, max_body_bytes=MB)
        runner = Runner(settings, resolver_for(settings))
        admission = runner.admission
        await runner.start()
        await asyncio.sleep(0)
        admission.resize(Reservation(), MB)
        uncounted = b"a" * (200 * MB)
        await until(lambda: admission.is_short_of_memory, 10)
        admission.resize(Reservation(), 10_000)
        with pytest.raises(Overloaded):
            admission.resize(Reservation(), MB)
        del uncounted
        await until(lambda: not admission.is_short_of_memory, 10)
        admission.resize(Reservation(), MB)
        await runner.close()

    asyncio.run(check())


@pytest.mark.parametrize("job_ends", [True, False])
def test_a_full_collection_waits_for_a_large_job_but_not_for_ever(monkeypatch, job_ends):
    async def check():
        settings = Settings(vocabulary=["tiny-bpe"])
        runner = Runner(settings, resolver_for(settings))
        await runner.memory_pool.reserve(MB, 0)
        await runner.start()
        await asyncio.sleep(0.2)
        assert not collections
        if job_ends:
            runner.memory_pool.release(MB)
        else:
            monkeypatch.setattr(memory_monitor, "LONGEST_COLLECTION_DELAY_SECONDS", 0)
        await until(lambda: collections, 10)
        await runner.close()

    collections = []
    monkeypatch.setattr(memory_monitor, "ROUTINE_SECONDS", 0)
    monkeypatch.setattr(memory_monitor.gc, "collect", lambda: collections.append(True))
    asyncio.run(check())
