"""A request's memory is freed as it ends. Large texts are few objects, so they would not prompt a collection."""

import asyncio
import gc
import weakref

from tokenserve.billing.resolver import resolver_for
from tokenserve.serving.grpc.methods import COUNT
from tokenserve.serving.grpc.request import GrpcRequest
from tokenserve.serving.grpc.v1 import tokenizer_pb2 as messages
from tokenserve.serving.runner.runner import Runner
from tokenserve.serving.settings import Settings

from tests.servers import wait_for


class WeaklyReferable(GrpcRequest):
    pass


def test_a_request_that_ran_on_a_thread_is_freed_without_the_garbage_collector():
    async def answered():
        settings = Settings(vocabulary=["tiny-bpe"], cache_policy="off")
        runner = Runner(settings, resolver_for(settings))
        await runner.start()
        raw = WeaklyReferable(runner.begin({}), COUNT)
        raw.body = messages.CountRequest(text="a " * 100_000).SerializeToString()
        assert messages.CountResponse.FromString(await runner.answer(raw)).count
        await runner.close()
        return weakref.ref(raw)

    gc.disable()
    try:
        request = asyncio.run(answered())
        wait_for(lambda: request() is None)
    finally:
        gc.enable()
