"""The instructions that a server runs for each request, outside the kernel, counted by valgrind.

Unlike a time, that does not depend on the machine or on what else it is doing. The requests are those of
`load.service`, on as many connections. It needs valgrind and a C compiler.

    python -m load.instructions TEXT MODEL --release
"""

import argparse
import json
import re
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from load.chats import Prose
from load.measures import text_of
from load.peers import HERE
from load.service import CONNECTIONS, MARK, OURS, ROWS, Row, Server, own_commands, prose_from, started
from tests.wire import read_answer

SHORT_ROWS = ["200", "chat", "count", "encode", "tokenize"]
HEAD = "POST {route} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: {size}\r\n\r\n"


def requests_for(row: Row, prose: Prose, count: int) -> list[bytes]:
    """As wrk sends them."""
    texts = (json.dumps({"model": "m", **row.body(prose)}, ensure_ascii=False) for _ in range(count))
    bodies = (text.replace(MARK, f"{number:07}").encode() for number, text in enumerate(texts))
    return [HEAD.format(route=row.route, size=len(body)).encode() + body for body in bodies]


def send(server: Server, requests: list[bytes]) -> None:
    address = "127.0.0.1", int(server.url.rpartition(":")[2])
    with ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection(address)) for _ in range(CONNECTIONS)]
        files = [stack.enter_context(client.makefile("rb")) for client in clients]
        for start in range(0, len(requests), CONNECTIONS):
            turn = requests[start : start + CONNECTIONS]
            for client, request in zip(clients, turn, strict=False):
                client.sendall(request)
            for file in files[: len(turn)]:
                answer = read_answer(file)
                assert answer.status == 200, answer


def tell_valgrind(server: Server, *command: str) -> None:
    subprocess.run(["vgdb", f"--pid={server.process_group}", *command], check=True, capture_output=True)


def profile_of(server: Server, requests: list[bytes], folder: Path) -> Path:
    """The first half of the requests only warms the server up."""
    half = len(requests) // 2
    send(server, requests[:half])
    tell_valgrind(server, "instrumentation", "on")
    tell_valgrind(server, "zero")
    send(server, requests[half:])
    tell_valgrind(server, "dump")
    tell_valgrind(server, "instrumentation", "off")
    return max(folder.glob("profile.*"), key=lambda path: int(path.suffix[1:]))


def under_valgrind(command: list[str], folder: Path) -> list[str]:
    clock = folder / "slow_clock.so"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", HERE / "slow_clock.c", "-o", clock], check=True)
    valgrind = ["valgrind", "--tool=callgrind", "--instr-atstart=no", f"--callgrind-out-file={folder}/profile"]
    return ["env", f"LD_PRELOAD={clock}", "PYTHONHASHSEED=0", *valgrind, *command]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("text", type=Path, help="a file or folder with some megabytes of text")
    parser.add_argument("model", type=Path, help="a model's folder")
    parser.add_argument("--release", action="store_true", help="also run the release that `make release-guard` built")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=SHORT_ROWS)
    parser.add_argument("--requests", type=int, default=2000, help="that are counted in each row")
    parser.add_argument("--profiles", type=Path, help="a folder in which to keep ours, for callgrind_annotate")
    arguments = parser.parse_args()
    commands, prose = own_commands(arguments.release), prose_from(text_of(arguments.text))
    requests = {name: requests_for(ROWS[name], prose, 2 * arguments.requests) for name in arguments.rows}
    counts: dict[str, list[float]] = {name: [] for name in arguments.rows}
    for server_name, command in commands.items():
        with tempfile.TemporaryDirectory() as scratch:
            with started(under_valgrind(command, Path(scratch)), arguments.model) as server:
                profiles = {name: profile_of(server, sent, Path(scratch)) for name, sent in requests.items()}
            for name, profile in profiles.items():
                total = re.findall(r"^totals: (\d+)", profile.read_text(), re.MULTILINE)[0]
                counts[name].append(int(total) / arguments.requests)
                if arguments.profiles and server_name == OURS:
                    arguments.profiles.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(profile, arguments.profiles / name)
    print("| Request | Instructions |" + " In the release | Times as many |" * arguments.release)
    print("|---" * 2 * len(commands) + "|")
    for name, (ours, *others) in counts.items():
        print(f"| {ROWS[name].label} | {ours:,.0f} |", *(f"{each:,.0f} | {each / ours:.2f} |" for each in others))


if __name__ == "__main__":
    main()
