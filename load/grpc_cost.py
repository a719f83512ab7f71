"""The server's CPU time for a small gRPC count, in the working tree and in the release that `make release-guard` built.

A Python client cannot keep a server busy, so this counts the server's CPU time rather than calls a second.
"""

import argparse
import statistics
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import grpc
from tokenserve.serving.grpc.v1 import tokenizer_pb2 as messages

from load.chats import Prose
from load.measures import cpu_seconds, text_of, with_spread
from load.peers import RELEASE_PYTHON
from load.service import CONNECTIONS, prose_from
from tests.servers import COMMAND, free_port, serving

COMMANDS = {"tokenserve": COMMAND, "the release": [str(RELEASE_PYTHON), "-P", "-m", "tokenserve"]}
CALLS = 4000


def microseconds_a_call(port: int, pid: int, prose: Prose) -> float:
    with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
        grpc.channel_ready_future(channel).result(60)
        count = channel.unary_unary(
            "/tokenserve.v1.Tokenizer/Count", messages.CountRequest.SerializeToString, messages.CountResponse.FromString
        )
        before = cpu_seconds(pid)
        for _ in range(CALLS // CONNECTIONS):
            calls = [count.future(messages.CountRequest(text=prose(200))) for _ in range(CONNECTIONS)]
            assert all(call.result().count for call in calls)
        return 1e6 * (cpu_seconds(pid) - before) / CALLS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a file or folder with some megabytes of text")
    parser.add_argument("--runs", type=int, default=7)
    arguments = parser.parse_args()
    prose, costs = prose_from(text_of(arguments.text)), defaultdict[str, list[float]](list)
    with ExitStack() as stack:
        ports = {name: free_port() for name in COMMANDS}
        servers = {
            name: stack.enter_context(serving("-v", "gpt2", "--grpc-port", ports[name], command=command))
            for name, command in COMMANDS.items()
        }
        for _ in range(arguments.runs):
            for name, server in servers.items():
                costs[name].append(microseconds_a_call(ports[name], server.process.pid, prose))
    for name, measured in costs.items():
        print(f"{name}: {statistics.median(measured):.0f} microseconds of CPU a call")
    print("Times as cheap:", with_spread(theirs / ours for ours, theirs in zip(*costs.values(), strict=True)))


if __name__ == "__main__":
    main()
