"""Imports are most of a start, so each common way to start imports only what it uses."""

import json
import subprocess
import sys

import pytest

from tests.references import loaded
from tests.servers import environment, serving

SLOW_PACKAGES = {
    *("fastapi", "genai_prices", "google.protobuf", "grpc", "httpx2", "huggingface_hub.file_download", "jinja2"),
    *("numpy", "PIL", "pyarrow", "pydantic", "redis", "regex", "rich", "starlette", "uvicorn"),
    *("asyncio", "importlib.metadata", "importlib.resources"),
    *("tokenserve.billing.counting", "tokenserve.billing.pricing", "tokenserve.engine", "tokenserve.serving"),
}
ENGINE = {"tokenserve.engine"}
PRICES = {"tokenserve.billing.pricing", "genai_prices", "httpx2", "pydantic"}
PRICES |= {"importlib.metadata", "importlib.resources"}  # pydantic imports these.
CHAT = json.dumps({"model": "smollm2", "messages": [{"role": "user", "content": "Hi"}]})
LISTING = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))\n"
COMMAND = "from tokenserve.__main__ import main; main()"
# It says which thread imports each module, and marks the moment at which the server accepts connections.
WATCHED_SERVER = """
import json, os, sys, threading, uvicorn
def note(name):
    line = json.dumps({"imported": name, "by": threading.current_thread().name.partition("_")[0]})
    os.write(2, f"{line}\\n".encode())
sys.addaudithook(lambda event, details: event == "import" and note(details[0]))
main_loop = uvicorn.Server.main_loop
uvicorn.Server.main_loop = lambda server: note("(serving)") or main_loop(server)
"""


def slow_packages_of(program, *arguments):
    command = [sys.executable, "-c", LISTING + program, *arguments]
    done = subprocess.run(command, input="1", capture_output=True, text=True, env=environment())
    assert "Traceback" not in done.stderr and done.stdout, done.stderr
    return SLOW_PACKAGES.intersection(done.stderr.split())


@pytest.mark.parametrize(
    ("arguments", "needed"),
    [
        ("--help", set()),
        ("count -v gpt2", ENGINE),
        ("encode -v tiny-unigram", ENGINE),
        ("decode -v tiny-wordpiece", ENGINE),
        ("count -v tiny-bpe --cost", ENGINE | PRICES),
    ],
)
def test_a_command(arguments, needed):
    loaded("gpt2")  # A download needs more.
    assert slow_packages_of(COMMAND, *arguments.split()) <= needed


def test_the_library():
    assert slow_packages_of("import tokenserve; print(tokenserve.__version__)") == set()
    assert slow_packages_of("import tokenserve; print(tokenserve.load('tiny-bpe').count('a'))") == ENGINE


def test_a_server_starts_without_fastapi_and_its_event_loop_then_imports_nothing():
    with serving("-v", "smollm2", command=[sys.executable, "-c", WATCHED_SERVER + COMMAND]) as server:
        for path in ("/v1/count", "/v1/encode", "/tokenize", "/v1/estimate", "/v1/chat/completions/render"):
            assert server.client.post(path, content=CHAT).status_code == 200, path
        assert server.post("/v1/count", text="a", model="claude-none").status_code >= 400
        for path in ("/v1/models", "/metrics", "/", "/openapi.json"):
            assert server.client.get(path).status_code == 200, path
        imported = [line["imported"] for line in server.logged(by="MainThread")]
        assert server.logged(imported="fastapi") == [{"imported": "fastapi", "by": "maintenance"}]
    assert imported[imported.index("(serving)") + 1 :] == []
    assert {"grpc", "numpy", "redis", "regex", "rich"}.isdisjoint(imported)
