"""One client's connection: its requests, answered one at a time and in order, within bounds on memory and time.

It takes the place of uvicorn's own protocol. That one costs a task and a timer for each request, drops the body of a
request that offers HTTP/2, and reads pipelined requests without limit.
"""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from functools import partial
from math import inf
from time import perf_counter
from typing import Any

from tokenserve.errors import CallerLeft, Draining, Overloaded, SlowBody, TokenserveError
from tokenserve.serving.http.dispatcher import Dispatcher
from tokenserve.serving.http.error_replies import status_of
from tokenserve.serving.http.protocol.deadline import Deadline
from tokenserve.serving.http.protocol.file_descriptors import connections_to_drop
from tokenserve.serving.http.protocol.reader import RequestReader
from tokenserve.serving.http.protocol.write_batcher import WriteBatcher
from tokenserve.serving.http.protocol.writer import ResponseWriter
from tokenserve.serving.http.request import HttpRequest, HttpResponse
from tokenserve.serving.runner.admission import UNCOUNTED_BYTES
from tokenserve.serving.runner.reservation import Reservation
from tokenserve.serving.runner.turns import Turns

# Bytes are parsed this many at a time, apart from bodies. That bounds the requests that are parsed ahead of their turn.
SLICE_BYTES = 8 << 10
BYTES_PER_WAITING_REQUEST = 1 << 10
# After this long, a connection that has more to do lets the others go first.
TURN_SECONDS = 0.001
# After a read this long, uvloop would read the same socket again and again before any other.
FULL_READ_BYTES = 256_000
# At shutdown, how long a connection that was accepted may still take to send its request.
GRACE_SECONDS = 1
DISCONNECT_CHECK_SECONDS = 0.1


class State(Enum):
    """Where a connection is in its life. Its requests' own progress is in the reader, the writer and the task.

                               bytes wait to be parsed
    NEW ---------------> READING ---------------------> PAUSED
     |    first bytes     |  ^                           | |
     |                    |  +---------------------------+ |
     |                    |     all have been parsed       |
     +--------------------+--------------------------------+
                          | the client has finished sending
                          v
                     HALF_CLOSED ---------------------> CLOSING
                                 all has been answered

    Every state also leads straight to CLOSING: after a reply that ends the connection, at a timeout or an eviction,
    when the server stops, and when the client has gone.
    """

    NEW = 1
    READING = 2
    PAUSED = 3  # The transport has been told to stop reading.
    HALF_CLOSED = 4
    CLOSING = 5  # Nothing more is parsed or answered. What was written may still be on its way.


# Compiled code reads these without a lookup.
NEW, READING, PAUSED, HALF_CLOSED, CLOSING = State


class Connection:
    """An asyncio protocol. To stop, uvicorn calls `shutdown` on each of `connections`, and waits for that to empty."""

    def __init__(self, dispatcher: Dispatcher, connections: set[Any], batcher: WriteBatcher, turns: Turns) -> None:
        self._dispatcher, self._connections, self._batcher, self._turns = dispatcher, connections, batcher, turns
        self._runner = dispatcher.runner
        self._settings, self._loop = self._runner.settings, asyncio.get_running_loop()
        self._keep_alive = self._settings.keep_alive
        self._reader, self._reservation = RequestReader(), Reservation(self._evict)
        self._deadline = Deadline(self._loop, self._runner.endings, self._time_out)
        self._unread, self._read_up_to = b"", 0
        self._answering: HttpRequest | None = None  # The request whose task is running, or whose reply is being sent.
        self._status = 0
        self._task: asyncio.Task[HttpResponse] | None = None
        self._waiting_for: object = None
        self._drop_cause: TokenserveError | None = None  # Why we ended the connection, if it was not the client.
        self._awaits_turn = False  # Whether it is letting others go first.
        self._state, self.active_at = NEW, perf_counter()

    def connection_made(self, transport: Any) -> None:
        self._transport, self._writer = transport, ResponseWriter(transport, self._batcher)
        # A client of a Unix socket has no address.
        self._client = peer[0] if isinstance(peer := transport.get_extra_info("peername"), tuple) else None
        # The transport now tells us whenever it holds enough to count, and again when it holds nothing.
        transport.set_write_buffer_limits(UNCOUNTED_BYTES, 0)
        self._connections.add(self)
        self._deadline.set(self._settings.header_timeout)
        self.active_at = perf_counter()
        self._make_room_among_connections()

    def connection_lost(self, _: Exception | None) -> None:
        self._connections.discard(self)
        self._state = CLOSING
        self._deadline.close()
        self._release()
        self._reservation.evict = None

    def data_received(self, data: bytes) -> None:
        if self._state is CLOSING:
            return
        if self._state is NEW:
            self._state = READING
        if self._reservation.bytes:
            self._reservation.note_progress(len(data))
        self._unread, self._read_up_to = self._unread[self._read_up_to :] + data if self._unread else data, 0
        if len(data) >= FULL_READ_BYTES and not self._awaits_turn:
            self._yield_turn()
        self._proceed()

    def eof_received(self) -> bool:
        """A client may finish sending and still wait for its replies. TLS has no way to say that."""
        if self._state is CLOSING or not self._transport.can_write_eof():
            return False
        self._state = HALF_CLOSED
        self._loop.call_later(DISCONNECT_CHECK_SECONDS, self._check_for_disconnect)
        self._proceed()
        return True

    def pause_writing(self) -> None:
        self._writer.is_blocked = True
        self._loop.call_soon(self._proceed)

    def resume_writing(self) -> None:
        self._writer.is_blocked = False
        self._reservation.note_progress(self._writer.newly_written())
        self._loop.call_soon(self._proceed)

    def shutdown(self) -> None:
        """uvicorn calls this when it has stopped accepting connections."""
        self._dispatcher.is_stopping, reader = True, self._reader
        self._loop.call_later(self._settings.shutdown_timeout, self._drop_at_shutdown)
        if self._state is CLOSING:
            self._loop.call_later(GRACE_SECONDS, self._close_transport)
        elif self._answering or reader.arrived or self._unread:
            return
        elif self._state is NEW or reader.in_message:
            self._deadline.set(GRACE_SECONDS)
        else:
            self._close(gently=False)

    def is_new(self) -> bool:
        return self._state is NEW

    def is_idle(self) -> bool:
        """Whether closing it would lose nothing."""
        reader = self._reader
        is_receiving = self._state is not CLOSING and (reader.in_message or reader.arrived or self._unread)
        return not (is_receiving or self._answering or self._writer.held_bytes())

    def waits_for_client(self) -> bool:
        return not (self._task or self.is_idle())

    def drop(self, cause: TokenserveError) -> None:
        """Ends the connection at once. A request that is still arriving is told why."""
        if self._reader.arrived and not (self._state is CLOSING or self._answering or self._writer.is_blocked):
            self._reader.fail(cause)
            self._awaits_turn = False
            self._proceed()
        self._abort(cause)

    def _proceed(self) -> None:
        """Does all that can be done just now: sends, answers, and parses, in that order."""
        reader, writer, started = self._reader, self._writer, perf_counter()
        self.active_at = started
        self._batcher.send_if_due(started)
        while not (self._task or writer.is_blocked or self._state is CLOSING or self._awaits_turn):
            request = reader.arrived[0] if reader.arrived else None
            if writer.unsent:
                self._send_block()
            elif request is not None and (request.is_whole or not self._awaits_body(request)):
                self._answer(reader.arrived.pop(0))
            elif self._unread and not reader.is_broken:
                self._parse_slice()
                continue
            else:
                if self._state is HALF_CLOSED or reader.is_broken:
                    self._close(gently=reader.is_broken)
                break
            if not (reader.arrived or self._unread or writer.unsent or self._state is HALF_CLOSED):
                break
            if perf_counter() > started + TURN_SECONDS:
                self._yield_turn()
        if self._state is not CLOSING:
            self._update_limits()

    def _parse_slice(self) -> None:
        start, current = self._read_up_to, self._reader.current
        size = SLICE_BYTES
        if self._reader.in_message and current.has_head and current.wants_body:
            size += min(max(current.declared_bytes - len(current.body), 0), len(self._unread))
        is_all = not start and size >= len(self._unread)
        self._read_up_to += self._reader.feed(self._unread if is_all else self._unread[start : start + size])
        if self._read_up_to == len(self._unread):
            self._unread, self._read_up_to = b"", 0

    def _awaits_body(self, request: HttpRequest) -> bool:
        """Whether a request whose body is still arriving needs it, or can be answered without it."""
        is_new = not request.is_prechecked
        self._dispatcher.precheck(request)
        if is_new and self._reader.expects_continue(request):
            if not request.wants_body:
                # The client may now send its body or its next request, and we could not tell which.
                request.keep_alive = False
            elif not request.body:
                self._writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        return request.wants_body

    def _answer(self, request: HttpRequest) -> None:
        self._answering = request
        answer = self._dispatcher.answer(request)
        if isinstance(answer, tuple):
            self._reply(request, answer, may_hold=True)
        else:
            self._task = self._loop.create_task(answer)
            self._task.add_done_callback(self._task_done)

    def _task_done(self, task: "asyncio.Task[HttpResponse]") -> None:
        request, self._task = self._answering, None
        assert request
        if task.cancelled() or self._state is CLOSING:
            self._abandon(request)
            return
        self._reply(request, task.result(), may_hold=False)
        self._proceed()

    def _reply(self, request: HttpRequest, reply: HttpResponse, may_hold: bool) -> None:
        if self._dispatcher.is_stopping or self._runner.draining.is_on:
            request.keep_alive = False
        self._status = reply[0]
        self._writer.start(request, reply, may_hold)
        if not self._writer.unsent:
            self._finish(request)

    def _send_block(self) -> None:
        assert self._answering
        self._writer.send_block()
        if not self._writer.unsent:
            self._finish(self._answering)

    def _finish(self, request: HttpRequest) -> None:
        self._answering, request.body = None, b""
        self._reader.forget(request)
        request.state.client = self._client
        self._runner.finish(request.state, self._status)
        if not request.keep_alive or self._dispatcher.is_stopping:
            self._close(gently=not request.is_whole or bool(self._unread or self._reader.arrived))

    def _abandon(self, request: HttpRequest) -> None:
        self._answering = None
        self._log_unanswered(request)

    def _log_unanswered(self, request: HttpRequest) -> None:
        request.state.error, request.state.client = self._drop_cause or CallerLeft(), self._client
        self._runner.finish(request.state, status_of(request.state.error))

    def _update_limits(self) -> None:
        """Tells admission what the connection now holds, and sets the deadline for whatever it now waits for."""
        reader, writer, settings = self._reader, self._writer, self._settings
        if self._state is READING and self._unread:
            self._state = PAUSED
            self._transport.pause_reading()
        elif self._state is PAUSED and not self._unread:
            self._state = READING
            self._transport.resume_reading()
        is_sending = writer.is_blocked or writer.unsent
        if is_sending or reader.in_message or reader.arrived or self._unread or self._reservation.bytes:
            self._count_bytes()
        if self._task:
            self._wait_for(self._task, inf)
        elif is_sending:
            self._wait_for(("the client to read", self._answering), settings.body_timeout)
        elif reader.in_message and reader.current.has_head:
            self._wait_for(("a body", reader.current), settings.body_timeout)
        elif reader.in_message:
            self._wait_for(("headers", reader.current), settings.header_timeout)
        else:
            self._waiting_for = None
            self._deadline.set(GRACE_SECONDS if self._dispatcher.is_stopping else self._keep_alive)

    def _wait_for(self, what: object, seconds: float) -> None:
        """More bytes do not put a deadline off. Only moving on to something else does."""
        if what != self._waiting_for:
            self._waiting_for = what
            self._deadline.set(seconds)

    def _count_bytes(self) -> None:
        reader, admission = self._reader, self._runner.admission
        sending = self._writer.held_bytes()
        received = BYTES_PER_WAITING_REQUEST * len(reader.arrived)
        # Refusing a body again would free nothing, and counting it would have another request refused in its place.
        if not (self._awaits_turn and reader.is_discarding()):
            received += len(self._unread)
        if reader.in_message:
            received += reader.bytes_since_body + len(reader.current.body)
            received += reader.current.head_bytes if reader.current.head_bytes > SLICE_BYTES else 0
        # Only bytes that are arriving can be refused. Admission allowed a reply when that was made.
        has_new_reply = sending > self._reservation.bytes
        if has_new_reply or received <= UNCOUNTED_BYTES:
            admission.record(self._reservation, sending + received)
            return
        try:
            admission.resize(self._reservation, sending + received)
        except Overloaded as refusal:
            self._evict(refusal)

    def _evict(self, refusal: Overloaded | None = None) -> None:
        """Frees what the connection holds. A request that is still arriving is told why."""
        reader = self._reader
        refusal = refusal or self._runner.admission.refusal("bytes")
        # One long read can bring the start of a request and too much of its body, before any of it has been parsed.
        if self._unread and not (reader.in_message or reader.is_broken):
            self._parse_slice()
        if self._answering or self._writer.is_blocked or not reader.in_message or reader.is_broken:
            self._abort(refusal)
            return
        if reader.current.has_head and reader.current.wants_body:
            reader.current.refuse(refusal)
        elif not reader.current.has_head:
            reader.fail(refusal)
        self._runner.admission.record(self._reservation, 0)
        self._loop.call_soon(self._proceed)

    def _time_out(self) -> None:
        reader = self._reader
        is_sending = self._state is CLOSING or self._answering or self._writer.is_blocked
        # A request that has arrived and is not being answered lacks its body. Only then is there anyone to tell.
        if reader.arrived and not is_sending:
            reader.fail(SlowBody(f"the body took over {self._settings.body_timeout:g} seconds to arrive"))
            self._proceed()
        elif is_sending:
            self._abort(SlowBody(f"the reply took over {self._settings.body_timeout:g} seconds to be read"))
        else:
            self._close(gently=False)

    def _drop_at_shutdown(self) -> None:
        self.drop(Draining(f"the server stopped after waiting {self._settings.shutdown_timeout} seconds for this"))

    def _yield_turn(self) -> None:
        self._awaits_turn = True
        self._turns.add(self._resume)

    def _resume(self) -> None:
        self._awaits_turn = False
        self._proceed()

    def _check_for_disconnect(self) -> None:
        if self._state is CLOSING:
            return
        if self._task and self._writer.client_is_gone():
            self._abort()
        else:
            self._loop.call_later(DISCONNECT_CHECK_SECONDS, self._check_for_disconnect)

    def _close(self, gently: bool) -> None:
        """Closing on bytes that are still arriving would reset the connection, and the client could lose its reply.

        So a gentle close only says that we have finished, and throws away what comes until the client closes too.
        """
        may_send_more, self._state = self._state is not HALF_CLOSED, CLOSING
        self._writer.flush()
        self._release()
        self._runner.admission.record(self._reservation, self._writer.held_bytes())
        self._deadline.set(self._settings.body_timeout)
        if not (gently and may_send_more):
            self._close_transport()
            return
        if self._dispatcher.is_stopping:
            self._loop.call_later(GRACE_SECONDS, self._close_transport)
        if self._transport.can_write_eof():
            self._transport.write_eof()
            self._transport.resume_reading()
        else:
            self._transport.close()

    def _close_transport(self) -> None:
        """Closes as soon as all that was written has been sent, without waiting for the client to close too."""
        if self not in self._connections:
            return
        self._transport.close()
        if not self._settings.tls_cert:
            return
        # TLS waits for the client's goodbye, which an idle client never sends. An abort would lose the bytes that are
        # buffered below TLS, where we cannot see them. The end of the input stops the wait, and those are still sent.
        if self._transport.get_write_buffer_size():
            self._loop.call_later(DISCONNECT_CHECK_SECONDS, self._close_transport)
        elif (descriptor := self._descriptor()) >= 0:
            borrowed = socket.socket(fileno=descriptor)
            with suppress(OSError):
                borrowed.shutdown(socket.SHUT_RD)
            borrowed.detach()

    def _abort(self, cause: TokenserveError | None = None) -> None:
        self._state, self._drop_cause = CLOSING, cause
        self._writer.flush()  # An earlier request's reply may still be in the write batcher.
        self._release()
        self._transport.abort()

    def _release(self) -> None:
        if self._task:
            self._task.cancel()
        elif self._answering:
            self._abandon(self._answering)
        for request in self._reader.arrived:
            if request.is_prechecked:
                self._log_unanswered(request)
        self._reader.close()
        self._unread, self._writer.unsent, self._waiting_for = b"", None, None
        self._runner.admission.record(self._reservation, 0)

    def _descriptor(self) -> int:
        """It is -1 once the socket has been closed."""
        own_socket = self._transport.get_extra_info("socket")
        return int(own_socket.fileno()) if own_socket else -1

    def _make_room_among_connections(self) -> None:
        for each in connections_to_drop(self._connections, self._descriptor()):
            self._connections.discard(each)
            if each.is_idle():
                each._abort()
            else:
                each.drop(self._runner.admission.refusal("connections"))


def connection_factory(dispatcher: Dispatcher, connections: set[Any]) -> Callable[[], Any]:
    """Makes the connections of one listening socket, which take turns and write together."""
    return partial(Connection, dispatcher, connections, WriteBatcher(), Turns())
