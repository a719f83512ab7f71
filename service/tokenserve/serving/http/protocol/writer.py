"""Writes the replies of one connection, no faster than its client reads them."""

import asyncio
import socket
from email.utils import formatdate
from functools import lru_cache
from http import HTTPStatus
from time import time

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
        self._held = b""  # A whole reply that is waiting in the write batcher.
        self._sent_early = self._written = 0

    def start(self, request: HttpRequest, reply: HttpResponse, may_hold: bool) -> None:
        """A small reply is written whole. A large one is left in `unsent`, for `send_block`."""
        status, headers, body = reply
        size = len(body)
        own_lines = f"content-length: {size}\r\nx-request-id: {request.state.id}\r\n".encode()
        ending = b"\r\n" if request.keep_alive else b"connection: close\r\n\r\n"
        head = b"".join([_first_lines(status, int(time())), own_lines, headers, request.cors_lines, ending])
        if self._sent_early:
            head, self._sent_early = head[self._sent_early :], 0
        if request.method == b"HEAD":
            self.write(head)
        elif may_hold and size <= LARGEST_HELD_BYTES and not self._held:
            self._held = head + body
            self._batcher.hold(self.flush)
        elif size <= BLOCK_BYTES:
            self.write(head + body)
        else:
            self.write(head)
            self.unsent = memoryview(body)

    def write(self, data: bytes) -> None:
        held, self._held = self._held, b""
        self._transport.write(held + data)
        self._written += len(held) + len(data)

    def flush(self) -> None:
        if self._held and not self._transport.is_closing():
            self.write(b"")

    def send_block(self) -> None:
        assert self.unsent
        block, self.unsent = self.unsent[:BLOCK_BYTES], self.unsent[BLOCK_BYTES:] or None
        self._transport.write(block)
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
