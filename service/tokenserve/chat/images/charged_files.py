"""Files for Pillow to read a header from, which charge a request's budget for each read.

Pillow decodes no pixels until it is asked to, but it goes through a header in Python, and keeps what it finds. A few
kilobytes of metadata can cost it hundreds of megabytes. Rendering and billing both read images through these files.
"""

import os
from collections.abc import Callable
from typing import IO, Protocol, TypeVar, cast

from PIL import GifImagePlugin

from tokenserve.base.budget import UNLIMITED, Budget
from tokenserve.errors import LimitExceeded

T = TypeVar("T")

# An ordinary header takes a few dozen reads, but one can be made of millions of tiny parts.
MAX_READS_IN_A_REQUEST = 1_000_000
# What a budget is charged for a read, and for each byte that Pillow goes through in Python.
READ_CHARGE, BYTE_CHARGE = 64, 32
# libwebp sets aside a canvas. A large one costs no more, since its pages are never touched.
PIXELS_PER_CHARGE, MOST_CHARGED_PIXELS = 64, 8 << 20

# The markers of metadata, which are APP0 to APP15 and COM, and of the Huffman and quantization tables.
SKIPPED_IN_A_JPEG = {bytes([0xFF, marker]) for marker in (*range(0xE0, 0xF0), 0xFE, 0xC4, 0xDB)}
APP1 = b"\xff\xe1"


class Bytes(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, span: slice, /) -> bytes: ...


class ChargedFile:
    """`most_parsed` limits the bytes that Pillow may go through in Python."""

    def __init__(self, data: Bytes, param: str, budget: Budget, most_parsed: int = UNLIMITED) -> None:
        self.data, self.param, self.budget = data, param, budget
        self._size, self._position = len(data), 0
        self._parsed, self._most_parsed = 0, most_parsed

    def opened_by(self, reader: Callable[[IO[bytes]], T]) -> T:
        return reader(cast(IO[bytes], self))

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0 and whence == os.SEEK_SET:
            raise ValueError("a position is negative")
        self._position = max(position, 0)
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        length = max(self._size - start, 0)
        if size < 0:
            self.charge_read(length)  # Pillow reads all the rest of a file only to hand it to a library in C.
        else:
            length = min(length, size)
            self.charge_read(BYTE_CHARGE * length)
            self._parsed += length
            if self._parsed > (limit := self._most_parsed):
                cause = f"{self.param} has over {limit:,} bytes of header or EXIF"
                raise LimitExceeded(cause, remedy="send it with less metadata", param=self.param, limit=limit)
        self._position += length
        return self.data[start : start + length]

    def readline(self, size: int = -1) -> bytes:
        line, end = bytearray(), self._size if size < 0 else self._position + size
        while not line.endswith(b"\n") and (ahead := self.data[self._position : min(self._position + 256, end)]):
            line += self.read(ahead.find(b"\n") + 1 or len(ahead))
        return bytes(line)

    def charge_read(self, work: int) -> None:
        self.budget.image_reads += 1
        if self.budget.image_reads > (limit := MAX_READS_IN_A_REQUEST):
            cause = f"the images' headers take over {limit:,} reads between them"
            raise LimitExceeded(cause, remedy="send fewer images, or less metadata", param=self.param, limit=limit)
        self.budget.charge(READ_CHARGE + work)
        self.budget.tick()

    def charge_canvas(self, width: int, height: int) -> None:
        self.budget.charge(min(width * height, MOST_CHARGED_PIXELS) // PIXELS_PER_CHARGE)


class JpegFile(ChargedFile):
    """Shows each run of segments that say nothing of the size as one empty segment.

    `app1` says where those are that may hold EXIF or XMP.
    """

    def __init__(self, data: Bytes, param: str, budget: Budget, most_parsed: int = UNLIMITED) -> None:
        ChargedFile.__init__(self, data, param, budget, most_parsed)
        self.app1: list[slice] = []

    def read(self, size: int = -1) -> bytes:
        # After a marker, Pillow reads the segment's length, which counts its own two bytes.
        if size != 2 or (head := self.data[(start := self._position - 2) : start + 4])[:2] not in SKIPPED_IN_A_JPEG:
            return ChargedFile.read(self, size)
        while head[:2] in SKIPPED_IN_A_JPEG:
            self.charge_read(BYTE_CHARGE * len(head))
            end = start + 2 + max(int.from_bytes(head[2:]), 2)
            if head[:2] == APP1:
                self.app1.append(slice(start + 4, end))
            start, head = end, self.data[end : end + 4]
        self._position = start
        return b"\0\2"


class StillGif(GifImagePlugin.GifImageFile):
    """Pillow fills a canvas for a first frame that is to be cleared afterwards. Here none ever is."""

    disposal_method = property(lambda self: 0, lambda self, method: None)
