"""The standard streams, which a command may be started without, or may fail to write."""

import errno
import os
import sys
from typing import IO

STANDARD_OUTPUT = "standard output"


def replace_closed_streams(needs_output: bool) -> None:
    """Otherwise the next file to be opened would take a stream's number, and get what was meant for the stream."""
    if sys.stdin is None:
        os.open(os.devnull, os.O_RDONLY)
    if sys.stdout is None:
        # Opened for reading, it fails at the first write, so a command with nothing to print still works.
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY if needs_output else os.O_WRONLY), "w")
    if sys.stderr is None:
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w", errors="backslashreplace")


def discard(stream: IO[str]) -> None:
    """Python would try again at its exit to write what the stream holds, and would fail aloud."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def described(error: OSError) -> str:
    if error.filename is None:
        return str(error)
    return f"{error.filename}: {'it is closed' if error.errno == errno.EBADF else error.strerror}"
