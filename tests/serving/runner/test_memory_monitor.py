"""Memory that nothing has counted still makes a worker refuse large requests."""

import asyncio
import sys

import pytest
from tokenserve.billing.resolver import resolver_for
from tokenserve.errors import Overloaded
from tokenserve.serving.runner.reservation import Reservation
from tokenserve.serving.runner.runner import Runner
from tokenserve.serving.settings import Settings

MB = 1 << 20


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows a process's memory")
def test_large_reservations_are_refused_while_the_process_has_grown_too_much():
    async def until(condition):
        async with asyncio.timeout(10):
            while not condition():
                await asyncio.sleep(0.01)

    async def check():
        settings = Settings(vocabulary=["tiny-bpe"], max_bytes_in_flight=16 * MB, max_body_bytes=MB)
        runner = Runner(settings, resolver_for(settings))
        admission = runner.admission
        await runner.start()
        await asyncio.sleep(0)
        admission.resize(Reservation(), MB)
        uncounted = b"a" * (200 * MB)
        await until(lambda: admission.is_short_of_memory)
        admission.resize(Reservation(), 10_000)
        with pytest.raises(Overloaded):
            admission.resize(Reservation(), MB)
        del uncounted
        await until(lambda: not admission.is_short_of_memory)
        admission.resize(Reservation(), MB)
        await runner.close()

    asyncio.run(check())
