"""grpc-js and grpcurl, which is grpc-go, work with and without TLS. `make grpc-clients` installs them."""

import json
import os
import ssl
import subprocess
from pathlib import Path

import pytest
from tokenserve.serving.grpc.v1 import tokenizer_pb2

from tests.rpc_clients import serving_both
from tests.servers import certificate, program

HERE = Path(__file__).parent
PACKAGES = HERE.parents[1] / "build" / "grpc-clients" / "node_modules"
HELLO_WORLD = [31373, 995]  # In GPT-2's vocabulary.


@pytest.fixture(scope="module", params=["plain", "TLS"])
def server(request, tmp_path_factory):
    options, cert = ["-v", "gpt2"], None
    more = {"env": {"TOKENSERVE_API_KEYS": "key"}, "headers": {"x-api-key": "key"}}
    if request.param == "TLS":
        cert, key = certificate(tmp_path_factory.mktemp("tls"))
        options += ["--tls-cert", cert, "--tls-key", key]
        more["verify"] = ssl.create_default_context(cafile=cert)
    with serving_both(*options, **more) as running:
        running.certificate = cert
        yield running


def test_grpc_js(server):
    proto = Path(tokenizer_pb2.__file__).with_name("tokenizer.proto")
    command = [program("node"), HERE / "client.js", proto, server.target, *filter(None, [server.certificate])]
    printed = subprocess.check_output(command, env=os.environ | {"NODE_PATH": str(PACKAGES)}, timeout=120)
    message = server.post("/v1/count", model="größe 100%", text="").json()["error"]["message"]
    assert json.loads(printed) == {
        "ids": HELLO_WORLD,
        "large": 1_000_000,
        "gzip": 1_000_000,
        "many": list(range(1, 501)),
        "stream": {"texts": ["hello", " world"], "done": True},
        "error": {"status": "NOT_FOUND", "details": message},
        "keyless": "UNAUTHENTICATED",
    }


def test_grpcurl(server):
    def grpcurl(*arguments, sent=(), key="key"):
        security = ["-cacert", server.certificate] if server.certificate else ["-plaintext"]
        options = [*security, "-rpc-header", f"x-api-key: {key}", *(["-d", "@"] if sent else [])]
        command = [program("grpcurl"), *options, server.target, *arguments]
        done = subprocess.run(
            command, input="".join(map(json.dumps, sent)), capture_output=True, text=True, timeout=120
        )
        return done.stdout + done.stderr

    def replies(method, *sent):
        return json.loads("[" + grpcurl(method, sent=sent).replace("}\n{", "},{") + "]")

    ours = "tokenserve.v1.Tokenizer"
    assert ours in grpcurl("list").split()
    assert "rpc Estimate" in grpcurl("describe", f"{ours}.Estimate")
    assert replies("grpc.health.v1.Health/Check", {}) == [{"status": "SERVING"}]
    assert replies(f"{ours}/Encode", {"text": "hello world"})[0]["ids"] == HELLO_WORLD
    assert replies(f"{ours}/Encode", {"text": " a" * 1_000_000})[0]["ids"] == [257] * 1_000_000
    streamed = replies(f"{ours}/DecodeStream", *({"ids": [id]} for id in HELLO_WORLD))
    assert [reply["text"] for reply in streamed] == ["hello", " world"]
    assert "no model is named 'größe 100%'" in grpcurl(f"{ours}/Count", sent=[{"model": "größe 100%"}])
    assert "Code: Unauthenticated" in grpcurl(f"{ours}/Count", sent=[{"text": " a" * 1_000_000}], key="wrong")
