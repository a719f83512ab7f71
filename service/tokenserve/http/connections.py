"""The bounds on a connection that uvicorn does not have."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEADER_BYTES = 256 << 10
# At shutdown, how long a connection that was accepted may still take to send its request.
LAST_CALL_SECONDS = 1


class BoundedProtocol(HttpToolsProtocol):
    """While no request is being served, a timer runs that more bytes do not reset."""

    def __init__(self, *, header_timeout: float, **options: Any) -> None:
        super().__init__(**options)
        self._header_timeout = header_timeout
        self._timer: asyncio.TimerHandle | None = None
        self._in_headers = self._in_message = False
        self._header_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._close_after(self._header_timeout)

    def connection_lost(self, exc: Exception | None) -> None:
        self._close_after(None)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._in_headers:
            self._header_bytes += len(data)
            if self._header_bytes > MAX_HEADER_BYTES:
                self.send_400_response("The request's headers are too long.")
        # This also covers the rest of a body whose request was refused, which is read and thrown away.
        if self._timer is None and (self.cycle is None or self.cycle.response_complete):
            self._close_after(self._header_timeout if self._in_message else self.timeout_keep_alive)

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._in_headers = self._in_message = True
        self._header_bytes = 0
        self._close_after(None)

    def on_headers_complete(self) -> None:
        self._in_headers = False
        self._close_after(None)
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._in_message = False
        self._close_after(None)
        super().on_message_complete()

    def shutdown(self) -> None:
        if self.cycle is None or self._in_headers:
            self.deadline = 0
            self._close_after(LAST_CALL_SECONDS)
        else:
            super().shutdown()

    def _close_after(self, seconds: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None if seconds is None else self.loop.call_later(seconds, self.transport.abort)
