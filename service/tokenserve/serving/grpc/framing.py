"""gRPC's messages within a stream's bytes, and the headers that say how to read them.

[ compressed: 0 or 1 ][ length: 4 bytes, big-endian ][ message ] ...
"""

from math import inf

from tokenserve.errors import BodyTooLarge, excerpt
from tokenserve.serving.grpc.status import ProtocolViolation, UnknownCompression
from tokenserve.serving.http.bodies.compression import Gunzip

Message = bytes | bytearray

PREFIX_BYTES = 5
ACCEPTED_ENCODINGS = b"identity, deflate, gzip"
SECONDS_BY_UNIT = {b"H": 3600, b"M": 60, b"S": 1, b"m": 1e-3, b"u": 1e-6, b"n": 1e-9}
MOST_TIMEOUT_DIGITS = 8


class MessageReader:
    r"""HTTP/2's frames may cut the messages anywhere.

    >>> reader = MessageReader(limit=100)
    >>> reader.feed(b"\0\0\0\0\2hi\0\0\0\0\3y")
    >>> reader.take(), reader.take(), reader.awaited_bytes
    (b'hi', None, 3)
    """

    def __init__(self, limit: int) -> None:
        self.buffer: Message = b""
        self.is_compressed = False  # Whether the message that was last taken is.
        self.awaited_bytes = 0  # The size of the message that has begun to arrive.
        self._limit = limit

    def feed(self, data: bytes) -> None:
        if not self.buffer:
            self.buffer = data
        elif data:
            self.buffer = self._growable()
            self.buffer += data

    def take(self) -> Message | None:
        """The next message, if all of it has arrived. One that is too large is refused as soon as its length has."""
        if len(self.buffer) < PREFIX_BYTES:
            return None
        prefix, size = bytes(self.buffer[:PREFIX_BYTES]), 0
        flag = prefix[0]
        for at in range(1, PREFIX_BYTES):
            size = size << 8 | prefix[at]
        if flag > 1:
            raise ProtocolViolation(f"a message's compressed flag is {flag}, and should be 0 or 1")
        if size > self._limit:
            raise BodyTooLarge(limit=self._limit)
        end = PREFIX_BYTES + size
        if len(self.buffer) < end:
            self.awaited_bytes = size
            return None
        self.is_compressed, self.awaited_bytes = flag == 1, 0
        if len(self.buffer) > end:
            self.buffer = buffer = self._growable()
            first = bytes(buffer[PREFIX_BYTES:end])
            del buffer[:end]
            return first
        message, self.buffer = self.buffer, b""
        if isinstance(message, bytes):
            return message[PREFIX_BYTES:]
        del message[:PREFIX_BYTES]  # This copies nothing.
        return message

    def _growable(self) -> bytearray:
        return bytearray(self.buffer) if isinstance(self.buffer, bytes) else self.buffer


def prefix_of(message: bytes) -> bytes:
    """Of one that is not compressed, so its first byte is 0."""
    return len(message).to_bytes(PREFIX_BYTES)


def inflater_for(message: Message, encoding: bytes) -> Gunzip:
    """For a message whose flag says that it is compressed. `encoding` is the call's grpc-encoding."""
    if encoding in (b"gzip", b"deflate"):
        return Gunzip(message, encoding.decode())
    if encoding == b"identity":
        raise ProtocolViolation("a message's compressed flag is set, but grpc-encoding names no compression")
    cause = f"grpc-encoding {excerpt(encoding.decode('latin-1'))} is not supported"
    raise UnknownCompression(cause, remedy="use gzip or deflate")


def timeout_seconds(header: bytes | None) -> float:
    """
    >>> timeout_seconds(b"250m"), timeout_seconds(None)
    (0.25, inf)
    """
    if header is None:
        return inf
    digits, unit = header[:-1], SECONDS_BY_UNIT.get(header[-1:])
    if unit is None or len(digits) > MOST_TIMEOUT_DIGITS or not digits.isdigit():
        raise ProtocolViolation(f"grpc-timeout {excerpt(header.decode('latin-1'))} is not a time such as 250m")
    return int(digits) * unit
