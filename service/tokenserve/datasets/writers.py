"""The files that trainers read: flat ids with Megatron's index, NumPy's array, and Parquet."""

import os
import struct
from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from importlib import import_module
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, ClassVar

from tokenserve.base.extras import from_extra
from tokenserve.datasets.documents import Documents
from tokenserve.errors import InvalidField

INT32_MAX = (1 << 31) - 1
WRITE_BACK_BYTES = 32 << 20


class Writer(ABC):
    """Writes one file, and the others that go beside it. They are whole once `finish` has returned."""

    other_suffixes: ClassVar[tuple[str, ...]] = ()
    keeps_masks: ClassVar[bool] = False

    def __init__(self, paths: Sequence[Path], id_bytes: int, stack: ExitStack) -> None:
        """`stack` closes the files."""
        self._file, self._id_bytes = stack.enter_context(paths[0].open("wb")), id_bytes
        # Megatron has no code for uint32.
        self.dtype = "uint16" if id_bytes == 2 else "int32"

    @abstractmethod
    def write(self, documents: Documents) -> None: ...

    @abstractmethod
    def finish(self) -> None: ...


class _FlatWriter(Writer):
    _written_back = 0

    def write(self, documents: Documents) -> None:
        self._file.write(documents.ids)
        if (end := self._file.tell()) - self._written_back >= WRITE_BACK_BYTES and hasattr(os, "posix_fadvise"):
            # This starts the disk's work, which would otherwise be left for the fsync at the end. It also frees the
            # pages that are on the disk already, so that the output does not fill the page cache.
            os.posix_fadvise(self._file.fileno(), 0, end, os.POSIX_FADV_DONTNEED)
            self._written_back = end


class MegatronWriter(_FlatWriter):
    """The index is what `_IndexReader` reads in megatron.core.datasets.indexed_dataset. After its header, it has:

    - the length of each sequence, as int32;
    - the position of each sequence in the file of ids, in bytes, as int64;
    - the index of each document's first sequence, and then the number of sequences, as int64.

    A document is one sequence, unless it is too long for an int32.
    """

    other_suffixes = (".idx",)
    HEADER = struct.Struct("<9sQBQQ")
    MAGIC, VERSION = b"MMIDIDX\0\0", 1
    DTYPE_CODES: ClassVar = {"int32": 4, "uint16": 8}
    LONGEST_SEQUENCE = INT32_MAX

    def __init__(self, paths: Sequence[Path], id_bytes: int, stack: ExitStack) -> None:
        super().__init__(paths, id_bytes, stack)
        self._index = stack.enter_context(paths[1].open("wb"))
        self._lengths = stack.enter_context(TemporaryFile(dir=paths[1].parent))  # noqa: SIM115
        self._sequences = 0
        self._later_sequences: list[int] = []  # Those that do not start a document.
        self._open_length = 0  # Of a document that goes on.

    def write(self, documents: Documents) -> None:
        super().write(documents)
        if not documents.goes_on and not self._open_length:
            self._add_sequences(documents.lengths)
            return
        self._open_length += len(documents.ids)
        while self._open_length > self.LONGEST_SEQUENCE:
            self._add_sequences(array("I", [self.LONGEST_SEQUENCE]))
            self._later_sequences.append(self._sequences)
            self._open_length -= self.LONGEST_SEQUENCE
        if not documents.goes_on:
            self._add_sequences(array("I", [self._open_length]))
            self._open_length = 0

    def finish(self) -> None:
        index, bounds = self._index, self._sequences + 1 - len(self._later_sequences)
        index.write(self.HEADER.pack(self.MAGIC, self.VERSION, self.DTYPE_CODES[self.dtype], self._sequences, bounds))
        index.writelines(self._blocks_of_lengths())
        position = 0
        for block in self._blocks_of_lengths():
            starts = array("q", accumulate(map(self._id_bytes.__mul__, array("I", block)), initial=position))
            position = starts.pop()
            index.write(starts)
        start = 0
        for stop in [*self._later_sequences, self._sequences + 1]:
            index.writelines(array("q", range(at, min(at + 65536, stop))) for at in range(start, stop, 65536))
            start = stop + 1

    def _add_sequences(self, lengths: "memoryview | array[int]") -> None:
        self._lengths.write(lengths)
        self._sequences += len(lengths)

    def _blocks_of_lengths(self) -> Iterator[bytes]:
        self._lengths.seek(0)
        return iter(lambda: self._lengths.read(1 << 18), b"")


class NumpyWriter(_FlatWriter):
    """One array of all the ids. NumPy pads a header so that it keeps its size as the array grows."""

    def __init__(self, paths: Sequence[Path], id_bytes: int, stack: ExitStack) -> None:
        self._format = from_extra("numpy.lib.format", extra="data", feature="writing .npy")
        super().__init__(paths, id_bytes, stack)
        self._write_header(0)
        self._start = self._file.tell()

    def finish(self) -> None:
        self._write_header((self._file.tell() - self._start) // self._id_bytes)

    def _write_header(self, count: int) -> None:
        self._file.seek(0)
        header = {"descr": "<u2" if self.dtype == "uint16" else "<i4", "fortran_order": False, "shape": (count,)}
        self._format.write_array_header_1_0(self._file, header)


class ParquetWriter(Writer):
    """A row for each document. Its ids are int32 for any vocabulary, since PyTorch can do little with uint16."""

    keeps_masks = True
    IGNORED_LABEL = -100
    ROW_GROUP_TOKENS = 2 << 20

    def __init__(self, paths: Sequence[Path], id_bytes: int, stack: ExitStack) -> None:
        self._arrow = from_extra("pyarrow", extra="data", feature="Parquet")
        self._parquet = from_extra("pyarrow.parquet", extra="data", feature="Parquet")
        super().__init__(paths, id_bytes, stack)
        self.dtype = "int32"
        self._writer: Any = None
        self._has_masks: bool | None = None
        self._ids, self._masks, self._offsets = bytearray(), bytearray(), array("i", [0])
        stack.callback(self._close_quietly)

    def write(self, documents: Documents) -> None:
        if not documents.lengths:
            return
        if self._has_masks not in (None, has_masks := documents.assistant_mask is not None):
            raise InvalidField("one Parquet file cannot hold both chats and texts", remedy="encode them separately")
        self._has_masks = has_masks
        self._ids += documents.ids
        self._masks += documents.assistant_mask or b""
        if (tokens := len(self._ids) // self._id_bytes) > INT32_MAX:
            raise InvalidField("a text has too many tokens for a row of Parquet", remedy="write .bin or .npy")
        if documents.goes_on:
            return
        # A long text may have begun earlier, so the lengths count from where these ids start.
        ends = list(accumulate(documents.lengths, initial=tokens - len(documents.ids)))
        self._offsets.extend(ends[1:])
        if tokens + len(self._offsets) >= self.ROW_GROUP_TOKENS:
            self._write_row_group()

    def finish(self) -> None:
        if len(self._offsets) > 1:
            self._write_row_group()
        self._writer.close()

    def _write_row_group(self) -> None:
        arrow = self._arrow

        def array_of(kind: Any, values: Any) -> Any:
            buffer = arrow.py_buffer(values)
            return arrow.Array.from_buffers(kind, buffer.size // kind.byte_width, [None, buffer])

        ids = array_of(arrow.uint16() if self._id_bytes == 2 else arrow.int32(), self._ids).cast(arrow.int32())
        columns = {"input_ids": ids}
        if self._has_masks:
            columns["assistant_masks"] = masks = array_of(arrow.int8(), self._masks)
            # TRL's trainer makes labels from the masks, but its collator alone ignores them and trains on everything.
            ignored = arrow.scalar(self.IGNORED_LABEL, arrow.int32())
            columns["labels"] = import_module("pyarrow.compute").if_else(masks.cast("bool"), ids, ignored)
        offsets = array_of(arrow.int32(), self._offsets)
        table = arrow.table({name: arrow.ListArray.from_arrays(offsets, values) for name, values in columns.items()})
        self._writer = self._writer or self._parquet.ParquetWriter(self._file, table.schema)
        self._writer.write_table(table)
        self._ids, self._masks, self._offsets = bytearray(), bytearray(), array("i", [0])

    def _close_quietly(self) -> None:
        """After a failure, pyarrow would otherwise write to the closed file when it is collected."""
        with suppress(OSError):
            if self._writer:
                self._writer.close()


WRITERS: dict[str, type[Writer]] = {".bin": MegatronWriter, ".npy": NumpyWriter, ".parquet": ParquetWriter}
