"""A worker's side of its link to the supervisor, which signs.py describes."""

import asyncio
import logging
import os
import socket
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, suppress

from tokenserve.serving.process import supervisor_protocol
from tokenserve.serving.process.generation import Change, Generation
from tokenserve.serving.process.shared_buffers import unpack
from tokenserve.serving.runner.runner import Runner
from tokenserve.serving.runner.shared_counters import Board

BEAT_SECONDS = 1
BUILDING_THREAD = "building"

logger = logging.getLogger("tokenserve")


class Follower:
    def __init__(self, link: socket.socket, board: Board, current: Generation, following: Generation | None) -> None:
        """A worker that is forked during a reload has the next generation from its supervisor."""
        self.current, self._following = current, following
        self._link, self._board = link, board
        self._descriptors: list[int] = []
        self._building = ThreadPoolExecutor(1, BUILDING_THREAD)

    @asynccontextmanager
    async def running(self, runner: Runner, stop: Callable[[], None]) -> AsyncIterator[None]:
        """`stop` is called if the supervisor dies, or can no longer be followed."""
        self._runner = runner
        self._expect(self._following)
        # The supervisor has built the same generation, and has logged its warnings.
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
            while sign := await self._next_sign():
                if sign == supervisor_protocol.PREPARE:
                    await self._say(supervisor_protocol.READY if await self._prepare() else supervisor_protocol.FAILED)
                elif sign == supervisor_protocol.SETTLE:
                    self._catch_up()
                    self._expect(None)
        logger.error("the supervisor has died, so this worker stops")

    async def _next_sign(self) -> bytes:
        loop = asyncio.get_running_loop()
        readable = loop.create_future()
        loop.add_reader(self._link, lambda: None if readable.done() else readable.set_result(None))
        try:
            await self._beat_until(readable)
        finally:
            loop.remove_reader(self._link)
        sign, descriptors, _, _ = socket.recv_fds(self._link, 1, 1)
        self._descriptors += descriptors
        return sign

    async def _prepare(self) -> bool:
        descriptors, self._descriptors = self._descriptors, []
        job = asyncio.wrap_future(self._building.submit(self._build, descriptors))
        await self._beat_until(job)
        if error := job.exception():
            logger.error("a worker could not build the new models: %r", error)
        else:
            self._expect(job.result())
        return not error

    def _build(self, descriptors: list[int]) -> Generation:
        with ExitStack() as stack:
            *parcels, order = [stack.enter_context(os.fdopen(each, "rb")) for each in descriptors]
            number, settings, places, keys = unpack(order)
            return self.current.after(Change(number, settings, places, dict(zip(keys, parcels, strict=True))))

    def _expect(self, following: Generation | None) -> None:
        self._following, self._runner.catch_up = following, self._catch_up if following else None

    def _catch_up(self) -> None:
        if self._following and self._following.number == self._board.generation:
            self.current = self._following
            self._runner.switch(self.current.settings, self.current.resolver)
            self._expect(None)

    async def _beat_until(self, future: "asyncio.Future[object] | asyncio.Future[Generation]") -> None:
        while not future.done():
            await self._say(supervisor_protocol.ALIVE)
            await asyncio.wait([future], timeout=BEAT_SECONDS)

    async def _say(self, sign: bytes) -> None:
        await asyncio.get_running_loop().sock_sendall(self._link, sign)
