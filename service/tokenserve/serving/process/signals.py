"""What signals do while a server has no requests to finish: before it serves, and after.

This is imported before all else, so it imports next to nothing.
"""

import os
import signal
from collections.abc import Callable
from contextlib import suppress

EXIT_STATUSES = {signal.SIGTERM: 0, signal.SIGINT: 130}


def guard_start() -> None:
    """SIGHUP asks for a reload, and nothing has been read yet."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    exit_on_stop()


def guard_exit() -> None:
    """Python's exit would put back the default action of each signal that has a handler, which is to die."""
    for number in (signal.SIGHUP, *EXIT_STATUSES):
        signal.signal(number, signal.SIG_IGN)


def exit_on_stop(*cleanups: Callable[[], object]) -> None:
    """SIGTERM and SIGINT end the process at once. An exception could be swallowed, or garbled by an import."""

    def exit_now(number: int, _: object) -> None:
        for cleanup in cleanups:
            with suppress(Exception):
                cleanup()
        os._exit(EXIT_STATUSES[signal.Signals(number)])

    for number in EXIT_STATUSES:
        signal.signal(number, exit_now)
