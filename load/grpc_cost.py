"""The server's CPU time for small gRPC calls, in the working tree and in the release that `make released` built.

grpcio's client cannot keep a server busy, so its rows include waking up for nearly every message. h2load can, and has
rows of its own if it is installed (Debian's nghttp2-client). The servers take turns, which are compared in pairs.
They are held to one core, and the client to the others.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import grpc
import tokenserve
from tokenserve.serving.grpc.v1 import tokenizer_pb2 as messages

from load.chats import Prose
from load.measures import cpu_seconds, text_of, with_spread
from load.peers import RELEASE_PYTHON
from load.service import CONNECTIONS, prose_from
from tests.frames import prefixed
from tests.rpc_clients import OWN_CONNECTION
from tests.servers import COMMAND, free_port, serving

COMMANDS = [COMMAND, [str(RELEASE_PYTHON), "-P", "-m", "tokenserve"]]
SERVICE = "/tokenserve.v1.Tokenizer"
MODEL, COUNTED_BYTES, STREAMED_BYTES = "gpt2", 200, 2000
H2LOAD_CALLS = 1000

# It goes on for ever, and says now and then how many more calls or messages have been answered.
Traffic = Callable[[str, Prose], Iterator[int]]


def counts(at_once: int, target: str, prose: Prose) -> Iterator[int]:
    channel = grpc.insecure_channel(target, OWN_CONNECTION)
    ask = channel.unary_unary(
        f"{SERVICE}/Count", messages.CountRequest.SerializeToString, messages.CountResponse.FromString
    )
    for _ in count():
        requests = [messages.CountRequest(text=prose(COUNTED_BYTES)) for _ in range(at_once)]
        calls = [ask.future(request, timeout=60) for request in requests[1:]]
        assert ask(requests[0], timeout=60).count and all(call.result().count for call in calls)
        yield at_once


def decode_streams(at_once: int, target: str, prose: Prose) -> Iterator[int]:
    """Each message has one id, and is sent when the last has been answered."""
    channel = grpc.insecure_channel(target, OWN_CONNECTION)
    start = channel.stream_stream(
        f"{SERVICE}/DecodeStream", messages.DecodeRequest.SerializeToString, messages.DecodeResponse.FromString
    )
    model = tokenserve.load(MODEL)
    for _ in count():
        text, queues = prose(STREAMED_BYTES), [SimpleQueue[Any]() for _ in range(at_once)]
        streams, ids, parts = [start(iter(each.get, None)) for each in queues], model.encode(text), []
        for id in ids:
            for each in queues:
                each.put(messages.DecodeRequest(ids=[id]))
            parts.append([next(stream).text for stream in streams])
        for each in queues:
            each.put(None)
        assert not any(list(stream) for stream in streams)
        assert {"".join(each) for each in zip(*parts, strict=True)} == {text}
        yield at_once * len(ids)


def h2load(target: str, method: str, body: bytes, calls: int, connections: int, streams: int) -> None:
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(body)
        options = [f"-n{calls}", f"-c{connections}", f"-m{streams}", f"-d{file.name}"]
        options += ["-Hcontent-type: application/grpc", "-Hte: trailers"]
        report = subprocess.check_output(["h2load", *options, f"http://{target}{SERVICE}/{method}"], text=True)
    # A call that fails has HTTP's status 200 too, but no data.
    assert f"{calls} succeeded" in report and "(0) data" not in report, report


def h2load_counts(connections: int, streams: int, target: str, prose: Prose) -> Iterator[int]:
    """All the calls of one run of h2load have the same text."""
    for _ in count():
        body = prefixed(messages.CountRequest(text=prose(COUNTED_BYTES)))
        h2load(target, "Count", body, H2LOAD_CALLS, connections, streams)
        yield H2LOAD_CALLS


def h2load_streams(target: str, prose: Prose) -> Iterator[int]:
    """Each message has one id, and does not wait for the last one's answer."""
    model = tokenserve.load(MODEL)
    for _ in count():
        sent = [prefixed(messages.DecodeRequest(ids=[id])) for id in model.encode(prose(STREAMED_BYTES))]
        h2load(target, "DecodeStream", b"".join(sent), CONNECTIONS, CONNECTIONS, 1)
        yield CONNECTIONS * len(sent)


TRAFFIC: dict[str, Traffic] = {
    f"Count, {CONNECTIONS} at once": partial(counts, CONNECTIONS),
    "Count, one at a time": partial(counts, 1),
    f"A message of DecodeStream, {CONNECTIONS} streams": partial(decode_streams, CONNECTIONS),
    "A message of DecodeStream, one stream": partial(decode_streams, 1),
}
if shutil.which("h2load"):
    TRAFFIC[f"Count from h2load, {CONNECTIONS} connections"] = partial(h2load_counts, CONNECTIONS, 1)
    TRAFFIC[f"Count from h2load, {CONNECTIONS} streams on one"] = partial(h2load_counts, 1, CONNECTIONS)
    TRAFFIC[f"A message of DecodeStream from h2load, {CONNECTIONS} connections"] = h2load_streams


def microseconds_each(answered: Iterator[int], pid: int, seconds: float) -> float:
    before, total = cpu_seconds(pid), 0
    while (spent := cpu_seconds(pid) - before) < seconds:
        enough = total + 100
        while total < enough:
            total += next(answered)
    return 1e6 * spent / total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a file or folder with some megabytes of text")
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=0.5, help="of the server's CPU time, in each turn")
    arguments = parser.parse_args()
    prose = prose_from(text_of(arguments.text))
    *client_cores, server_core = sorted(os.sched_getaffinity(0))
    with ExitStack() as stack:
        os.sched_setaffinity(0, [server_core])
        pids, targets = [], []
        for command in COMMANDS:
            port = free_port()
            pids.append(stack.enter_context(serving("-v", MODEL, "--grpc-port", port, command=command)).process.pid)
            targets.append(f"127.0.0.1:{port}")
        os.sched_setaffinity(0, client_cores or [server_core])
        print("| Traffic | µs of CPU | In the release | Times as cheap |\n" + "|---" * 4 + "|")
        for name, traffic in TRAFFIC.items():
            sources = [(traffic(target, prose), pid) for target, pid in zip(targets, pids, strict=True)]
            for answered, _ in sources:
                next(answered)
            runs = [[microseconds_each(*each, arguments.seconds) for each in sources] for _ in range(arguments.runs)]
            medians = " | ".join(f"{statistics.median(costs):.0f}" for costs in zip(*runs, strict=True))
            print(f"| {name} | {medians} | {with_spread(theirs / ours for ours, theirs in runs)} |", flush=True)


if __name__ == "__main__":
    main()
