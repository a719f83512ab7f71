"""Writes the replies of one connection, no faster than its client reads them."""

import asyncio
import socket
from email.utils import formatdate
from functools import lru_cache
from http import HTTPStatus

from tokenserve.serving.http.protocol.heads import current_second, reply_bytes
from tokenserve.serving.http.protocol.write_batcher import LARGEST_HELD_BYTES, WriteBatcher
from tokenserve.serving.http.request import HttpRequest, HttpResponse

BLOCK_BYTES = 256 << 10
VERSION = b"HTTP/1.1 "


@lru_cache(maxsize=16)
def _first_lines(status: int, second: int) -> bytes:
    date = formatdate(second, usegmt=True)
    return VERSION + f"{status} {HTTPStatus(status).phrase}\r\ndate: {date}\r\n".encode()


class ResponseWriter:
    def __init__(self, transport: asyncio.Transport, batcher: WriteBatcher) -> None:
        self.is_blocked = False  # Whether the transport has asked for no more.
        self.unsent: memoryview | None = None  # What is left of a large reply.
        self._transport, self._batcher = transport, batcher
        self._write, self._is_closing = transport.write, transport.is_closing
        self._held = b""  # A whole reply that is waiting in the write batcher.
        self._sent_early = self._written = 0
        self._first_lines, self._status, self._second = b"", 0, 0  # The last reply's.

    def start(self, request: HttpRequest, reply: HttpResponse, may_hold: bool) -> None:
        """A small reply is written whole. A large one is left in `unsent`, for `send_block`."""
        status, headers, body = reply
        size, second = len(body), current_second()
        if status != self._status or second != self._second:
            self._first_lines, self._status, self._second = _first_lines(status, second), status, second
        first_lines = self._first_lines
        if self._sent_early:
            first_lines, self._sent_early = first_lines[self._sent_early :], 0
        lines = headers + request.cors_lines if request.cors_lines else headers
        ending = b"\r\n" if request.keep_alive else b"connection: close\r\n\r\n"
        has_body = request.method != b"HEAD"
        is_whole = has_body and size <= BLOCK_BYTES
        data = reply_bytes(first_lines, size, request.state.id, lines, ending, body if is_whole else b"")
        if has_body and may_hold and size <= LARGEST_HELD_BYTES and not self._held:
            self._held = data
            self._batcher.hold(self.flush)
            return
        self.write(data)
        if has_body and not is_whole:
            self.unsent = memoryview(body)

    def write(self, data: bytes) -> None:
        if self._held:
            data, self._held = self._held + data, b""
        self._write(data)
        self._written += len(data)

    def flush(self) -> None:
        if self._held and not self._is_closing():
            held, self._held = self._held, b""
            self.write(held)

    def send_block(self) -> None:
        assert self.unsent
        block, self.unsent = self.unsent[:BLOCK_BYTES], self.unsent[BLOCK_BYTES:] or None
        self._write(block)
        self._written += len(block)

    def newly_written(self) -> int:
        """The bytes that the transport has been given since this was last asked."""
        written, self._written = self._written, 0
        return written

    def held_bytes(self) -> int:
        """A reply's memory is freed only when the last of it has gone."""
        return len(self.unsent.obj) if self.unsent else self._transport.get_write_buffer_size()  # type: ignore[arg-type]

    def client_is_gone(self) -> bool:
        """Tells a client that has left from one that has only finished sending, which look alike until we write.

        Every reply starts with the same bytes, so those are sent early. A client that has left answers with a reset,
        which a later call sees.
        """
        if not self._sent_early:
            self.write(VERSION)
            self._sent_early = len(VERSION)
        return bool(self._transport.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))
