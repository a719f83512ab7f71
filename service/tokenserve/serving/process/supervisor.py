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
from tokenserve.serving.process.listeners import Listeners
from tokenserve.serving.process.loaded_config import ConfigChange, LoadedConfig
from tokenserve.serving.process.reload_client import ReloadClient
from tokenserve.serving.process.reloading import Reloader, Stopping
from tokenserve.serving.process.shared_buffers import new_buffer, pack
from tokenserve.serving.process.worker_process import WorkerProcess
from tokenserve.serving.runner.shared_counters import SharedCounters

# A worker whose event loop has not turned for this long is killed and replaced.
SILENCE_SECONDS = 60
# A worker that dies before it has served is replaced only after this long, since the next may do the same.
PAUSE_SECONDS = 1
PREPARING_SECONDS = 600
EXITING_SECONDS = 5

logger = logging.getLogger("tokenserve")


class Supervisor:
    def __init__(self, first: LoadedConfig, listeners: Listeners, counters: SharedCounters) -> None:
        assert counters.metrics
        self.current = first
        self._pending: LoadedConfig | None = None
        self._listeners, self._counters, self._metrics = listeners, counters, counters.metrics
        self._children: dict[int, WorkerProcess] = {}  # By the worker's number.
        self._unstarted = dict.fromkeys(range(first.settings.workers), -inf)  # With the time from which to start it.
        self._has_started = self._is_stopping = False

    def run(self, reloader: Reloader) -> None:
        signal.signal(signal.SIGTERM, self._note_stop)
        signal.signal(signal.SIGINT, self._note_stop)
        try:
            with suppress(Stopping):
                while not self._has_started:
                    self.wait(PAUSE_SECONDS)
                reloader.watch(self)
        finally:
            self._stop_all()

    def wait(self, seconds: float) -> None:
        """Looks after the workers meanwhile, even in the middle of a reload."""
        if self._is_stopping:
            raise Stopping
        for number in [number for number, time in self._unstarted.items() if time <= monotonic()]:
            self._start_worker(number)
        gone = self._listen(seconds)
        # Once any worker has served, the settings are known to work, and the death of another is no reason to give up.
        self._has_started = self._has_started or any(child.has_served for child in self._children.values())
        for number in gone:
            self._note_death(number)

    def switch(self, change: ConfigChange) -> None:
        self._pending = self.current.after(change)
        try:
            self._ask_to_prepare(change)
            if supervisor_protocol.FAILED in self._answers():
                raise TokenserveError("a worker could not build the new models")
            self.current, self._counters.config_version = self._pending, change.version
        finally:
            self._pending = None
            for child in self._children.values():
                child.send(supervisor_protocol.FINISH)
        gc.collect()
        give_back_freed_memory()

    def _ask_to_prepare(self, change: ConfigChange) -> None:
        with new_buffer() as job_buffer:
            pack((change.version, change.settings, change.locations, list(change.buffers)), job_buffer)
            for child in self._children.values():
                child.answer = None
                for buffer in change.buffers.values():
                    child.send(supervisor_protocol.BUFFER, buffer)
                child.send(supervisor_protocol.PREPARE, job_buffer)

    def _answers(self) -> list[bytes | None]:
        deadline = monotonic() + PREPARING_SECONDS
        while late := [child for child in self._children.values() if child.answer is None]:
            _kill_after(deadline, late, "build the new models")
            self.wait(PAUSE_SECONDS)
        return [child.answer for child in self._children.values()]

    def _start_worker(self, number: int) -> None:
        try:
            self._children[number] = child = WorkerProcess(partial(self._serve, number))
        except OSError as error:
            if not self._has_started:
                raise
            logger.error("worker %d could not be started: %s", number, error)
            self._unstarted[number] = monotonic() + PAUSE_SECONDS
        else:
            self._counters.worker_pids[number] = child.pid
            del self._unstarted[number]

    def _serve(self, number: int, link: socket.socket) -> None:
        """This runs in the fork."""
        # A worker learns of the supervisor's death when the last copy of the other end of its link is closed.
        for sibling in self._children.values():
            sibling.link.close()
        reload_client = ReloadClient(link, self._counters, self.current, self._pending)
        del self.current, self._pending  # They would outlive the reload that replaces them.
        self._metrics.write_as(number)
        worker.serve(reload_client, self._listeners, self._counters)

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
        return [number for number in speaking if not self._children[number].receive()]

    def _note_death(self, number: int) -> None:
        child = self._children.pop(number)
        ending = child.reap()
        if self._is_stopping:
            return
        if not self._has_started:
            raise TokenserveError(f"a worker could not start: it {ending}")
        self._counters.worker_deaths += 1
        logger.error("worker %d (pid %d) %s; starting another", number, child.pid, ending)
        self._metrics.clear_gauges(number)
        self._unstarted[number] = -inf if child.has_served else monotonic() + PAUSE_SECONDS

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


def _kill_after(deadline: float, children: Iterable[WorkerProcess], task: str) -> None:
    if monotonic() > deadline:
        for child in children:
            logger.error("the worker with pid %d took too long to %s, so it is killed", child.pid, task)
            child.signal(signal.SIGKILL)
