"""Writes a value so that its tables can be used where they lie, with no parsing and no copying.

    [ table | table | ... | a pickle of the value's pickle and the tables' spans | where that starts: 8 bytes ]

Each table starts on a page of its own. Tables are written as they lie in memory, so only the same code can read them.
"""

import io
import mmap
import pickle
from collections.abc import Callable
from typing import Any

FOOTER_BYTES = 8


def pack(value: object, write: Callable[[bytes | memoryview], object]) -> None:
    spans: list[tuple[int, int]] = []
    end = 0

    def write_table(table: pickle.PickleBuffer) -> None:
        nonlocal end
        write(gap := bytes(-end % mmap.PAGESIZE))
        write(content := table.raw())
        start = end + len(gap)
        spans.append((start, end := start + len(content)))

    pickled = pickle.dumps(value, protocol=5, buffer_callback=write_table)
    write(pickle.dumps((pickled, spans)))
    write(end.to_bytes(FOOTER_BYTES))


def unpack(content: memoryview | mmap.mmap, unpickler: type[pickle.Unpickler] = pickle.Unpickler) -> Any:
    """The tables of a memoryview stay in its memory, and keep it alive. Those of a mapped file are copied."""
    pickled, spans = unpickler(io.BytesIO(content[int.from_bytes(content[-FOOTER_BYTES:]) :])).load()
    return unpickler(io.BytesIO(pickled), buffers=(content[start:end] for start, end in spans)).load()
