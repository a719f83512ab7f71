"""The bytes of an image that is given in Base64. Only those that are read are decoded."""

import binascii
import string
import struct
import zlib
from typing import Any

from tokenserve.base.budget import Budget
from tokenserve.errors import LimitExceeded

# An ordinary header has about ten parts: its chunks, segments or blocks.
MAX_PARTS_IN_A_REQUEST = 250_000
PART_BYTES = 256  # What a budget is charged for a part.
CHECKSUM_STEP = 1 << 20
FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")
NOT_DIGITS = bytes(set(range(256)).difference(f"{string.ascii_letters}{string.digits}+/-_".encode()))


class DamagedImage(Exception):
    """The data is not a sound image of a format that is known."""


def require(condition: object) -> None:
    if not condition:
        raise DamagedImage


class ImageData:
    """It is read like a file. Reading past the end raises DamagedImage.

    >>> data = ImageData("aGVs\\nbG8=", "image", Budget())
    >>> data.skip(1)
    >>> data.size, data.read(3), data.left
    (5, b'ell', 1)
    """

    def __init__(self, encoded: str, param: str, budget: Budget) -> None:
        require(encoded.isascii())
        # With line breaks and padding gone, every four digits are three bytes, so any byte can be found at once.
        self._digits = b"".join(piece.encode().translate(FROM_URL_SAFE, NOT_DIGITS) for piece in budget.slices(encoded))
        require(len(self._digits) % 4 != 1)
        self._param, self._budget = param, budget
        self.size, self.position = len(self._digits) * 3 // 4, 0

    @property
    def left(self) -> int:
        return self.size - self.position

    def skip(self, size: int) -> None:
        require(0 <= size <= self.left)
        self.position += size

    def read(self, size: int) -> bytes:
        first_group, offset = divmod(self.position, 3)
        self.skip(size)
        digits = self._digits[4 * first_group : 4 * ((self.position + 2) // 3)]
        return binascii.a2b_base64(digits + b"==")[offset : offset + size]

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.read(struct.calcsize(layout)))

    def checksum(self, size: int) -> int:
        """Reads this many bytes, and gives their CRC-32."""
        checksum = 0
        for start in range(0, size, CHECKSUM_STEP):
            checksum = zlib.crc32(self.read(min(size - start, CHECKSUM_STEP)), checksum)
        return checksum

    def count_part(self) -> None:
        """Every loop over a header calls this on each turn, since a header can be made of millions of tiny parts."""
        self._budget.image_reads += 1
        if self._budget.image_reads > (limit := MAX_PARTS_IN_A_REQUEST):
            cause = f"the images' headers have over {limit:,} chunks between them"
            raise LimitExceeded(cause, remedy="send fewer images, or less metadata", param=self._param, limit=limit)
        self._budget.charge(PART_BYTES)
        self._budget.tick()
