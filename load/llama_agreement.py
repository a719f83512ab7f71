"""Compares tokenserve with llama.cpp's server on /tokenize, /detokenize and /apply-template, on generated requests.

It starts both on loopback, and exits with 1 if any request that llama.cpp answered got another reply. The folder needs
a byte-level tokenizer.json and a chat template. llama-server is given them in a GGUF file with random weights.

    python -m load.llama_agreement llama-server MODEL_FOLDER --pre smollm
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import tokenserve

from load.random_chats import Dice, Json
from load.random_requests import chat_completion
from tests import gguf_files
from tests.servers import free_port, serving, wait_for

COLUMNS = ("same", "differ", "both refuse", "only we answer")


def tokenize(dice: Dice) -> Json:
    content = dice.choice((dice.text(), dice.text(), [*dice.texts(), dice.randrange(500), dice.text()]))
    switches = {name: dice.chance(0.5) for name in ("add_special", "parse_special", "with_pieces")}
    return {"content": content} | dice.some(0.5, **switches)


def detokenize(dice: Dice) -> Json:
    return {"tokens": [dice.randrange(dice.choice((20, 500, 30_000))) for _ in range(dice.randrange(8))]}


def chat(dice: Dice) -> Json:
    """llama.cpp wraps an integer that needs over 63 bits, which we do not copy."""
    return json.loads(re.sub(r"\d{19,}", "7", json.dumps(chat_completion(dice))))


# For each route: what makes a request, and the field of the reply that llama.cpp's clients read.
ROUTES: dict[str, tuple[Callable[[Dice], Json], str]] = {
    "/tokenize": (tokenize, "tokens"),
    "/detokenize": (detokenize, "content"),
    "/apply-template": (chat, "prompt"),
}


def write_gguf(folder: Path, pre: str, path: Path) -> Path:
    model = tokenserve.load(folder)
    fields = gguf_files.of_byte_level(folder / "tokenizer.json", pre)
    for role in ("bos", "eos"):
        fields[f"{role}_token_id"] = model.special_tokens[model.loaded.info.template_variables[f"{role}_token"]]
    fields["add_bos_token"] = bool(model.encode("", add_special_tokens=True))
    fields["tokenizer.chat_template"] = model.loaded.info.files.chat_templates["default"]
    return gguf_files.write(path, fields, weights=True)


@contextmanager
def llama_server(program: str, gguf: Path) -> Iterator[httpx.Client]:
    port = free_port()
    command = [program, "--model", gguf, "--host", "127.0.0.1", "--port", str(port), "--offline", "--no-warmup"]
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client,
    ):

        def is_ready() -> bool:
            assert process.poll() is None, "llama-server did not start"
            with suppress(httpx.TransportError):
                return client.get("/health").is_success
            return False

        try:
            wait_for(is_ready)
            yield client
        finally:
            process.kill()


def answer_from(client: httpx.Client, route: str, request: Json) -> object:
    """None if the request is refused."""
    reply = client.post(route, content=json.dumps(request), headers={"content-type": "application/json"})
    return reply.json()[ROUTES[route][1]] if reply.is_success else None


def compare(llama: httpx.Client, ours: httpx.Client, route: str, requests: int) -> Counter[str]:
    outcomes, reports = Counter[str](), []
    for seed in range(requests):
        request = ROUTES[route][0](Dice(f"{route} {seed}"))
        theirs, found = (answer_from(client, route, request) for client in (llama, ours))
        if theirs is None:
            outcomes["both refuse" if found is None else "only we answer"] += 1
        else:
            outcomes["same" if found == theirs else "differ"] += 1
            reports += [f"{json.dumps(request)}\n   llama.cpp: {theirs!r}\n  tokenserve: {found!r}"] * (found != theirs)
    if reports:
        print(min(reports, key=len), file=sys.stderr)
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", help="The path of llama-server.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pre", required=True, help="llama.cpp's name for the vocabulary's split pattern.")
    parser.add_argument("--requests", type=int, default=2000, help="For each route.")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        llama_server(options.program, write_gguf(options.folder, options.pre, Path(scratch, "model.gguf"))) as llama,
        serving("--vocabulary", options.folder) as server,
    ):
        tallies = {route: compare(llama, server.client, route, options.requests) for route in ROUTES}
    print(f"{'':16}", *(f"{name:>15}" for name in COLUMNS))
    for route, outcomes in tallies.items():
        print(f"{route:16}", *(f"{outcomes[name]:15,}" for name in COLUMNS))
    sys.exit(any(outcomes["differ"] or not outcomes["same"] for outcomes in tallies.values()))


if __name__ == "__main__":
    main()
