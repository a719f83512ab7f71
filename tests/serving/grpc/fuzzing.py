"""Random gRPC traffic for a server whose model gpt2 is GPT-2's. `make fuzz` runs it for long."""

import gzip
import socket
import zlib
from contextlib import suppress

from hyperframe import frame as frames
from tokenserve.serving.grpc.v1 import tokenizer_pb2 as messages

from tests.frames import RawClient, cancel, data, opening, prefixed, widen
from tests.mutations import mutated_bytes

A = 257  # " a"
COMPRESSORS = {"identity": None, "gzip": gzip.compress, "deflate": zlib.compress}
PATHS = [
    *messages.DESCRIPTOR.services_by_name["Tokenizer"].methods_by_name,
    *(f"/grpc.health.v1.Health/{name}" for name in ("Check", "List")),
    "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
    "/nothing",
]
ODD_METADATA = [
    {"grpc-timeout": "1n"},
    {"grpc-timeout": "0S"},
    {"grpc-timeout": "-1"},
    {"grpc-encoding": b"\xff"},
    {"x-request-id": "é"},
    {"content-type": ""},
    {"content-length": "3"},
    {":method": "HEAD"},
    {":method": "CONNECT"},
]


def _messages(requests, encoding, chance):
    def one(message):
        return prefixed(compress(message), 1) if compress and chance.random() < 0.7 else prefixed(message)

    compress = COMPRESSORS[encoding]
    return b"".join(one(request.SerializeToString()) for request in requests)


def _cut_anywhere(stream, sent, chance):
    cuts = sorted(chance.choices(range(len(sent) + 1), k=chance.choice([0, 1, 5, 20])))
    parts = [sent[start:end] for start, end in zip([0, *cuts], [*cuts, len(sent)], strict=True)]
    padding = chance.choice([0, 0, 9])
    return [data(stream, part, at == len(cuts), 16_000, padding) for at, part in enumerate(parts)]


def _sound_call(stream, chance):
    """Its frames, and the messages that must come back."""
    encoding, sizes = chance.choice(list(COMPRESSORS)), chance.choices([0, 1, 63, 64, 3000], k=chance.randrange(5))
    if len(sizes) == 1:
        method, requests = "Count", [messages.CountRequest(model="gpt2", text=" a" * sizes[0])]
        expected = [messages.CountResponse(model="gpt2", vocabulary="gpt2", count=sizes[0], accuracy="exact")]
    else:
        method, requests = "DecodeStream", [messages.DecodeRequest(model="gpt2", ids=[A] * size) for size in sizes]
        expected = [messages.DecodeResponse(model="gpt2", vocabulary="gpt2", text=" a" * size) for size in sizes]
    sent = _cut_anywhere(stream, _messages(requests, encoding, chance), chance)
    return [opening(stream, method, {"grpc-encoding": encoding}), *sent], b"".join(map(prefixed, expected))


def _damaged_call(stream, chance):
    """HTTP/2 finds little wrong with it, so it must not end the connection."""
    encoding = chance.choice(list(COMPRESSORS))
    request = chance.choice(
        [
            messages.EncodeRequest(model="gpt2", text=" a" * chance.choice([1, 9000]), pieces=True),
            messages.DecodeRequest(ids=[A] * chance.choice([1, 4000])),
            messages.EstimateRequest(request_json='{"model": "gpt2", "prompt": "a"}', output_tokens=1),
            messages.CountBatchRequest(texts=["", "a"]),
        ]
    )
    sent = _messages([request] * chance.choice([1, 1, 2]), encoding, chance)
    sent = mutated_bytes(sent, chance) if chance.random() < 0.7 else sent
    metadata = {"grpc-encoding": encoding} | (chance.choice(ODD_METADATA) if chance.random() < 0.3 else {})
    made = [opening(stream, chance.choice(PATHS), metadata), *_cut_anywhere(stream, sent, chance)]
    return [*made[: chance.randrange(len(made)) + 1], cancel(stream)] if chance.random() < 0.3 else made


def _interleaved(calls, chance):
    """Streams must be opened in order."""
    sent, rests = [call[0] for call in calls], [call[:0:-1] for call in calls]
    while rests := [rest for rest in rests if rest]:
        sent.append(chance.choice(rests).pop())
    return sent


def fuzz_connection(port, chance):
    """Sound calls get the right replies among damaged ones. Then the frames are damaged, and the server must close."""
    calls, expected = [], {}
    for stream in range(1, 2 * chance.randrange(1, 7), 2):
        if chance.random() < 0.5:
            sent, expected[stream] = _sound_call(stream, chance)
        else:
            sent = _damaged_call(stream, chance)
        calls.append(sent)
    wide = {frames.SettingsFrame.INITIAL_WINDOW_SIZE: 1 << 30}
    with RawClient(port, widen(0, 1 << 30), wide) as client:
        for frame in _interleaved(calls, chance):
            client.send(frame)
        for stream in range(1, 2 * len(calls), 2):
            if stream in expected:
                assert (client.reply(stream).status, client.reply(stream).body) == ("OK", expected[stream])
            elif calls[stream // 2][-1] != cancel(stream):
                client.reply(stream)
        assert not client.is_closed

    controls = [frames.PingFrame(), frames.SettingsFrame(settings={4: chance.randrange(99)}), frames.GoAwayFrame()]
    sent = _interleaved(calls, chance)
    sent.insert(chance.randrange(len(sent) + 1), chance.choice(controls).serialize())
    at = chance.randrange(len(sent))
    sent[at] = mutated_bytes(sent[at], chance)
    with RawClient(port, b"".join(sent)) as client:
        with suppress(OSError):  # The server has closed it already.
            client.socket.shutdown(socket.SHUT_WR)
        client.read_until()
