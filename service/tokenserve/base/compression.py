"""Undoes gzip and zstd, which are told by a stream's first bytes and not by its name."""

import gzip
import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from tokenserve.base.extras import from_extra

GZIP_MAGIC = b"\x1f\x8b"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# pzstd starts with a skippable frame.
COMPRESSED = re.compile(rb"\x1f\x8b|\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")
LONGEST_FRAME_HEADER = 18
# pyarrow has no way to raise the zstd library's default limit on a window.
PYARROW_WINDOW_LOG, LONGEST_WINDOW_LOG = 27, 31
ZSTD_MODULE = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"


@contextmanager
def decompressed(raw: IO[bytes]) -> Iterator[Any]:
    """A stream to `read` from. If it is damaged or cut short, that raises OSError, EOFError or zlib.error."""
    start = raw.peek(LONGEST_FRAME_HEADER) if isinstance(raw, io.BufferedReader) else b""
    if not COMPRESSED.match(start):
        yield raw
    elif start.startswith(GZIP_MAGIC):
        with gzip.GzipFile(fileobj=raw) as stream:
            yield stream
    elif _window_size(start) <= 1 << PYARROW_WINDOW_LOG:
        with from_extra("pyarrow", extra="data", feature="zstd").CompressedInputStream(raw, "zstd") as stream:
            yield stream
    else:
        zstd = from_extra(ZSTD_MODULE, extra="data", feature="zstd with a long window")
        try:
            with zstd.ZstdFile(raw, options={zstd.DecompressionParameter.window_log_max: LONGEST_WINDOW_LOG}) as stream:
                yield stream
        except zstd.ZstdError as error:
            raise OSError(str(error)) from None


def _window_size(start: bytes) -> int:
    """How far back the first frame may refer, by section 3.1.1.1 of RFC 8878."""
    if not start.startswith(ZSTD_MAGIC) or len(start) < LONGEST_FRAME_HEADER:
        return 0
    descriptor = start[4]
    if not descriptor & 0x20:
        return (8 + (start[5] & 7)) << (7 + (start[5] >> 3))
    # The frame is a single segment, whose window is its whole content.
    size_at = 5 + (0, 1, 2, 4)[descriptor & 3]
    return int.from_bytes(start[size_at : size_at + (1 << (descriptor >> 6))], "little")
