"""A worker's side of its link to the supervisor, which supervisor_protocol.py describes."""

import asyncio
import logging
import os
import socket
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, suppress

from tokenserve.serving.process import supervisor_protocol
from tokenserve.serving.process.loaded_config import ConfigChange, LoadedConfig
from tokenserve.serving.process.shared_buffers import unpack
from tokenserve.serving.runner.runner import Runner
from tokenserve.serving.runner.shared_counters import SharedCounters

HEARTBEAT_SECONDS = 1
BUILDING_THREAD = "building"

logger = logging.getLogger("tokenserve")


class ReloadClient:
    def __init__(
        self, link: socket.socket, counters: SharedCounters, current: LoadedConfig, pending: LoadedConfig | None
    ) -> None:
        """A worker that is forked during a reload has the next config from its supervisor."""
        self.current, self._pending = current, pending
        self._link, self._counters = link, counters
        self._descriptors: list[int] = []
        self._building = ThreadPoolExecutor(1, BUILDING_THREAD)

    @asynccontextmanager
    async def running(self, runner: Runner, stop: Callable[[], None]) -> AsyncIterator[None]:
        """`stop` is called if the supervisor dies, or if its link fails."""
        self._runner = runner
        self._expect(self._pending)
        # The supervisor has built the same config, and has logged its warnings.
        logger.addFilter(lambda _: not threading.current_thread().name.startswith(BUILDING_THREAD))
        self._link.setblocking(False)
        task = asyncio.create_task(self._follow())
        task.add_done_callback(lambda _: stop())
        try:
            yield
        finally:
            task.cancel()

    async def _follow(self) -> None:
        with suppress(ConnectionError):
            while message := await self._next_message():
                if message == supervisor_protocol.PREPARE:
                    await self._send(supervisor_protocol.READY if await self._prepare() else supervisor_protocol.FAILED)
                elif message == supervisor_protocol.FINISH:
                    self._catch_up()
                    self._expect(None)
        logger.error("the supervisor has died, so this worker stops")

    async def _next_message(self) -> bytes:
        loop = asyncio.get_running_loop()
        readable = loop.create_future()
        loop.add_reader(self._link, lambda: None if readable.done() else readable.set_result(None))
        try:
            await self._send_heartbeats_until(readable)
        finally:
            loop.remove_reader(self._link)
        message, descriptors, _, _ = socket.recv_fds(self._link, 1, 1)
        self._descriptors += descriptors
        return message

    async def _prepare(self) -> bool:
        descriptors, self._descriptors = self._descriptors, []
        job = asyncio.wrap_future(self._building.submit(self._build, descriptors))
        await self._send_heartbeats_until(job)
        if error := job.exception():
            logger.error("a worker could not build the new models: %r", error)
        else:
            self._expect(job.result())
        return not error

    def _build(self, descriptors: list[int]) -> LoadedConfig:
        with ExitStack() as stack:
            *buffers, job_buffer = [stack.enter_context(os.fdopen(each, "rb")) for each in descriptors]
            version, settings, locations, keys = unpack(job_buffer)
            return self.current.after(ConfigChange(version, settings, locations, dict(zip(keys, buffers, strict=True))))

    def _expect(self, pending: LoadedConfig | None) -> None:
        self._pending, self._runner.catch_up = pending, self._catch_up if pending else None

    def _catch_up(self) -> None:
        if self._pending and self._pending.version == self._counters.config_version:
            self.current = self._pending
            self._runner.switch(self.current.settings, self.current.resolver)
            self._expect(None)

    async def _send_heartbeats_until(self, future: "asyncio.Future[object] | asyncio.Future[LoadedConfig]") -> None:
        while not future.done():
            await self._send(supervisor_protocol.ALIVE)
            await asyncio.wait([future], timeout=HEARTBEAT_SECONDS)

    async def _send(self, message: bytes) -> None:
        await asyncio.get_running_loop().sock_sendall(self._link, message)
