"""Opens an image in Base64 with Pillow, for its size alone. Its metadata is left out, and the rest is charged for."""

import binascii
import string

from PIL import Image, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

from tokenserve.base.budget import Budget
from tokenserve.chat.images.charged_files import ChargedFile, JpegFile, StillGif
from tokenserve.errors import TextTooLong

FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")
NOT_DIGITS = bytes(set(range(256)).difference(f"{string.ascii_letters}{string.digits}+/-_".encode()))
# One call to decode a whole file would hold the GIL for too long.
DECODED_AT_ONCE = 1 << 18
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
    plugin, kind_of_file = format
    file = kind_of_file(Base64Bytes(digits), param, budget)
    try:
        width, height = file.opened_by(plugin).size
        if plugin is WebPImagePlugin.WebPImageFile:
            file.charge_canvas(width, height)
    except DAMAGE:
        return None
    except TextTooLong as error:
        # The class stays, since it tells the server to try again with more room.
        raise error.prefixed(f"{param} has so much metadata that, counted with it, ") from None
    return width, height


class Base64Bytes:
    """Decodes only the bytes that are read."""

    def __init__(self, digits: bytes) -> None:
        self._digits = digits

    def __len__(self) -> int:
        return len(self._digits) * 3 // 4

    def __getitem__(self, span: slice) -> bytes:
        start, end = span.start, span.stop
        if end - start > (step := DECODED_AT_ONCE):
            return b"".join([self[at : min(at + step, end)] for at in range(start, end, step)])
        first_group, offset = divmod(start, 3)
        digits = self._digits[4 * first_group : 4 * ((end + 2) // 3)]
        return binascii.a2b_base64(digits + b"==")[offset : offset + end - start]


class PngFile(ChargedFile):
    """Leaves out the optional chunks, whose names start with a small letter."""

    def read(self, size: int = -1) -> bytes:
        data = super().read(size)
        # Pillow reads a chunk's length and name together. Its contents and a checksum of four bytes follow.
        while size == 8 and data[4:5].islower():
            self.seek(self.tell() + int.from_bytes(data[:4]) + 4)
            data = super().read(size)
        return data


# By a file's first three bytes.
FORMATS = {
    b"\x89PN": (PngImagePlugin.PngImageFile, PngFile),
    b"\xff\xd8\xff": (JpegImagePlugin.JpegImageFile, JpegFile),
    b"GIF": (StillGif, ChargedFile),
    b"RIF": (WebPImagePlugin.WebPImageFile, ChargedFile),
}
