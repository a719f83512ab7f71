"""Hands a value to other processes in a file that has no name. They can use its tables without copying them.

A parcel's file is laid out as:

    [ table | table | ... | a pickle of the value's pickle and the tables' places | where that starts: 8 bytes ]

Each table starts on a page of its own.
"""

import mmap
import os
import pickle
import tempfile
from typing import IO, Any
from weakref import WeakSet

Parcel = IO[bytes]

FOOTER_BYTES = 8

_made_here: WeakSet[Parcel] = WeakSet()


def new_parcel() -> Parcel:
    # Linux can keep it in memory, which needs no folder that may be written to.
    is_linux = hasattr(os, "memfd_create")
    parcel = os.fdopen(os.memfd_create("tokenserve"), "w+b") if is_linux else tempfile.TemporaryFile()  # noqa: SIM115
    _made_here.add(parcel)
    return parcel


def _close_inherited() -> None:
    """A worker that is forked during a reload would otherwise keep that reload's memory for life."""
    for parcel in _made_here:
        parcel.close()


os.register_at_fork(after_in_child=_close_inherited)


def pack(value: object, parcel: Parcel) -> None:
    places: list[slice] = []

    def write_table(table: pickle.PickleBuffer) -> None:
        start = parcel.seek(-parcel.tell() % mmap.PAGESIZE, os.SEEK_CUR)
        places.append(slice(start, start + parcel.write(table.raw())))

    pickled = pickle.dumps(value, protocol=5, buffer_callback=write_table)
    tables_end = parcel.tell()
    pickle.dump((pickled, places), parcel)
    parcel.write(tables_end.to_bytes(FOOTER_BYTES))
    parcel.flush()


def unpack(parcel: Parcel, share: bool = False) -> Any:
    """Shared tables stay in the parcel's memory. A copy gets huge pages, which are faster."""
    mapped = mmap.mmap(parcel.fileno(), 0, access=mmap.ACCESS_READ)
    pickled, places = pickle.loads(mapped[int.from_bytes(mapped[-FOOTER_BYTES:]) :])
    content = memoryview(mapped) if share else mapped
    return pickle.loads(pickled, buffers=(content[place] for place in places))
