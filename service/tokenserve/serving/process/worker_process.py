"""The supervisor's view of one worker process."""

import logging
import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from tokenserve.serving.process import signals, supervisor_protocol
from tokenserve.serving.process.shared_buffers import SharedBuffer

SENDING_SECONDS = 10
HANDLED_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)

logger = logging.getLogger("tokenserve")


class WorkerProcess:
    def __init__(self, serve: Callable[[socket.socket], None]) -> None:
        """Forks. The new process calls `serve` with its end of the link, and then exits."""
        self.link, theirs = socket.socketpair()
        self.link.settimeout(SENDING_SECONDS)
        self.has_served = False
        self.silent_seconds = 0.0
        # Its answer to the last PREPARE. A fork starts with what that asked for.
        self.answer: bytes | None = supervisor_protocol.READY
        # Until the new process has its own handlers, a signal would run the supervisor's.
        signal.pthread_sigmask(signal.SIG_BLOCK, HANDLED_SIGNALS)
        try:
            with theirs:
                self.pid = os.fork()
                if not self.pid:
                    self.link.close()
                    _serve_and_exit(serve, theirs)
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, HANDLED_SIGNALS)

    def fileno(self) -> int:
        return self.link.fileno()

    def receive(self) -> bool:
        """Takes in what the worker has said. False if it has gone."""
        try:
            said = self.link.recv(4096)
        except ConnectionError:
            return False
        self.has_served, self.silent_seconds = self.has_served or bool(said), 0
        self.answer = said.replace(supervisor_protocol.ALIVE, b"") or self.answer
        return bool(said)

    def send(self, message: bytes, buffer: SharedBuffer | None = None) -> None:
        """A worker that misses a message could come to differ from the others, so it is killed."""
        try:
            socket.send_fds(self.link, [message], [buffer.fileno()]) if buffer else self.link.send(message)
        except OSError:
            self.signal(signal.SIGKILL)

    def signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.kill(self.pid, number)

    def reap(self) -> str:
        """Says how the process ended."""
        self.link.close()
        status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return f"exited with status {status}" if status >= 0 else f"was ended by signal {-status}"


def _serve_and_exit(serve: Callable[[socket.socket], None], link: socket.socket) -> NoReturn:
    """It never returns, since the stack below it, with its exit handlers, is the supervisor's."""
    status = 1
    try:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signals.exit_on_stop(logging.shutdown)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, HANDLED_SIGNALS)
        serve(link)
        status = 0
    except SystemExit as ending:
        status = ending.code if isinstance(ending.code, int) else 1
    except Exception:
        logger.exception("a worker failed")
    finally:
        logging.shutdown()
        os._exit(status)
