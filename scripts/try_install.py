"""Starts the installed tokenserve offline, and checks that it serves every algorithm, its pages and gRPC.

With --extras, the features of the extras must work. Without it, each must name the command that installs it.
"""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx2
import ngh2
from tokenserve.serving.grpc.v1 import tokenizer_pb2

MODELS = {"tiny-bpe": "bpe", "tiny-wordpiece": "wordpiece", "tiny-unigram": "unigram"}
TEXT = "hello world"
PATIENCE_SECONDS = 60
COMMAND = Path(sys.executable).with_name("tokenserve")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def check_page(client: httpx2.Client, path: str) -> None:
    """The page, and all that it names, and all that those import."""
    text = client.get(path).raise_for_status().text
    for name in re.findall(r'(?:"static|from "\.)/([\w.-]+)"', text):
        check_page(client, f"/static/{name}")


def connect_when_up(port: int) -> socket.socket:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS)
        except ConnectionRefusedError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)


def ids_over_grpc(port: int, model: str) -> list[int]:
    """An installation has no gRPC client, but it has HTTP/2."""
    message = tokenizer_pb2.EncodeRequest(model=model, text=TEXT).SerializeToString()
    headers = {b":method": b"POST", b":scheme": b"http", b":authority": b"localhost"}
    headers |= {b":path": b"/tokenserve.v1.Tokenizer/Encode", b"content-type": b"application/grpc"}
    h2, events = ngh2.Connection(ngh2.Role.CLIENT), list[ngh2.Event]()
    h2.initiate_connection()
    h2.send_data(h2.send_request(headers.items()), len(message).to_bytes(5, "big") + message, end_stream=True)
    with connect_when_up(port) as connection:
        while not any(isinstance(event, ngh2.StreamClosed) for event in events):
            connection.sendall(h2.data_to_send())
            received = connection.recv(1 << 16)
            assert received, "the server closed the connection"
            h2.receive_data(received)
            events += h2.events()
    reply = b"".join(event.data for event in events if isinstance(event, ngh2.DataReceived))
    return list(tokenizer_pb2.EncodeResponse.FromString(reply[5:]).ids)


def check(client: httpx2.Client, grpc_port: int) -> None:
    for model, algorithm in MODELS.items():
        assert client.get(f"/v1/models/{model}").json()["algorithm"] == algorithm
        ids = client.post("/v1/encode", json={"model": model, "text": TEXT}).json()["ids"]
        assert client.post("/v1/decode", json={"model": model, "ids": ids}).json()["text"] == TEXT
        assert ids_over_grpc(grpc_port, model) == ids
    for path in ("/", "/docs", "/openapi.json"):
        check_page(client, path)


def check_data_extra(has_extras: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        (log := Path(folder, "log.jsonl")).write_text('{"model": "gpt-4o", "input_tokens": 1, "output_tokens": 1}')
        report = Path(folder, "bill.xlsx")
        done = subprocess.run(
            [COMMAND, "estimate", "--offline", "--output", report, log], capture_output=True, text=True
        )
        assert report.exists() if has_extras else "pip install '.[data]'" in done.stderr, done.stderr


def check_claude_extra(client: httpx2.Client, has_extras: bool) -> None:
    reply = client.post("/v1/count", json={"model": "claude-sonnet-4-5", "text": TEXT}).json()
    if has_extras and sys.version_info >= (3, 12):
        assert reply["vocabulary"] == "ctok", reply
    else:
        assert "pip install '.[claude]'" in reply["note"], reply


def main() -> None:
    has_extras, port, grpc_port = "--extras" in sys.argv, free_port(), free_port()
    # Without ctok, Claude is estimated from o200k_base, which a bundled vocabulary stands in for here.
    options = [f"--vocabulary={source}" for source in (*MODELS, "o200k_base=tiny-bpe")]
    options += ["--offline", f"--port={port}", f"--grpc-port={grpc_port}"]
    tracing = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{free_port()}", "OTEL_TRACES_SAMPLER": "always_off"}
    server = subprocess.Popen([COMMAND, "serve", *options], env=os.environ | tracing, stderr=subprocess.PIPE, text=True)
    try:
        connect_when_up(port).close()
        with httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=PATIENCE_SECONDS) as client:
            check(client, grpc_port)
            check_claude_extra(client, has_extras)
    finally:
        server.kill()
        print(log := server.communicate()[1], end="", file=sys.stderr)
    assert ("tracing is on" if has_extras else "pip install '.[tracing]'") in log
    check_data_extra(has_extras)


if __name__ == "__main__":
    main()
