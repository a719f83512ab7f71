"""HTTP/2 and gRPC by hand, for what no well-behaved client library would send. hyperframe and hpack do the bytes."""

import socket
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote

import grpc
from hpack import Decoder, Encoder, NeverIndexedHeaderTuple
from hyperframe import frame as frames

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
FRAME_HEAD_BYTES, LARGEST_FRAME, FIRST_WINDOW = 9, 16_384, 65_535
SHUT_WINDOW = {frames.SettingsFrame.INITIAL_WINDOW_SIZE: 0}
STATUS_NAMES = {str(status.value[0]): status.name for status in grpc.StatusCode}


def greeting(settings=None):
    return PREFACE + frames.SettingsFrame(settings=settings).serialize()


def header_block(method, metadata=None):
    """It refers to no earlier block, so it can be sent any number of times. `method` is one of ours, or a path."""
    path = method if method.startswith("/") else f"/tokenserve.v1.Tokenizer/{method}"
    usual = {":method": "POST", ":scheme": "http", ":path": path, ":authority": "x", "content-type": "application/grpc"}
    return Encoder().encode([NeverIndexedHeaderTuple(*each) for each in (usual | (metadata or {})).items()], False)


def opening(stream, method, metadata=None):
    return frames.HeadersFrame(stream, header_block(method, metadata), flags=["END_HEADERS"]).serialize()


def prefixed(message, flag=0):
    message = message if isinstance(message, bytes) else message.SerializeToString()
    return bytes([flag]) + len(message).to_bytes(4, "big") + message


def data(stream, payload, is_last=False, size=LARGEST_FRAME, padding=0):
    parts = [payload[start : start + size] for start in range(0, len(payload), size)] or [b""]
    made = [frames.DataFrame(stream, part, pad_length=padding, flags=["PADDED"] * bool(padding)) for part in parts]
    if is_last:
        made[-1].flags.add("END_STREAM")
    return b"".join(frame.serialize() for frame in made)


def unary(stream, method, message, metadata=None):
    return opening(stream, method, metadata) + data(stream, prefixed(message), is_last=True)


def cancel(stream):
    return frames.RstStreamFrame(stream, error_code=8).serialize()


def widen(stream, by):
    return frames.WindowUpdateFrame(stream, by).serialize()


@dataclass
class Reply:
    metadata: dict = field(default_factory=dict)
    body: bytearray = field(default_factory=bytearray)
    has_ended: bool = False
    reset_code: int | None = None

    @property
    def status(self):
        return STATUS_NAMES.get(self.metadata.get("grpc-status"))

    @property
    def details(self):
        return unquote(self.metadata["grpc-message"])

    def messages(self, kind):
        found, at = [], 0
        while at < len(self.body):
            start, at = at + 5, at + 5 + int.from_bytes(self.body[at + 1 : at + 5], "big")
            found.append(kind.FromString(bytes(self.body[start:at])))
        return found


class RawClient:
    """It reads only when it is asked to, answers no ping, and widens no window."""

    def __init__(self, port, sent=b"", settings=None, timeout=60):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.replies, self.granted, self.others, self.is_closed = defaultdict(Reply), defaultdict(int), [], False
        self._file, self._decoder = self.socket.makefile("rb"), Decoder()
        self.send(greeting(settings) + sent)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._file.close()
        self.socket.close()

    def send(self, sent):
        """False if the server has closed the connection."""
        with suppress(ConnectionError):
            self.socket.sendall(sent)
            return True
        return False

    def reply(self, stream):
        reply = self.replies[stream]
        self.read_until(lambda: reply.has_ended or reply.reset_code is not None)
        return reply

    def catch_up(self):
        """Reads what the server has to say of all that has been sent. A ping's answer can overtake other frames."""
        for _ in range(2):
            self.others = [frame for frame in self.others if "ACK" not in frame.flags]
            self.send(frames.PingFrame().serialize())
            self.read_until(lambda: any("ACK" in frame.flags for frame in self.of_kind(frames.PingFrame)))

    def of_kind(self, kind):
        return [frame for frame in self.others if isinstance(frame, kind)]

    def read_until(self, condition=lambda: False):
        """Or until the server closes the connection."""
        while not (self.is_closed or condition()):
            try:
                self._note(self._next_frame())
            except (ConnectionError, EOFError):
                self.is_closed = True

    def _read(self, size):
        if len(read := self._file.read(size)) < size:
            raise EOFError
        return memoryview(read)

    def _next_frame(self):
        frame, size = frames.Frame.parse_frame_header(self._read(FRAME_HEAD_BYTES))
        frame.parse_body(self._read(size))
        return frame

    def _note(self, frame):
        if isinstance(frame, frames.HeadersFrame):
            self.replies[frame.stream_id].metadata |= self._decoder.decode(frame.data)
            self.replies[frame.stream_id].has_ended = "END_STREAM" in frame.flags
        elif isinstance(frame, frames.DataFrame):
            self.replies[frame.stream_id].body += frame.data
        elif isinstance(frame, frames.RstStreamFrame):
            self.replies[frame.stream_id].reset_code = frame.error_code
        elif isinstance(frame, frames.WindowUpdateFrame):
            self.granted[frame.stream_id] += frame.window_increment
        else:
            self.others.append(frame)
