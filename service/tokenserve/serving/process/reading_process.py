"""Reads vocabularies for a reload, in a process of its own.

Parsing a large tokenizer.json holds the GIL for a second and leaves gaps in the heap. Here it holds up no request, and
a file that crashes its reader takes nothing else down.
"""

import logging
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from logging.handlers import BufferingHandler
from time import monotonic

from tokenserve.errors import TokenserveError
from tokenserve.serving.cache.entries import engine_version
from tokenserve.serving.process.load_results import Location, load
from tokenserve.serving.process.shared_buffers import SharedBuffer, new_buffer, pack, unpack

LONGEST_SECONDS = 600
POLL_SECONDS = 0.02
VERSION_MISMATCH = 3  # An exit status.

logger = logging.getLogger("tokenserve")


def read_in_subprocess(
    locations: Mapping[SharedBuffer, Location], offline: bool, wait: Callable[[float], None]
) -> None:
    """Fills each buffer with what is found at its location. `wait` passes the time, and may raise to give up."""
    if not locations:
        return
    with new_buffer() as job_buffer, new_buffer() as warnings:
        by_descriptor = {buffer.fileno(): location for buffer, location in locations.items()}
        pack((by_descriptor, offline, warnings.fileno()), job_buffer)
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, engine_version().hex()],
            stdin=job_buffer,
            pass_fds=[*by_descriptor, warnings.fileno()],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # A signal to the server's process group is not meant for it.
        )
        _wait_for_exit(process, wait)
        for warning in unpack(warnings):
            logger.warning("%s", warning)


def _wait_for_exit(process: "subprocess.Popen[bytes]", wait: Callable[[float], None]) -> None:
    deadline = monotonic() + LONGEST_SECONDS
    try:
        while process.poll() is None:
            if monotonic() > deadline:
                raise TokenserveError(f"reading the vocabularies took over {LONGEST_SECONDS} seconds")
            wait(POLL_SECONDS)
    finally:
        process.kill()
        process.wait()
    if process.returncode == VERSION_MISMATCH:
        raise TokenserveError("another version of tokenserve has been installed since the start", remedy="restart")
    if process.returncode:
        raise TokenserveError(f"the process that reads vocabularies ended with status {process.returncode}")


def _read_job(servers_version: str) -> None:
    # Tables are handed over as they lie in memory, which only the same code can read.
    if engine_version().hex() != servers_version:
        sys.exit(VERSION_MISMATCH)
    logger.addHandler(warnings := BufferingHandler(sys.maxsize))
    locations, offline, warnings_descriptor = unpack(sys.stdin.buffer)
    for descriptor, location in locations.items():
        with os.fdopen(descriptor, "wb") as buffer:
            pack(load(location, offline), buffer)
    with os.fdopen(warnings_descriptor, "wb") as buffer:
        pack([record.getMessage() for record in warnings.buffer], buffer)


if __name__ == "__main__":
    _read_job(sys.argv[1])
