"""Opens an image in Base64 with Pillow, for its size alone.

Pillow decodes no pixels until it is asked to, but it does inflate a PNG's profiles and texts, and parse a JPEG's EXIF.
A few kilobytes of those can cost hundreds of megabytes, so the files here leave them out, and charge for what is left.
"""

import binascii
import string
from typing import IO, cast

from PIL import GifImagePlugin, Image, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

from tokenserve.base.budget import Budget
from tokenserve.errors import LimitExceeded, TextTooLong

# An ordinary header takes a few dozen reads, but one can be made of millions of tiny parts.
MAX_READS_IN_A_REQUEST = 1_000_000
# What a budget is charged for a read, and for each byte that Pillow goes through in Python.
READ_CHARGE, BYTE_CHARGE = 64, 32
# libwebp sets aside a canvas. A large one costs no more, since its pages are never touched.
PIXELS_PER_CHARGE, MOST_CHARGED_PIXELS = 64, 8 << 20

FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")
NOT_DIGITS = bytes(set(range(256)).difference(f"{string.ascii_letters}{string.digits}+/-_".encode()))
JPEG_METADATA = {bytes([marker]) for marker in (*range(0xE0, 0xF0), 0xFE)}  # APP0 to APP15, and COM.
# What Pillow raises for a file that it cannot read.
DAMAGE = (SyntaxError, OSError, ValueError, Image.DecompressionBombError)


def read_size(encoded: str, param: str, budget: Budget) -> tuple[int, int] | None:
    """The width and the height, or None if this is not a sound PNG, JPEG, GIF or WebP image."""
    if not encoded.isascii():
        return None
    # With line breaks and padding gone, every four digits are three bytes, so any byte can be found at once.
    digits = b"".join(piece.encode().translate(FROM_URL_SAFE, NOT_DIGITS) for piece in budget.slices(encoded))
    if len(digits) % 4 == 1 or not (format := FORMATS.get(binascii.a2b_base64(digits[:4] + b"=="))):
        return None
    plugin, file = format
    try:
        width, height = plugin(cast(IO[bytes], file(digits, param, budget))).size
        if file is WebpFile:
            budget.charge(min(width * height, MOST_CHARGED_PIXELS) // PIXELS_PER_CHARGE)
    except DAMAGE:
        return None
    except TextTooLong as error:
        # The class stays, since it tells the server to try again with more room.
        raise error.prefixed(f"{param} has so much metadata that, counted with it, ") from None
    return width, height


class Base64File:
    """Decodes only the bytes that are read."""

    byte_charge = BYTE_CHARGE

    def __init__(self, digits: bytes, param: str, budget: Budget) -> None:
        self._digits, self._param, self._budget = digits, param, budget
        self._size, self._position = len(digits) * 3 // 4, 0

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        self._position = min(position, self._size)

    def read(self, size: int = -1) -> bytes:
        start = self._position
        self.seek(self._size if size < 0 else start + size)
        self._budget.image_reads += 1
        if self._budget.image_reads > (limit := MAX_READS_IN_A_REQUEST):
            cause = f"the images' headers take over {limit:,} reads between them"
            raise LimitExceeded(cause, remedy="send fewer images, or less metadata", param=self._param, limit=limit)
        self._budget.charge(READ_CHARGE + self.byte_charge * (self._position - start))
        self._budget.tick()
        return self._between(start, self._position)

    def _between(self, start: int, end: int) -> bytes:
        first_group, offset = divmod(start, 3)
        digits = self._digits[4 * first_group : 4 * ((end + 2) // 3)]
        return binascii.a2b_base64(digits + b"==")[offset : offset + end - start]


class PngFile(Base64File):
    """Leaves out the optional chunks, whose names start with a small letter."""

    def read(self, size: int = -1) -> bytes:
        data = super().read(size)
        # Pillow reads a chunk's length and name together. Its contents and a checksum of four bytes follow.
        while size == 8 and data[4:5].islower():
            self.seek(self._position + int.from_bytes(data[:4]) + 4)
            data = super().read(size)
        return data


class JpegFile(Base64File):
    """Empties the segments of metadata."""

    def read(self, size: int = -1) -> bytes:
        start, data = self._position, super().read(size)
        # After a marker, Pillow reads the segment's length, which counts its own two bytes.
        if size == 2 and self._between(start - 1, start) in JPEG_METADATA:
            self.seek(start + max(int.from_bytes(data), 2))
            return b"\0\2"
        return data


class WebpFile(Base64File):
    byte_charge = 1  # Pillow hands the whole file to libwebp.

    def _between(self, start: int, end: int) -> bytes:
        # One call for a whole file would hold the GIL for too long.
        decode, step = super()._between, 1 << 18
        return b"".join([decode(at, min(at + step, end)) for at in range(start, end, step)])


class StillGif(GifImagePlugin.GifImageFile):
    """Pillow fills a canvas for a first frame that is to be cleared afterwards. Here none ever is."""

    disposal_method = property(lambda self: 0, lambda self, method: None)


# By a file's first three bytes.
FORMATS = {
    b"\x89PN": (PngImagePlugin.PngImageFile, PngFile),
    b"\xff\xd8\xff": (JpegImagePlugin.JpegImageFile, JpegFile),
    b"GIF": (StillGif, Base64File),
    b"RIF": (WebPImagePlugin.WebPImageFile, WebpFile),
}
