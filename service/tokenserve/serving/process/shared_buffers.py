"""Hands a value to other processes in a file that has no name. They can use its tables without copying them.

A buffer's file is laid out as:

    [ table | table | ... | a pickle of the value's pickle and the tables' spans | where that starts: 8 bytes ]

Each table starts on a page of its own.
"""

import mmap
import os
import pickle
import tempfile
from typing import IO, Any
from weakref import WeakSet

SharedBuffer = IO[bytes]

FOOTER_BYTES = 8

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
    spans: list[slice] = []

    def write_table(table: pickle.PickleBuffer) -> None:
        start = buffer.seek(-buffer.tell() % mmap.PAGESIZE, os.SEEK_CUR)
        spans.append(slice(start, start + buffer.write(table.raw())))

    pickled = pickle.dumps(value, protocol=5, buffer_callback=write_table)
    tables_end = buffer.tell()
    pickle.dump((pickled, spans), buffer)
    buffer.write(tables_end.to_bytes(FOOTER_BYTES))
    buffer.flush()


def unpack(buffer: SharedBuffer, share: bool = False) -> Any:
    """Shared tables stay in the buffer's memory. A copy gets huge pages, which are faster."""
    mapped = mmap.mmap(buffer.fileno(), 0, access=mmap.ACCESS_READ)
    pickled, spans = pickle.loads(mapped[int.from_bytes(mapped[-FOOTER_BYTES:]) :])
    content = memoryview(mapped) if share else mapped
    return pickle.loads(pickled, buffers=(content[span] for span in spans))
