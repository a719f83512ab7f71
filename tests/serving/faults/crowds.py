"""Clients that misbehave: they send too much, read nothing, leave, or sit idle.

Each function is one round of such traffic, at a scale where 1 has been seen to do harm, and gives the outcomes. Those
that hold connections open call `meanwhile` while they do.
"""

import asyncio
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial

import grpc
from tokenserve.serving.grpc.v1 import tokenizer_pb2 as messages

from tests.serving.faults.costly import A
from tests.serving.faults.target import HEADERS, KEY, grpc_outcome, outcome_of
from tests.wire import answer_to, chunk, connection, head, post, read_answer

METADATA = (("x-api-key", KEY),)
SERVICE = "/tokenserve.v1.Tokenizer"


def at_once(work, times):
    with ThreadPoolExecutor(times) as pool:
        return list(pool.map(work, range(times)))


def scaled(count, scale):
    return max(round(count * scale), 2)


def twins_of_which_one_is_over_its_limit(target, scale, meanwhile):
    def encode(pieces):
        answer = answer_to(target, post("/v1/encode", {"text": text, "pieces": bool(pieces)}, *HEADERS))
        outcome = outcome_of(answer, lambda reply: reply["ids"][-many:] == [A] * many)
        assert outcome in ("overloaded", "too_many_tokens" if pieces else "right")
        return outcome

    many = 2_000_000
    text = secrets.token_hex(4) + " a" * many
    return at_once(encode, 2)


def _never_reading(target, sent, clients, meanwhile):
    with ExitStack() as stack:
        for _ in range(clients):
            stack.enter_context(connection(target, sent))
        meanwhile()
    return ["unread"] * clients


def unread_batches_of_pairs(target, scale, meanwhile):
    body = {"texts": [""] * 4096, "text_pair": " a" * 1950}
    return _never_reading(target, post("/v1/encode/batch", body, *HEADERS), scaled(40, scale), meanwhile)


def unread_overlapping_chunks(target, scale, meanwhile):
    body = {"text": " a" * 25_000, "max_tokens": 1000, "overlap": 999}
    return _never_reading(target, post("/v1/chunk", body, *HEADERS), scaled(40, scale), meanwhile)


def pipelined_counts(target, scale, meanwhile):
    one = post("/v1/count", {"text": " a a"}, *HEADERS)
    many = int(46e6 * scale) // len(one)
    with closing(connection(target)) as opened, opened.makefile("rb") as file, ThreadPoolExecutor(1) as pool:
        opened.settimeout(None)
        pool.submit(opened.sendall, one * many)
        meanwhile()
        first = read_answer(file)
        assert first.json()["count"] == 2
        # Parsing every reply would take far longer than the server takes to write them.
        seen, tail = 1, b""
        with suppress(ConnectionResetError):
            while seen < many and (block := file.read1(1 << 20)):
                *whole, tail = (tail + block).split(first.body)
                seen += len(whole)
    # A client that does not read loses its connection when others need the room.
    return ["right" if seen == many else "cut off"]


def long_trailers(target, scale, meanwhile):
    trailers = b"".join(b"x-%x: %b\r\n" % (at, b"a" * 30) for at in range(int(250_000 * scale)))
    sent = head(None, "/v1/count", *HEADERS) + chunk(b'{"text": "a"}') + b"0\r\n" + trailers + b"\r\n"
    return [outcome_of(answer_to(target, sent), lambda _: False)]


def bodies_that_are_only_declared(target, scale, meanwhile):
    return _never_reading(target, head(32 << 20, "/v1/count", *HEADERS) + b"{", 4, meanwhile)


def large_bodies_that_stall(target, scale, meanwhile):
    sent = head(32 << 20, "/v1/count", *HEADERS) + b" " * (30 << 20)
    with ExitStack() as stack:
        opened = [stack.enter_context(connection(target)) for _ in range(scaled(12, scale))]
        for each in opened:
            with suppress(ConnectionError):
                each.sendall(sent)
        meanwhile()
    return ["unfinished"] * len(opened)


def idle_connections_after_large_requests(target, scale, meanwhile):
    many, outcomes = scaled(12_000_000, scale), []
    sent = post("/v1/count", b" a" * many, HEADERS[0], "Content-Type: text/plain")
    with ExitStack() as stack:
        for _ in range(scaled(50, scale)):
            opened = stack.enter_context(connection(target, sent))
            outcomes.append(outcome_of(read_answer(opened.makefile("rb")), lambda reply: reply["count"] == many))
        meanwhile()
    return outcomes


def large_counts(target, scale, meanwhile):
    def count(number):
        with closing(connection(target, post("/v1/count", b'{"text": "%d%b"}' % (number, rest), *HEADERS))) as opened:
            return outcome_of(read_answer(opened.makefile("rb")), lambda reply: reply["count"] == 1 + many)

    many = 4_000_000
    rest = b" a" * many
    return at_once(count, scaled(32, scale))


def _grpc_calls(target, method, message, clients, is_right=lambda _: False, seconds=60):
    def call(_):
        with target.channel() as channel:
            response = getattr(messages, f"{method}Response").FromString
            ask = channel.unary_unary(f"{SERVICE}/{method}", response_deserializer=response)
            return grpc_outcome(partial(ask, message(), metadata=METADATA), is_right, seconds)

    return at_once(call, clients)


def grpc_callers_that_leave(target, scale, meanwhile):
    def message():
        return messages.EncodeRequest(text=secrets.token_hex(1_000_000)).SerializeToString()

    def is_whole(reply):
        return reply.count == len(reply.ids) > 0

    return _grpc_calls(target, "Encode", message, scaled(24, scale), is_whole, seconds=0.6)


def large_grpc_messages(target, scale, meanwhile):
    many = 15_000_000
    message = messages.CountRequest(text=" a" * many).SerializeToString()
    return _grpc_calls(target, "Count", lambda: message, scaled(48, scale), lambda reply: reply.count == many)


def grpc_decoding_of_many_ids(target, scale, meanwhile):
    many = scaled(7_900_000, scale)
    message = messages.DecodeRequest(ids=[A] * many).SerializeToString()
    return _grpc_calls(target, "Decode", lambda: message, 1, lambda reply: reply.text == " a" * many)


def grpc_replies_of_many_pieces(target, scale, meanwhile):
    many = scaled(900_000, scale)
    message = messages.EncodeRequest(words={"words": [" a"] * many}, pieces=True, word_ids=True).SerializeToString()
    return _grpc_calls(target, "Encode", lambda: message, 1, lambda reply: reply.pieces[:] == ["Ġa"] * many)


def a_grpc_batch_of_empty_texts(target, scale, meanwhile):
    empty = messages.CountBatchRequest(texts=[""]).SerializeToString()
    return _grpc_calls(target, "CountBatch", lambda: empty * int(16e6 * scale), 1)


def a_grpc_batch_of_empty_sequences(target, scale, meanwhile):
    empty = messages.DecodeBatchRequest(sequences=[{}]).SerializeToString()
    return _grpc_calls(target, "DecodeBatch", lambda: empty * int(4e6 * scale), 1)


def _channel(target):
    return grpc.aio.insecure_channel(f"127.0.0.1:{target.grpc_port}", [("grpc.enable_http_proxy", 0)])


def idle_decode_streams(target, scale, meanwhile):
    async def start(call):
        with suppress(grpc.RpcError, asyncio.InvalidStateError):
            await call.write(messages.DecodeRequest(ids=[A]).SerializeToString())
            assert messages.DecodeResponse.FromString(await call.read()).text == " a"

    async def hold():
        async with _channel(target) as channel:
            method = channel.stream_stream(f"{SERVICE}/DecodeStream")
            opened = [method(metadata=METADATA) for _ in range(scaled(2048, scale))]
            await asyncio.gather(*map(start, opened))
            await asyncio.to_thread(meanwhile)
            return [(await call.code()).name if call.done() else "idle" for call in opened]

    return asyncio.run(hold())


def silent_grpc_calls_with_no_key(target, scale, meanwhile):
    async def wait_for_refusals():
        async with _channel(target) as channel:
            opened = [channel.stream_unary(f"{SERVICE}/Count")() for _ in range(scaled(2048, scale))]
            await asyncio.to_thread(meanwhile)
            return [(await call.code()).name for call in opened]

    return asyncio.run(wait_for_refusals())


CROWDS = [
    twins_of_which_one_is_over_its_limit,
    unread_batches_of_pairs,
    unread_overlapping_chunks,
    pipelined_counts,
    long_trailers,
    bodies_that_are_only_declared,
    large_bodies_that_stall,
    idle_connections_after_large_requests,
    large_counts,
    grpc_callers_that_leave,
    large_grpc_messages,
    grpc_decoding_of_many_ids,
    grpc_replies_of_many_pieces,
    a_grpc_batch_of_empty_texts,
    a_grpc_batch_of_empty_sequences,
    idle_decode_streams,
    silent_grpc_calls_with_no_key,
]
