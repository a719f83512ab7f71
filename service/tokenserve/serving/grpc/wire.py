"""A look at a protocol buffer's fields that does not parse them."""

from collections.abc import Iterator

from tokenserve.base.gil import offer_gil
from tokenserve.errors import BodyTooComplex, UnreadableBody

VARINT, LENGTH_DELIMITED = 0, 2
FIXED_SIZES = {1: 8, 5: 4}
LONGEST_VARINT = 10
LONGEST_ONE_BYTE_LENGTH = 127
# Only a batch repeats its fields, and its limit on items is lower.
MAX_FIELDS = 1 << 20


def length_delimited_fields(message: bytes | bytearray) -> Iterator[tuple[int, memoryview]]:
    r"""The number and the bytes of each field that is a text or a message.

    >>> [(number, bytes(value)) for number, value in length_delimited_fields(b"\x18\x01\x12\x02hi")]
    [(2, b'hi')]
    """
    at, view = 0, memoryview(message)
    for _ in range(MAX_FIELDS):
        if at >= len(message):
            return
        offer_gil()
        tag, at = _varint(message, at)
        number, wire_type = divmod(tag, 8)
        if wire_type == LENGTH_DELIMITED:
            size, at = _varint(message, at)
            yield number, view[at : at + size]
            at += size
        elif wire_type == VARINT:
            _, at = _varint(message, at)
        else:
            at += FIXED_SIZES.get(wire_type, 0)
    raise BodyTooComplex(f"the message has over {MAX_FIELDS:,} fields", limit=MAX_FIELDS)


def length_delimited_tag(number: int) -> bytes:
    """What comes before the length of a field whose number is under 16."""
    return bytes([8 * number + LENGTH_DELIMITED])


def _varint(message: bytes | bytearray, at: int) -> tuple[int, int]:
    """A number is written seven bits to a byte, lowest first. The top bit of a byte says that another follows."""
    value = 0
    for index, byte in enumerate(message[at : at + LONGEST_VARINT]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    raise UnreadableBody("the message is not a protocol buffer")
