"""Hands a value to other processes in a file that has no name. They can use its tables without copying them."""

import mmap
import os
import tempfile
from typing import IO, Any
from weakref import WeakSet

from tokenserve.base import packing

SharedBuffer = IO[bytes]

_made_here: WeakSet[SharedBuffer] = WeakSet()


def new_buffer() -> SharedBuffer:
    # Linux can keep it in memory, which needs no folder that may be written to.
    is_linux = hasattr(os, "memfd_create")
    buffer = os.fdopen(os.memfd_create("tokenserve"), "w+b") if is_linux else tempfile.TemporaryFile()  # noqa: SIM115
    _made_here.add(buffer)
    return buffer


def _close_inherited() -> None:
    """A worker that is forked during a reload would otherwise keep that reload's memory for life."""
    for buffer in _made_here:
        buffer.close()


os.register_at_fork(after_in_child=_close_inherited)


def pack(value: object, buffer: SharedBuffer) -> None:
    packing.pack(value, buffer.write)
    buffer.flush()


def unpack(buffer: SharedBuffer, share: bool = False) -> Any:
    """Shared tables stay in the buffer's memory. A copy gets huge pages, which are faster."""
    mapped = mmap.mmap(buffer.fileno(), 0, access=mmap.ACCESS_READ)
    return packing.unpack(memoryview(mapped) if share else mapped)
