"""One call: its messages in both directions and its status, within bounds on memory and time."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from math import inf
from time import perf_counter
from typing import TYPE_CHECKING, Any

from ngh2 import ErrorCode, NGH2Error, Priority

from tokenserve.errors import (
    BodyTooLarge,
    CallerLeft,
    Draining,
    Overloaded,
    SlowBody,
    TokenserveError,
    UnreadableBody,
)
from tokenserve.serving.grpc.framing import (
    ACCEPTED_ENCODINGS,
    Message,
    MessageReader,
    inflater_for,
    prefix_of,
    timeout_seconds,
)
from tokenserve.serving.grpc.status import Metadata, error_trailers
from tokenserve.serving.http.bodies.compression import Gunzip
from tokenserve.serving.http.protocol.deadline import Deadline
from tokenserve.serving.runner.admission import UNCOUNTED_BYTES, Headers
from tokenserve.serving.runner.reservation import Reservation

if TYPE_CHECKING:
    from tokenserve.serving.grpc.connection import Connection

REPLY_HEADERS = [(b":status", b"200"), (b"content-type", b"application/grpc")]
# A client needs these if it compresses, or has been refused.
FULL_REPLY_HEADERS = [*REPLY_HEADERS, (b"grpc-accept-encoding", ACCEPTED_ENCODINGS)]
OK_TRAILER = (b"grpc-status", b"0")
# A stream's window starts at the first of these, and widens to the second for a message that is longer.
FIRST_WINDOW_BYTES, WIDE_WINDOW_BYTES = (64 << 10) - 1, 1 << 20
# Once a stream has been sent this much, it takes no more messages until all of that has gone.
MOST_UNSENT_BYTES = 16 << 10
# The event loop inflates this much of a message itself.
INLINE_INFLATED_BYTES = 64 << 10
AFTER_SMALL_REPLIES = Priority(urgency=Priority().urgency + 1)
# At shutdown, a stream that has had no message for this long is idle, and is ended.
GRACE_SECONDS = 2
# A busy stream's timer, and its place among the waiting calls, are renewed only this often.
RENEWAL_SECONDS = 0.1


class Call:
    """A subclass answers in `on_request` or, if it takes a stream, in `on_message` and `on_last_message`.

    A call that is answered and sent within one turn of the event loop holds nothing. Any other is given its timer and
    its reservation by `settle`, which the connection calls after it has written what it can.
    """

    def __init__(self, connection: "Connection", stream_id: int, headers: Headers, limit: int, is_stream: bool) -> None:
        self.connection, self.stream_id, self.headers = connection, stream_id, headers
        self.task: asyncio.Task[Any] | None = None  # What is working on its last message.
        self.is_ended = False  # Whether its status has been decided. That may not have been sent yet.
        self._h2, self._reader, self._limit, self._is_stream = connection.h2, MessageReader(limit), limit, is_stream
        self._request: Message | None = None  # A single message waits here until the client has finished.
        self._client_has_finished = self._has_taken_all = self._has_replied = self._is_reset = self._is_closed = False
        self._has_changed = self._has_wide_window = False
        self._unacknowledged = 0  # The client gets these bytes of its window back when we are ready for more.
        self._unsent = 0  # All that it has been given to send since it last had nothing to send.
        self._queued = 0  # How much of that HTTP/2 still had, when we last looked.
        self._moved_at, self._expires_at = perf_counter(), inf
        self._reservation: Reservation | None = None
        self._deadline: Deadline | None = None
        self._header_bytes, self._renew_at = 0, 0.0

    def on_start(self) -> None:
        """Checks the headers."""

    def on_request(self, message: Message) -> None:
        raise NotImplementedError

    def on_message(self, message: Message) -> None:
        if self._request is not None:
            raise UnreadableBody("this method takes one message, and the call has more")
        self._request = message

    def on_last_message(self) -> None:
        request, self._request = self._request, None
        if request is None:
            raise UnreadableBody("the call ended before a whole message had arrived")
        self.on_request(request)

    def on_end(self, error: TokenserveError | None) -> Metadata:
        """It is called once, however the call ends. It gives any trailers of the subclass's own."""
        return []

    def as_error(self, raised: Exception) -> TokenserveError:
        runner = self.connection.runner
        return runner.note_failure(runner.begin(self.headers), raised)

    def start(self) -> None:
        try:
            self.on_start()
            self._expires_at = self._moved_at + timeout_seconds(self.headers.get(b"grpc-timeout"))
        except Exception as raised:
            self.fail(raised)
        self.note_change()

    def receive(self, data: bytes, is_last: bool) -> None:
        self._unacknowledged += len(data)
        self._client_has_finished = is_last
        if self._reservation is not None:
            self._reservation.note_progress(len(data))
        if not self.is_ended:
            self._reader.feed(data)
            self.proceed()

    def proceed(self) -> None:
        """Takes one message, if it is ready for one. It asks the connection for another turn if there may be more."""
        self.note_change()
        if not self._is_ready():
            return
        try:
            if (message := self._reader.take()) is not None:
                self._moved_at = perf_counter()
                self.on_message(message)
                if not self._is_ready():
                    return
                if self._reader.buffer:
                    self.connection.resume(self)
                    return
            if not self._client_has_finished:
                self._open_window()
            elif self._reader.buffer:
                raise UnreadableBody("the call ended before a whole message had arrived")
            else:
                self._has_taken_all = True
                self.on_last_message()
        except Exception as raised:
            self.fail(raised)

    def begin_inflating(self, message: Message) -> Gunzip | None:
        """None if the message that has just been taken is not compressed. A small one is inflated whole."""
        if not self._reader.is_compressed:
            return None
        inflater = inflater_for(message, self.headers.get(b"grpc-encoding", b"identity"))
        inflater.step(INLINE_INFLATED_BYTES)
        if len(inflater.inflated) > self._limit:
            raise BodyTooLarge(limit=self._limit)
        return inflater

    def wait_for(self, work: Coroutine[Any, Any, Any], when_done: Callable[["asyncio.Task[Any]"], None]) -> None:
        """It takes no messages meanwhile. The runner counts the one that it has been given."""
        self.task = self.connection.service.loop.create_task(work)
        self.task.add_done_callback(when_done)
        self._renew_at = 0
        if self._reservation is not None:
            self.connection.runner.admission.record(self._reservation, self._held_bytes())

    def send(self, message: bytes) -> None:
        h2, prefix = self._h2, prefix_of(message)
        if not self._has_replied:
            h2.send_response(self.stream_id, FULL_REPLY_HEADERS if b"grpc-encoding" in self.headers else REPLY_HEADERS)
            self._has_replied = True
        size = len(prefix) + len(message)
        self._unsent += size
        self._queued += size
        self._moved_at = perf_counter()
        if size <= UNCOUNTED_BYTES:
            h2.send_data(self.stream_id, prefix + message)
            return
        h2.send_data(self.stream_id, prefix)
        h2.send_data(self.stream_id, message)
        if size > MOST_UNSENT_BYTES:
            h2.set_stream_priority(self.stream_id, AFTER_SMALL_REPLIES)
        self.connection.runner.admission.record(self._own_reservation(), self._held_bytes())

    def end(self, error: TokenserveError | None) -> None:
        """Sends the status, after any messages that are still to be sent."""
        self._stop()
        trailers = self.on_end(error)
        trailers = [OK_TRAILER, *trailers] if error is None else error_trailers(error) + trailers
        if self._has_replied:
            self._h2.send_trailers(self.stream_id, trailers)
        else:
            self._h2.send_response(self.stream_id, FULL_REPLY_HEADERS + trailers, end_stream=True)

    def fail(self, raised: Exception) -> None:
        # HTTP/2 refuses to send on a stream that has been closed, which we may not have come to in its events yet.
        if isinstance(raised, NGH2Error):
            self._reset(CallerLeft())
        elif not self.is_ended:
            with suppress(NGH2Error):
                self.end(self.as_error(raised))
        self.note_change()

    def abort(self, error: TokenserveError) -> None:
        """Ends it without waiting for the client to read. A status cannot overtake the messages, but a reset can."""
        if self.is_ended or self._h2.queued_body_size(self.stream_id):
            self._reset(error)
        else:
            self.fail(error)

    def close(self) -> bool:
        """Its stream is gone. True if it had not ended, in which case the caller must call `on_end`."""
        is_cut_short, self._is_closed = not self.is_ended, True
        if is_cut_short:
            self._stop()
        if self._unacknowledged:
            try:  # noqa: SIM105 (Every call passes through here.)
                self._h2.acknowledge_received_data(self._unacknowledged, self.stream_id)
            except NGH2Error:
                pass
        if self._reservation is not None:
            self.connection.runner.admission.record(self._reservation, 0)
            self._reservation.evict = None
        if self._deadline is not None:
            self._deadline.close()
            self.connection.service.stop_waiting(self)
        self._reservation = self._deadline = None  # They refer back to the call.
        return is_cut_short

    def note_change(self) -> None:
        if not self._has_changed:
            self._has_changed = True
            self.connection.settle_soon(self)

    def renew_deadline(self) -> None:
        self._renew_at = 0
        self.note_change()

    def settle(self, is_all_written: bool) -> bool:
        """Counts what it holds, and sets the time for what it waits for. True if it still has something to send."""
        if self._is_closed or self._is_reset:
            return False
        has_changed, self._has_changed = self._has_changed, False
        if self._unsent and self._note_what_has_gone():
            has_changed = True
        if self.is_ended and is_all_written and not self._client_has_finished and self._has_sent_status():
            self._is_reset = True
            self._h2.reset_stream(self.stream_id, ErrorCode.NO_ERROR)
            self.connection.write_soon()
        if has_changed:
            if self._moved_at >= self._renew_at:
                self._set_deadline()
            self._count_bytes()
        return self.is_ended or self._unsent > 0

    def patience(self) -> float:
        """How long the client may take over its next message, or over reading ours."""
        settings = self.connection.runner.settings
        if self.is_ended or not self._is_stream:
            return settings.body_timeout
        return GRACE_SECONDS if self.connection.service.is_stopping and not self._unsent else settings.keep_alive

    def _is_ready(self) -> bool:
        return not (self.is_ended or self._has_taken_all or self.task is not None or self._unsent > MOST_UNSENT_BYTES)

    def _open_window(self) -> None:
        acknowledged, self._unacknowledged = self._unacknowledged, 0
        self._h2.acknowledge_received_data(acknowledged, self.stream_id)
        if self._reader.awaited_bytes > FIRST_WINDOW_BYTES and not self._has_wide_window:
            self._has_wide_window = True
            self._h2.set_local_window_size(WIDE_WINDOW_BYTES, stream_id=self.stream_id)

    def _stop(self) -> None:
        self.is_ended, self._reader.buffer, self._request = True, b"", None
        self._moved_at, self._renew_at = perf_counter(), 0
        if self.task is not None:
            self.task.cancel()
            self.task = None

    def _reset(self, error: TokenserveError) -> None:
        if not self.is_ended:
            self._stop()
            self.on_end(error)
        self._is_reset = True
        # Clients report the first as UNAVAILABLE, and may try again. No method changes anything, so that is safe.
        code = ErrorCode.REFUSED_STREAM if isinstance(error, Overloaded) else ErrorCode.CANCEL
        with suppress(NGH2Error):
            self._h2.reset_stream(self.stream_id, code)
        self.connection.write_soon()

    def _note_what_has_gone(self) -> bool:
        """True once all has. A message's memory is freed only when the last of it has gone."""
        queued = self._h2.queued_body_size(self.stream_id)
        if self._reservation is not None:
            self._reservation.note_progress(self._queued - queued)
        self._queued = queued
        if queued:
            return False
        if self._unsent > MOST_UNSENT_BYTES:
            self._moved_at = perf_counter()
            self.connection.resume(self)
        self._unsent = 0
        return True

    def _has_sent_status(self) -> bool:
        """libnghttp2 holds trailers back while a window is shut, even if no message is ahead of them."""
        if not self._has_replied:
            return True
        h2 = self._h2
        return not self._unsent and h2.remote_window_size > 0 and h2.stream_remote_window_size(self.stream_id) > 0

    def _held_bytes(self) -> int:
        request = 0 if self._request is None else len(self._request)
        return self._header_bytes + len(self._reader.buffer) + request + self._unsent

    def _own_reservation(self) -> Reservation:
        if self._reservation is None:
            self._reservation = Reservation(self._evict)
        return self._reservation

    def _count_bytes(self) -> None:
        held, admission = self._held_bytes(), self.connection.runner.admission
        if self._is_closed or (held <= UNCOUNTED_BYTES and self._reservation is None):
            return
        reservation = self._own_reservation()
        try:
            # Only bytes that are arriving can be refused. Admission allowed a reply when that was made.
            if self.is_ended:
                admission.record(reservation, held)
            else:
                admission.resize(reservation, held)
        except Overloaded as refusal:
            self._evict(refusal)
        if self._is_closed:  # Making room has closed its connection.
            admission.record(reservation, 0)

    def _evict(self, refusal: Overloaded | None = None) -> None:
        if self._is_closed:
            return
        admission = self.connection.runner.admission
        refusal = refusal or admission.refusal("bytes")
        if self._unsent and self.connection.is_blocked:
            # Its reply would be freed only when the reset had been written.
            self.connection.drop(refusal)
            return
        self.abort(refusal)
        self._header_bytes = self._unsent = 0
        admission.record(self._own_reservation(), 0)

    def _set_deadline(self) -> None:
        service = self.connection.service
        if self._deadline is None:
            self._deadline = Deadline(service.loop, service.runner.endings, self._time_out)
            self._header_bytes = sum(map(len, self.headers)) + sum(map(len, self.headers.values()))
        self._deadline.set(min(self._expires_at, self._patient_until()) - perf_counter())
        is_steady = self._is_stream and self.task is None and not (self.is_ended or service.is_stopping)
        self._renew_at = self._moved_at + RENEWAL_SECONDS if is_steady else 0
        if self.task is None:
            service.note_waiting(self)
        else:
            service.stop_waiting(self)

    def _patient_until(self) -> float:
        return self._moved_at + self.patience() if self.task is None else inf

    def _time_out(self) -> None:
        if perf_counter() < min(self._expires_at, self._patient_until()):  # It has moved since its time was set.
            self.renew_deadline()
        elif self._expires_at <= self._patient_until():
            self._expires_at = inf
            self.abort(CallerLeft())
        elif self._unsent or self.is_ended:
            self.abort(SlowBody(f"the reply was not read for {self.patience():g} seconds"))
        elif self._is_stream and self.connection.service.is_stopping:
            self.abort(Draining("the server is stopping", remedy="open the stream again"))
        else:
            self.abort(SlowBody(f"no message arrived for {self.patience():g} seconds"))
