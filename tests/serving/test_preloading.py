"""A single worker preloads on a thread, where nothing else would notice a failure."""

import asyncio

from tokenserve.billing.resolver import resolver_for
from tokenserve.serving.app import create_app
from tokenserve.serving.runner.runner import Runner
from tokenserve.serving.settings import Settings


def test_a_preload_that_fails_is_logged(monkeypatch, caplog):
    async def start():
        settings = Settings(vocabulary=["tiny-bpe"])
        runner = Runner(settings, resolver_for(settings))
        app = create_app(runner)
        async with app.router.lifespan_context(app):
            await asyncio.wrap_future(runner.thread_pools.maintenance.submit(int))

    def unreadable():
        raise OSError("the disk failed")

    monkeypatch.setattr("tokenserve.serving.app.engine_version", unreadable)
    asyncio.run(start())
    assert "the disk failed" in caplog.text
