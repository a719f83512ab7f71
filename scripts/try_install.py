"""Starts the installed tokenserve offline, and checks that it serves every algorithm, its pages and gRPC."""

import re
import socket
import subprocess
import sys
from pathlib import Path

import grpc
import httpx2
from tokenserve.rpc.v1 import tokenizer_pb2

MODELS = {"tiny-bpe": "bpe", "tiny-wordpiece": "wordpiece", "tiny-unigram": "unigram"}
TEXT = "hello world"
PATIENCE_SECONDS = 60


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def check_page(client: httpx2.Client, path: str) -> None:
    """The page, and all that it names, and all that those import."""
    text = client.get(path).raise_for_status().text
    for name in re.findall(r'(?:"static|from "\.)/([\w.-]+)"', text):
        check_page(client, f"/static/{name}")


def check(client: httpx2.Client, channel: grpc.Channel) -> None:
    encode = channel.unary_unary(
        "/tokenserve.v1.Tokenizer/Encode",
        tokenizer_pb2.EncodeRequest.SerializeToString,
        tokenizer_pb2.EncodeResponse.FromString,
    )
    for model, algorithm in MODELS.items():
        assert client.get(f"/v1/models/{model}").json()["algorithm"] == algorithm
        ids = client.post("/v1/encode", json={"model": model, "text": TEXT}).json()["ids"]
        assert client.post("/v1/decode", json={"model": model, "ids": ids}).json()["text"] == TEXT
        assert list(encode(tokenizer_pb2.EncodeRequest(model=model, text=TEXT), timeout=10).ids) == ids
    for path in ("/", "/docs", "/openapi.json"):
        check_page(client, path)


def main() -> None:
    port, grpc_port = free_port(), free_port()
    options = ["--offline", f"--port={port}", f"--grpc-port={grpc_port}", "--log-level=error"]
    server = subprocess.Popen([Path(sys.executable).with_name("tokenserve"), "serve", *options])
    try:
        with grpc.insecure_channel(f"127.0.0.1:{grpc_port}", [("grpc.enable_http_proxy", 0)]) as channel:
            grpc.channel_ready_future(channel).result(PATIENCE_SECONDS)
            url = f"http://127.0.0.1:{port}"
            with httpx2.Client(base_url=url, trust_env=False, timeout=PATIENCE_SECONDS) as client:
                check(client, channel)
    finally:
        server.kill()


if __name__ == "__main__":
    main()
