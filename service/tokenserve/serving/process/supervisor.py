"""A server with several workers. This process holds the loaded models, and each worker is a fork of it.

So workers share the models' memory, and one that replaces a dead worker reads no file. Apart from the log's writer,
this process has no threads, which makes it safe to fork at any time.
"""

import gc
import logging
import selectors
import signal
import socket
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from math import inf
from time import monotonic

from tokenserve.base.heap import give_back_freed_memory
from tokenserve.errors import TokenserveError
from tokenserve.serving.process import supervisor_protocol, worker
from tokenserve.serving.process.child import Child
from tokenserve.serving.process.generation import Change, Generation
from tokenserve.serving.process.listeners import Listeners
from tokenserve.serving.process.reload_client import Follower
from tokenserve.serving.process.reloading import Reloader, Stopping
from tokenserve.serving.process.shared_buffers import new_parcel, pack
from tokenserve.serving.runner.shared_counters import Board

# A worker whose event loop has not turned for this long is killed and replaced.
SILENCE_SECONDS = 60
# A worker that dies before it has served is replaced only after this long, since the next may do the same.
PAUSE_SECONDS = 1
PREPARING_SECONDS = 600
EXITING_SECONDS = 5

logger = logging.getLogger("tokenserve")


class Supervisor:
    def __init__(self, first: Generation, listeners: Listeners, board: Board) -> None:
        assert board.metrics
        self.current = first
        self._following: Generation | None = None
        self._listeners, self._board, self._metrics = listeners, board, board.metrics
        self._children: dict[int, Child] = {}  # By the worker's number.
        self._vacant = dict.fromkeys(range(first.settings.workers), -inf)  # With the time from which to fill it.
        self._has_started = self._is_stopping = False

    def run(self, reloader: Reloader) -> None:
        signal.signal(signal.SIGTERM, self._note_stop)
        signal.signal(signal.SIGINT, self._note_stop)
        try:
            with suppress(Stopping):
                while not self._has_started:
                    self.wait(PAUSE_SECONDS)
                reloader.keep_current(self)
        finally:
            self._stop_all()

    def wait(self, seconds: float) -> None:
        """Looks after the workers meanwhile, even in the middle of a reload."""
        if self._is_stopping:
            raise Stopping
        for number in [number for number, time in self._vacant.items() if time <= monotonic()]:
            self._fill(number)
        gone = self._listen(seconds)
        # Once any worker has served, the settings are known to work, and the death of another is no reason to give up.
        self._has_started = self._has_started or any(child.has_served for child in self._children.values())
        for number in gone:
            self._note_death(number)

    def switch(self, change: Change) -> None:
        self._following = self.current.after(change)
        try:
            self._ask_to_prepare(change)
            if supervisor_protocol.FAILED in self._answers():
                raise TokenserveError("a worker could not build the new models")
            self.current, self._board.generation = self._following, change.number
        finally:
            self._following = None
            for child in self._children.values():
                child.tell(supervisor_protocol.SETTLE)
        gc.collect()
        give_back_freed_memory()

    def _ask_to_prepare(self, change: Change) -> None:
        with new_parcel() as order:
            pack((change.number, change.settings, change.places, list(change.parcels)), order)
            for child in self._children.values():
                child.answer = None
                for parcel in change.parcels.values():
                    child.tell(supervisor_protocol.PARCEL, parcel)
                child.tell(supervisor_protocol.PREPARE, order)

    def _answers(self) -> list[bytes | None]:
        deadline = monotonic() + PREPARING_SECONDS
        while late := [child for child in self._children.values() if child.answer is None]:
            _kill_after(deadline, late, "build the new models")
            self.wait(PAUSE_SECONDS)
        return [child.answer for child in self._children.values()]

    def _fill(self, number: int) -> None:
        try:
            self._children[number] = child = Child(partial(self._serve, number))
        except OSError as error:
            if not self._has_started:
                raise
            logger.error("worker %d could not be started: %s", number, error)
            self._vacant[number] = monotonic() + PAUSE_SECONDS
        else:
            self._board.worker_pids[number] = child.pid
            del self._vacant[number]

    def _serve(self, number: int, link: socket.socket) -> None:
        """This runs in the fork."""
        # A worker learns of the supervisor's death when the last copy of the other end of its link is closed.
        for sibling in self._children.values():
            sibling.link.close()
        follower = Follower(link, self._board, self.current, self._following)
        del self.current, self._following  # They would outlive the reload that replaces them.
        self._metrics.write_as(number)
        worker.serve(follower, self._listeners, self._board)

    def _listen(self, seconds: float) -> list[int]:
        """Gives the numbers of the workers that have gone."""
        started = monotonic()
        with selectors.PollSelector() as selector:
            for number, child in self._children.items():
                selector.register(child, selectors.EVENT_READ, number)
            speaking = [key.data for key, _ in selector.select(seconds)]
        for number, child in self._children.items():
            # Time for which this process was frozen too, as in a paused container, is not the worker's fault.
            child.silent_seconds += min(monotonic() - started, seconds)
            if child.silent_seconds > SILENCE_SECONDS and number not in speaking:
                logger.error("worker %d has not answered for %d seconds", number, SILENCE_SECONDS)
                child.signal(signal.SIGKILL)
                child.silent_seconds = 0
        return [number for number in speaking if not self._children[number].listen()]

    def _note_death(self, number: int) -> None:
        child = self._children.pop(number)
        ending = child.reap()
        if self._is_stopping:
            return
        if not self._has_started:
            raise TokenserveError(f"a worker could not start: it {ending}")
        self._board.worker_deaths += 1
        logger.error("worker %d (pid %d) %s; starting another", number, child.pid, ending)
        self._metrics.clear_gauges(number)
        self._vacant[number] = -inf if child.has_served else monotonic() + PAUSE_SECONDS

    def _note_stop(self, *_: object) -> None:
        self._is_stopping = True

    def _stop_all(self) -> None:
        self._is_stopping, settings = True, self.current.settings
        # While this copy of a listener is open, the kernel accepts connections that no worker will serve.
        self._listeners.close()
        for child in self._children.values():
            child.signal(signal.SIGTERM)
        deadline = monotonic() + settings.drain_seconds + settings.shutdown_timeout + EXITING_SECONDS
        while self._children:
            _kill_after(deadline, self._children.values(), "stop")
            for number in self._listen(PAUSE_SECONDS):
                self._note_death(number)


def _kill_after(deadline: float, children: Iterable[Child], task: str) -> None:
    if monotonic() > deadline:
        for child in children:
            logger.error("the worker with pid %d took too long to %s, so it is killed", child.pid, task)
            child.signal(signal.SIGKILL)
