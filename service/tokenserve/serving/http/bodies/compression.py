"""Bodies that are compressed."""

import zlib

from tokenserve.base.compression import GZIP_MAGIC
from tokenserve.errors import UnreadableBody, excerpt
from tokenserve.serving.operations.parsing import Body

# Each coding, as zlib knows it.
WINDOW_BITS = {"gzip": 16 + zlib.MAX_WBITS, "deflate": zlib.MAX_WBITS}
GZIP_INPUT_BYTES = 64 << 10
MAX_GZIP_MEMBERS = 1024


class Gunzip:
    """Inflates a bounded step at a time, so that the caller can stop a bomb."""

    def __init__(self, data: Body, coding: str = "gzip") -> None:
        self.inflated = bytearray()
        self.done = False
        self._input = memoryview(data)
        self._coding, self._stream = coding, zlib.decompressobj(WINDOW_BITS[coding])
        self._members = 1

    def step(self, size: int) -> None:
        """Goes on until about this many more bytes have been read or made."""
        while size > 0 and not self.done:
            # zlib copies all the input that it does not use, so it is given little at a time.
            given = self._input[:GZIP_INPUT_BYTES]
            try:
                block = self._stream.decompress(given, size)
            except zlib.error:
                raise UnreadableBody(f"the body is not valid {self._coding}") from None
            used = len(given) - len(self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail)
            self.inflated += block
            self._input, size = self._input[used:], size - used - len(block)
            if self._stream.eof and not self._input:
                self.done = True
            elif self._stream.eof and self._members < MAX_GZIP_MEMBERS:
                self._stream, self._members = zlib.decompressobj(WINDOW_BITS[self._coding]), self._members + 1
            elif self._stream.eof or not (block or used):
                raise UnreadableBody(f"the {self._coding} body is cut short, or is in too many parts")


def is_gzip(body: Body, content_encoding: bytes) -> bool:
    if content_encoding.lower() not in (b"", b"identity", b"gzip", b"x-gzip"):
        raise UnreadableBody(
            f"Content-Encoding {excerpt(content_encoding.decode('latin-1'))} is not supported", remedy="use gzip"
        )
    return b"gzip" in content_encoding.lower() or body.startswith(GZIP_MAGIC)
