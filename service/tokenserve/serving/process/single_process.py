"""A server with one worker, which is this process. It reloads on a thread."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from tokenserve.serving.process.loaded_config import ConfigChange, LoadedConfig
from tokenserve.serving.process.reloading import Reloader, Stopping
from tokenserve.serving.runner.runner import Runner

STOPPING_SECONDS = 1


class SingleProcess:
    def __init__(self, first: LoadedConfig, reloader: Reloader) -> None:
        self.current, self._reloader, self._stopping = first, reloader, threading.Event()

    @asynccontextmanager
    async def running(self, runner: Runner, stop: Callable[[], None]) -> AsyncIterator[None]:
        """It has no reason to stop the server."""
        self._runner, self._loop = runner, asyncio.get_running_loop()
        thread = threading.Thread(target=self._watch, name="reloads", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            await asyncio.to_thread(thread.join, STOPPING_SECONDS)

    def wait(self, seconds: float) -> None:
        if self._stopping.wait(seconds):
            raise Stopping

    def switch(self, change: ConfigChange) -> None:
        pending = self.current.after(change)
        self.wait(0)
        asyncio.run_coroutine_threadsafe(self._adopt(pending), self._loop).result()

    async def _adopt(self, pending: LoadedConfig) -> None:
        self.current = pending
        self._runner.switch(pending.settings, pending.resolver)

    def _watch(self) -> None:
        with suppress(Stopping):
            self._reloader.watch(self)
