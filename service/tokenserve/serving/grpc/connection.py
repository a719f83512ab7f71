"""One client's HTTP/2 connection. ngh2 reads and writes its frames, and this hands each stream to a `Call`."""

from collections import deque
from contextlib import suppress
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any

import ngh2
from ngh2 import (
    ConnectionClosed,
    DataReceived,
    ErrorCode,
    NGH2Error,
    PingAcknowledged,
    PingReceived,
    RequestReceived,
    Setting,
    SettingsReceived,
    StreamClosed,
    TrailersReceived,
)

from tokenserve.errors import CallerLeft, Overloaded, SlowBody, TokenserveError
from tokenserve.serving.grpc.call import Call
from tokenserve.serving.grpc.status import ProtocolViolation
from tokenserve.serving.grpc.unserved import OtherRequest, UnknownCall
from tokenserve.serving.http.protocol.deadline import Deadline
from tokenserve.serving.runner.admission import UNCOUNTED_BYTES, Headers
from tokenserve.serving.runner.logs import warn_rate_limited
from tokenserve.serving.runner.reservation import Reservation

if TYPE_CHECKING:
    from tokenserve.serving.grpc.service import Service

# Bytes are parsed this many at a time, which bounds the calls that are parsed ahead of their turn.
SLICE_BYTES = 16 << 10
BLOCK_BYTES = 256 << 10
# After this long, a connection that has more to do lets the others go first.
TURN_SECONDS = 0.001
# It does so after this many calls too, since settling them comes later and can take longer than starting them.
TURN_CALLS = 16
# After a read this long, uvloop would read the same socket again and again before any other.
FULL_READ_BYTES = 256_000
# A few connections may each hold a read that is about to be parsed. If that counted, no call on them would be alone,
# and only a call that is alone may pass admission's limit.
UNCOUNTED_CONNECTIONS = 64
MAX_METADATA_BYTES = 32 << 10
# Only the streams' windows hold a client back, so that a stream which is stalled does not stall the others.
CONNECTION_WINDOW_BYTES = (1 << 31) - 1
# In one second in which no message moves. Some clients ping after each message, to measure the link.
MOST_PINGS_AND_SETTINGS = 500
# How long a client has to learn that the connection is ending, and then to close it.
GRACE_SECONDS = 1
GOODBYE_PING = b"goodbye."

CONFIGURATION = ngh2.Configuration(
    auto_window_update=False,
    max_inbound_header_list_size=MAX_METADATA_BYTES,
    # A burst and a rate. The usual 33 a second is less than one busy client's cancelled calls.
    stream_reset_rate_limit=(5000, 200),
)


class Connection:
    """An asyncio protocol."""

    def __init__(self, service: "Service") -> None:
        self.service, self.runner = service, service.runner
        self._batcher, self._connections, self._calls_by_path = (
            service.batcher,
            service.connections,
            service.calls_by_path,
        )
        self.h2 = ngh2.Connection(ngh2.Role.SERVER, CONFIGURATION)
        self.calls: dict[int, Call] = {}  # By stream.
        self.client: str | None = None
        self.is_blocked = False  # Whether the transport has asked for no more.
        self.active_at = self._idle_since = perf_counter()
        self._unread, self._read_up_to = b"", 0
        self._work: deque[Any] = deque()  # ngh2's events, and calls that may have another message to take.
        self._unsettled: list[Call] = []
        self._sending: dict[Call, None] = {}
        self._awaits_turn = False
        self._reservation = Reservation(self._evict)
        self._is_new, self._is_paused, self._is_leaving, self._is_closed = True, False, False, False
        self._is_working = self._will_write = self._has_answered = False
        self._pings_and_settings, self._counting_since = 0, 0.0
        self._keepalive = Deadline(service.loop, self.runner.endings, self._ping_or_drop)
        self._lifetime = Deadline(service.loop, self.runner.endings, self._move_towards_close)

    def connection_made(self, transport: Any) -> None:
        self._transport, settings = transport, self.runner.settings
        self.client = peer[0].removeprefix("::ffff:") if (peer := transport.get_extra_info("peername")) else None
        transport.set_write_buffer_limits(UNCOUNTED_BYTES, 0)
        self.h2.initiate_connection(
            {
                Setting.MAX_CONCURRENT_STREAMS: self.service.most_streams,
                Setting.MAX_HEADER_LIST_SIZE: MAX_METADATA_BYTES,
                Setting.NO_RFC7540_PRIORITIES: 1,  # Without this, we could not set priorities of our own.
            }
        )
        self.h2.set_local_window_size(CONNECTION_WINDOW_BYTES)
        self._keepalive.set(settings.header_timeout)
        self._lifetime.set(settings.keep_alive)
        self.write_soon()
        own_socket = transport.get_extra_info("socket")
        self.service.admit(self, own_socket.fileno() if own_socket else -1)

    def connection_lost(self, _: Exception | None) -> None:
        self._release(None)
        self._keepalive.close()
        self._lifetime.close()
        self._connections.discard(self)
        self._reservation.evict = None

    def data_received(self, data: bytes) -> None:
        if self._is_closed:
            self.active_at = perf_counter()
            return
        if self._reservation.bytes:
            self._reservation.note_progress(len(data))
        self._unread, self._read_up_to = self._unread[self._read_up_to :] + data if self._unread else data, 0
        if len(data) >= FULL_READ_BYTES:
            self._yield_turn()
        self._proceed()

    def eof_received(self) -> bool:
        return False

    def pause_writing(self) -> None:
        self.is_blocked = True

    def resume_writing(self) -> None:
        self.is_blocked = False
        self._yield_turn()

    def resume(self, call: Call) -> None:
        """Has the call proceed, after the work that is already waiting."""
        self._work.append(call)
        if not self._is_working:
            self._yield_turn()

    def settle_soon(self, call: Call) -> None:
        self._unsettled.append(call)
        self.write_soon()

    def write_soon(self) -> None:
        """What one turn of the event loop has made is written together."""
        if not (self._will_write or self._is_working):
            self._will_write = True
            self._batcher.hold(self._write_held)

    def leave(self) -> None:
        """Asks the client to make no more calls here. Those that it has made are answered, and then we close.

        Calls may be on their way. So the first GOAWAY is only a notice, and the last follows the answer to a ping.
        """
        if self._is_leaving or self._is_closed:
            return
        self._is_leaving = True
        with suppress(NGH2Error):
            self.h2.send_shutdown_notice()
            self.h2.ping(GOODBYE_PING)
        self._lifetime.set(GRACE_SECONDS)
        self.write_soon()

    def drop(self, cause: TokenserveError) -> None:
        """Ends the connection at once. Clients report its calls as UNAVAILABLE."""
        self._release(cause)
        self._connections.discard(self)
        self._transport.abort()

    def is_new(self) -> bool:
        return self._is_new

    def is_idle(self) -> bool:
        return not (self.calls or self._unread or self._work or self.is_blocked)

    def waits_for_client(self) -> bool:
        return not (self.is_idle() or any(call.task for call in self.calls.values()))

    def _proceed(self) -> None:
        self.active_at = started = perf_counter()
        self._batcher.send_if_due(started)
        work, self._is_working = self._work, True
        while not (self._is_closed or self._awaits_turn):
            if work:
                self._handle(work.popleft())
            elif self._unread and not self.is_blocked:
                self._parse_slice()
            else:
                break
            if (work or self._unread) and (
                len(self._unsettled) > TURN_CALLS or perf_counter() > started + TURN_SECONDS
            ):
                self._yield_turn()
        self._is_working = False
        if self._is_closed:
            return
        if self._unread and not self._is_paused:
            self._is_paused = True
            self.service.paused.add(self)
            self._transport.pause_reading()
        elif self._is_paused and not self._unread:
            self._is_paused = False
            self.service.paused.discard(self)
            self._transport.resume_reading()
        if len(self._connections) > 1:
            self.write_soon()
        else:
            self._write()  # There is nobody to write together with.

    def _parse_slice(self) -> None:
        data = self._unread[self._read_up_to : self._read_up_to + SLICE_BYTES]
        self._read_up_to += len(data)
        if self._read_up_to == len(self._unread):
            self._unread, self._read_up_to = b"", 0
        try:
            self.h2.receive_data(data)
        except NGH2Error as error:
            self._drop_for(error)
            return
        if events := self.h2.events():
            self._has_answered, self._is_new = True, False
            self._work.extend(events)

    def _handle(self, event: Any) -> None:
        kind = type(event)
        if kind is DataReceived:
            self._pings_and_settings = 0
            if (call := self.calls.get(event.stream_id)) is not None:
                call.receive(event.data, event.end_stream)
            else:
                with suppress(NGH2Error):
                    self.h2.acknowledge_received_data(len(event.data), event.stream_id)
        elif kind is RequestReceived:
            self._start_call(event.stream_id, dict(event.headers), event.end_stream)
        elif kind is StreamClosed:
            self._close_call(event.stream_id)
        elif kind is PingReceived or kind is SettingsReceived:
            self._count_ping_or_settings()
        elif isinstance(event, Call):
            event.proceed()
        elif kind is TrailersReceived and event.stream_id in self.calls:
            self.calls[event.stream_id].receive(b"", True)
        elif kind is PingAcknowledged and event.opaque_data == GOODBYE_PING and self._is_leaving:
            self._refuse_more_calls()
        elif kind is ConnectionClosed:
            self._close(event.error_code)

    def _start_call(self, stream_id: int, headers: Headers, has_no_body: bool) -> None:
        new: Any = OtherRequest
        if headers.get(b":method") == b"POST" and headers.get(b"content-type", b"").startswith(b"application/grpc"):
            new = self._calls_by_path.get(headers[b":path"], UnknownCall)
        self.calls[stream_id] = call = new(self, stream_id, headers)
        call.start()
        if has_no_body:
            call.receive(b"", True)

    def _close_call(self, stream_id: int) -> None:
        if (call := self.calls.pop(stream_id, None)) is not None:
            if call.close():
                call.on_end(CallerLeft())
            self._idle_since = self.active_at

    def _count_ping_or_settings(self) -> None:
        """libnghttp2 bounds the answers that wait to be written, which does not stop a client that reads them."""
        if self.active_at > self._counting_since + 1:
            self._pings_and_settings, self._counting_since = 0, self.active_at
        self._pings_and_settings += 1
        if self._pings_and_settings > MOST_PINGS_AND_SETTINGS:
            self._drop_for(ngh2.DenialOfServiceError())

    def _write_held(self) -> None:
        self._will_write = False
        self._write()

    def _write(self) -> None:
        if self._is_closed or self._transport.is_closing():
            return
        try:
            is_all_written = not self.is_blocked and self._write_block()
        except NGH2Error as error:
            self._drop_for(error)
            return
        self._settle_calls(is_all_written)
        if (self._unread or self.is_blocked or self._reservation.bytes) and not self._is_closed:
            self._count_bytes()

    def _write_block(self) -> bool:
        """True if there is no more that could be written."""
        h2 = self.h2
        queued, block = h2.queued_body_size(), h2.data_to_send(BLOCK_BYTES)
        if block:
            self._transport.write(block)
        if queued and h2.queued_body_size() < queued:
            self._pings_and_settings = 0
            self._reservation.note_progress(len(block))
        event: Any
        for event in h2.events():
            if type(event) is StreamClosed and event.stream_id in self.calls:
                self._close_call(event.stream_id)
            else:
                self._work.append(event)
                self._yield_turn()
        if len(block) < BLOCK_BYTES:
            return True
        self._yield_turn()
        return False

    def _settle_calls(self, is_all_written: bool) -> None:
        calls, self._unsettled = self._unsettled, []
        if self._sending:
            calls, self._sending = list(self._sending | dict.fromkeys(calls)), {}
        for call in calls:
            try:
                if call.settle(is_all_written):
                    self._sending[call] = None
            except NGH2Error as error:
                call.fail(error)

    def _count_bytes(self) -> None:
        held = self._transport.get_write_buffer_size()
        if self.is_blocked or len(self.service.paused) > UNCOUNTED_CONNECTIONS:
            held += len(self._unread)
        try:
            self.runner.admission.resize(self._reservation, held)
        except Overloaded as refusal:
            self.drop(refusal)
        if self._is_closed:
            self.runner.admission.record(self._reservation, 0)

    def _evict(self) -> None:
        self.drop(self.runner.admission.refusal("bytes"))

    def _yield_turn(self) -> None:
        if not self._awaits_turn:
            self._awaits_turn = True
            self.service.turns.add(self._take_turn)

    def _take_turn(self) -> None:
        self._awaits_turn = False
        if not self._is_closed:
            self._proceed()

    def _ping_or_drop(self) -> None:
        """A client that has frozen, or has stopped in the middle of its headers, cannot answer a ping."""
        if not self._has_answered:
            self.drop(SlowBody("the client did not answer a ping"))
            return
        self._has_answered = False
        with suppress(NGH2Error):
            self.h2.ping()
        self._keepalive.set(self.runner.settings.body_timeout)
        self.write_soon()

    def _move_towards_close(self) -> None:
        now, keep_alive = perf_counter(), self.runner.settings.keep_alive
        if self._is_closed:
            if self._transport.get_write_buffer_size() or now < self.active_at + GRACE_SECONDS:
                self._lifetime.set(GRACE_SECONDS / 4)
            else:
                self._connections.discard(self)
                self._transport.close()
        elif self._is_leaving:
            self._refuse_more_calls()
        elif (left := keep_alive if self.calls else self._idle_since + keep_alive - now) > 0:
            self._lifetime.set(left)
        else:
            self.leave()

    def _refuse_more_calls(self) -> None:
        """ngh2 reports ConnectionClosed once the last of the others has ended."""
        self._lifetime.cancel()
        with suppress(NGH2Error):
            self.h2.send_goaway()
        self.write_soon()

    def _close(self, error_code: int) -> None:
        """Closing on bytes that are still arriving would reset the connection, and the client could lose a reply.

        So we wait for the client to close, or to fall silent. The timer for pings now bounds that wait.
        """
        if error_code != ErrorCode.NO_ERROR:
            warn_rate_limited("a gRPC connection has ended with an error of HTTP/2")
        self._release(None)
        self._has_answered = False
        self._keepalive.set(GRACE_SECONDS if error_code else self.runner.settings.body_timeout)
        self._lifetime.set(GRACE_SECONDS / 4)
        if not self._transport.is_closing():
            self._transport.resume_reading()
            if self._transport.can_write_eof():
                self._transport.write_eof()

    def _drop_for(self, error: NGH2Error) -> None:
        is_flood = isinstance(error, ngh2.DenialOfServiceError)
        cause = "sent too many frames, or too much metadata" if is_flood else "does not speak HTTP/2"
        warn_rate_limited(f"a connection to the gRPC port was closed, because its client {cause}")
        self.drop(ProtocolViolation(f"the client {cause}"))

    def _release(self, cause: TokenserveError | None) -> None:
        self._is_closed, self._unread, self._unsettled, self._sending = True, b"", [], {}
        self._work.clear()
        self.service.paused.discard(self)
        calls, self.calls = self.calls, {}
        self._report_ends([call for call in calls.values() if call.close()], cause or CallerLeft())
        with suppress(NGH2Error):
            self.h2.terminate_connection()  # This frees the replies that it holds.
        with suppress(NGH2Error):
            self.h2.events()  # A flood may have left thousands.
        self.runner.admission.record(self._reservation, 0)

    def _report_ends(self, calls: list[Call], cause: TokenserveError) -> None:
        """A connection may have thousands of calls, and each of them is logged."""
        for _ in range(min(len(calls), TURN_CALLS)):
            calls.pop().on_end(cause)
        if calls:
            self.runner.endings.add(partial(self._report_ends, calls, cause))
