"""HTTP/2's known floods, and others like them, sent to the gRPC port. They are crowds, as in crowds.py."""

import gzip
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from hpack import Encoder
from hyperframe import frame as frames
from tokenserve.serving.grpc.v1 import tokenizer_pb2 as messages

from tests.frames import FIRST_WINDOW, SHUT_WINDOW, RawClient, data, header_block, opening, prefixed
from tests.serving.faults.costly import A
from tests.serving.faults.crowds import at_once, scaled
from tests.serving.faults.target import GRPC_REFUSALS, KEY

METADATA = {"x-api-key": KEY}
FLOODERS = 8
ALLOWED_RESETS = 5000


def _client(target, sent=b"", settings=None):
    """It gets only its share of the server when all the floods come together."""
    return RawClient(target.grpc_port, sent, settings, timeout=600)


def _streams(count):
    return range(1, 2 * count, 2)


def _headers(stream, block):
    return frames.HeadersFrame(stream, block, flags=["END_HEADERS"]).serialize()


def _flood(target, scale, sent, meanwhile):
    """Each client sends all this and reads the answers. It has been cut off if a ping then gets no answer."""

    def flood(_):
        with _client(target) as client, ThreadPoolExecutor(1) as pool:
            pool.submit(client.send, sent + last.serialize())
            client.read_until(lambda: client.others and getattr(client.others[-1], "opaque_data", b"") == b"the last")
            with suppress(OSError):
                client.socket.shutdown(socket.SHUT_RDWR)
            return "cut off" if client.is_closed else "endured"

    last = frames.PingFrame(0, b"the last")
    with ThreadPoolExecutor(1) as pool:
        outcomes = pool.submit(at_once, flood, scaled(FLOODERS, scale))
        meanwhile()
        return outcomes.result()


def http2_rapid_resets(target, scale, meanwhile):
    """Each call is work for a thread."""
    block = header_block("Encode", METADATA)
    message = prefixed(messages.EncodeRequest(text=" a" * 200, sample={"dropout": 0.5}))
    calls = (
        _headers(stream, block) + data(stream, message, True) + frames.RstStreamFrame(stream, 8).serialize()
        for stream in _streams(ALLOWED_RESETS + scaled(30_000, scale))
    )
    return _flood(target, scale, b"".join(calls), meanwhile)


def http2_endless_continuation(target, scale, meanwhile):
    start = frames.HeadersFrame(1, header_block("Count", METADATA)).serialize()
    return _flood(target, scale, start + frames.ContinuationFrame(1).serialize() * scaled(3_000_000, scale), meanwhile)


def http2_ping_floods(target, scale, meanwhile):
    return _flood(target, scale, frames.PingFrame().serialize() * scaled(2_000_000, scale), meanwhile)


def http2_settings_floods(target, scale, meanwhile):
    return _flood(target, scale, frames.SettingsFrame().serialize() * scaled(3_000_000, scale), meanwhile)


def http2_empty_frames(target, scale, meanwhile):
    return _flood(target, scale, opening(1, "Count", METADATA) + data(1, b"") * scaled(3_000_000, scale), meanwhile)


def http2_window_update_floods(target, scale, meanwhile):
    return _flood(target, scale, frames.WindowUpdateFrame(0, 1).serialize() * scaled(500_000, scale), meanwhile)


def http2_metadata_that_expands(target, scale, meanwhile):
    """HPACK lets one byte repeat a long header. Each of these calls has 28 KB of them, and never sends its message."""
    encoder, start, long = Encoder(), header_block("Count", METADATA), [("x-long", "a" * 4000)] * 7
    first, later = (start + encoder.encode(long) for _ in range(2))
    calls = [_headers(stream, first if stream == 1 else later) for stream in _streams(scaled(10_000, scale))]
    return _flood(target, scale, b"".join(calls), meanwhile)


def _outcomes_of(client, streams):
    client.catch_up()
    replies = [client.replies[stream] for stream in streams]
    assert {reply.status for reply in replies} <= {None, *GRPC_REFUSALS}
    return [reply.status or ("cut off" if reply.reset_code or client.is_closed else "unread") for reply in replies]


def _never_opening(target, sent, streams, clients, meanwhile):
    with ExitStack() as stack:
        opened = [stack.enter_context(_client(target, sent, SHUT_WINDOW)) for _ in range(clients)]
        meanwhile()
        return [outcome for client in opened for outcome in _outcomes_of(client, streams)]


def http2_windows_that_never_open_for_large_replies(target, scale, meanwhile):
    """Each reply would have 16 MB."""
    message = messages.EncodeBatchRequest(texts=[" a" * 1950] * scaled(4096, scale))
    sent, streams = prefixed(gzip.compress(message.SerializeToString()), flag=1), _streams(scaled(20, scale))
    metadata = METADATA | {"grpc-encoding": "gzip"}
    calls = b"".join(opening(stream, "EncodeBatch", metadata) + data(stream, sent, True) for stream in streams)
    return _never_opening(target, calls, streams, 2, meanwhile)


def http2_windows_that_never_open_for_streams(target, scale, meanwhile):
    one, streams = prefixed(messages.DecodeRequest(ids=[A] * 20)), _streams(scaled(500, scale))
    block, sent = header_block("DecodeStream", METADATA), one * (FIRST_WINDOW // len(one))
    calls = b"".join(_headers(stream, block) + data(stream, sent) for stream in streams)
    return _never_opening(target, calls, streams, 4, meanwhile)


def grpc_gzip_bombs(target, scale, meanwhile):
    sent, streams = prefixed(gzip.compress(bytes(60_000_000)), flag=1), _streams(scaled(40, scale))
    metadata = METADATA | {"grpc-encoding": "gzip"}
    calls = b"".join(opening(stream, "Count", metadata) + data(stream, sent, True) for stream in streams)
    with _client(target, calls) as client:
        meanwhile()
        client.read_until(lambda: all(client.replies[stream].has_ended for stream in streams))
        return _outcomes_of(client, streams)


HTTP2_FLOODS = [
    http2_rapid_resets,
    http2_endless_continuation,
    http2_ping_floods,
    http2_settings_floods,
    http2_empty_frames,
    http2_window_update_floods,
    http2_metadata_that_expands,
    http2_windows_that_never_open_for_large_replies,
    http2_windows_that_never_open_for_streams,
    grpc_gzip_bombs,
]
