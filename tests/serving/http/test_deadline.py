"""Deadlines that pass together are handled in turns, and a closed connection leaves no garbage."""

import asyncio
import gc
from contextlib import closing
from functools import partial

import pytest
import uvloop
from tokenserve.billing.resolver import resolver_for
from tokenserve.serving.app import metrics_dispatcher
from tokenserve.serving.grpc.connection import Connection as GrpcConnection
from tokenserve.serving.grpc.service import Service
from tokenserve.serving.http.protocol.connection import Connection, connection_factory
from tokenserve.serving.http.protocol.deadline import Deadline
from tokenserve.serving.runner.runner import Runner
from tokenserve.serving.settings import Settings

from tests.servers import until


class HeldTurns(list):
    add = list.append


@pytest.mark.parametrize(
    ("meanwhile", "times"), [(lambda _: None, 1), (Deadline.cancel, 0), (lambda deadline: deadline.set(60), 0)]
)
def test_a_deadline_expires_in_its_turn_unless_it_has_been_moved_meanwhile(meanwhile, times):
    async def check():
        turns, expired = HeldTurns(), []
        deadline = Deadline(asyncio.get_running_loop(), turns, partial(expired.append, True))
        deadline.set(0)
        await asyncio.sleep(0.01)
        assert not expired
        meanwhile(deadline)
        turns.pop()()
        assert len(expired) == times

    asyncio.run(check())


@pytest.mark.parametrize("kind", [Connection, GrpcConnection], ids=["HTTP", "gRPC"])
def test_a_closed_connection_is_freed_without_the_garbage_collector(kind):
    def alive():
        return sum(type(each) is kind for each in gc.get_objects())

    async def check():
        settings, before = Settings(vocabulary=["tiny-bpe"]), alive()
        runner = Runner(settings, resolver_for(settings))
        is_http = kind is Connection
        factory = connection_factory(metrics_dispatcher(runner), set()) if is_http else partial(kind, Service(runner))
        with closing(await asyncio.get_running_loop().create_server(factory, "127.0.0.1", 0)) as server:
            _, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
            await until(lambda: alive() > before, 5)
            writer.close()
            await until(lambda: alive() == before, 5)

    gc.disable()
    try:
        uvloop.run(check())
    finally:
        gc.enable()
