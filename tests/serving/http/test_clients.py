"""Clients that we did not write, and the corners of HTTP/1.1 that they use."""

import json
import shutil
import socket
import subprocess
from contextlib import closing

import httpx
import pytest

from tests.references import TokenizersReference, hub_file
from tests.servers import program, serving
from tests.texts import PROSE
from tests.wire import answer_to, chunk, connection, head, post, read_answer

OFFER = ("Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABkAAQCAAAAAAIAAAAA")
NODE = """
const [url, file] = process.argv.slice(1), text = require("fs").readFileSync(file, "utf8");
const stream = () => new Blob([JSON.stringify({text})]).stream();
(async () => {
  for (const options of [{body: text}, {body: stream(), duplex: "half"}])
    console.log((await (await fetch(url, {method: "POST", ...options})).json()).count);
})();
"""
JAVA = """
import java.net.URI;
import java.net.http.*;
import java.nio.file.Path;

class Count {
  public static void main(String[] arguments) throws Exception {
    var client = HttpClient.newHttpClient();
    for (int at = 1; at < arguments.length; at++) {
      var request = HttpRequest.newBuilder(URI.create(arguments[0])).header("Content-Type", "text/plain")
          .expectContinue(at % 2 == 0).POST(HttpRequest.BodyPublishers.ofFile(Path.of(arguments[at]))).build();
      System.out.println(client.send(request, HttpResponse.BodyHandlers.ofString()).body());
    }
  }
}
"""


@pytest.fixture(scope="module")
def count_of():
    reference = TokenizersReference(hub_file("gpt2"))
    return lambda text: len(reference.encode(text, False)[0])


@pytest.fixture(scope="module")
def texts(tmp_path_factory, count_of):
    """Files for the event loop, for a thread, and for a body of many reads, each with its count."""
    folder, counts = tmp_path_factory.mktemp("texts"), {}
    for size in (11, 40_000, 1_200_000):
        text = (PROSE * (size // len(PROSE) + 1))[:size]
        (path := folder / str(size)).write_bytes(text.encode())
        counts[path] = count_of(text)
    return counts


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


def installed(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def test_curl_offering_http2(server, texts):
    curl = (program("curl"), "-sS", "--noproxy", "*", "--http2", f"{server.url}/v1/count")
    for path, count in texts.items():
        reply = output_of(*curl, "-H", "Content-Type: text/plain", "--data-binary", f"@{path}")
        assert json.loads(reply)["count"] == count
    assert json.loads(output_of(*curl, "-d", '{"text": "hello world"}'))["count"] == 2


def test_nodes_fetch(server, texts):
    for path, count in texts.items():
        assert output_of(installed("node"), "-e", NODE, f"{server.url}/v1/count", path).split() == [str(count)] * 2


def test_javas_default_client(server, texts, tmp_path):
    (source := tmp_path / "Count.java").write_text(JAVA)
    replies = output_of(installed("java"), source, f"{server.url}/v1/count", *texts, *texts).splitlines()
    assert [json.loads(reply)["count"] for reply in replies] == [*texts.values()] * 2


def test_httpx_with_whole_and_streamed_bodies(server, texts):
    with httpx.Client(trust_env=False, headers={"content-type": "text/plain"}) as client:
        for path, count in texts.items():
            data = path.read_bytes()
            for content in (data, iter([data[:5], data[5:]])):
                assert client.post(f"{server.url}/v1/count", content=content).json()["count"] == count


@pytest.mark.parametrize("offer", [OFFER, ("Connection: Upgrade", "Upgrade: websocket")])
def test_an_offer_to_upgrade_is_declined_and_the_connection_goes_on(server, offer):
    plain = ("Content-Type: text/plain", *offer)
    requests = [post("/v1/count", b"a b", *plain), head(None, "/v1/count", *plain) + chunk(b"a b c") + chunk(b"")]
    with closing(connection(server, b"".join(requests * 2))) as opened, opened.makefile("rb") as file:
        assert [read_answer(file).json()["count"] for _ in range(4)] == [2, 3, 2, 3]


def test_a_client_that_has_finished_sending_still_gets_its_replies(server, texts):
    for path, count in texts.items():
        request = post("/v1/count", path.read_bytes(), "Content-Type: text/plain")
        with closing(connection(server, request * 2)) as opened, opened.makefile("rb") as file:
            opened.shutdown(socket.SHUT_WR)
            assert [read_answer(file).json()["count"] for _ in "12"] == [count] * 2
            assert read_answer(file) is None


def test_a_body_that_is_cut_short_is_never_counted(server):
    with closing(connection(server, head(11) + b"hello")) as opened:
        opened.shutdown(socket.SHUT_WR)
        assert b" 200 " not in opened.makefile("rb").read()


def test_expect_continue(server):
    headers = ("Content-Type: text/plain", "Expect: 100-continue")
    with closing(connection(server, head(3, "/v1/count", *headers))) as opened, opened.makefile("rb") as file:
        assert read_answer(file).status == 100
        opened.sendall(b"a b")
        assert read_answer(file).json()["count"] == 2
        opened.sendall(head(1 << 30, "/v1/count", *headers))
        refusal = read_answer(file)
        assert (refusal.status, refusal.headers["connection"], read_answer(file)) == (413, "close", None)


def test_the_body_of_a_refused_request_is_not_taken_for_the_next(server):
    inner = post("/v1/count", {"text": "a b c"})
    sent = post("/nowhere", inner) + post("/v1/count", {"text": "a"})
    with closing(connection(server, sent)) as opened, opened.makefile("rb") as file:
        assert (read_answer(file).status, read_answer(file).json()["count"]) == (404, 1)


@pytest.mark.parametrize(
    "sent",
    [
        b"nonsense\r\n\r\n",
        b"CONNECT localhost:1 HTTP/1.1\r\nHost: x\r\n\r\n",
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        head(1, "/v1/count", "Content-Length: 2") + b"ab",
        head(None) + b"zz\r\n",
        head(1, "/v1/count", "X-Long: " + "a" * 300_000) + b"a",
        head(None) + chunk(b"a") + b"0\r\n" + b"X-Trailer: a\r\n" * 30_000,
    ],
    ids=["nonsense", "proxy", "http2", "two lengths", "bad chunk", "long header", "long trailers"],
)
def test_a_broken_request_is_refused_after_those_before_it_are_answered(server, sent):
    with closing(connection(server, head(1) + b"a" + sent)) as opened, opened.makefile("rb") as file:
        first, refusal = read_answer(file), read_answer(file)
        assert (first.json()["count"], refusal.status, refusal.json()["error"]["code"]) == (1, 400, "unreadable_body")
        assert read_answer(file) is None


def test_a_trailer_is_not_a_header():
    with serving("-v", "tiny-bpe", env={"TOKENSERVE_API_KEYS": "one"}) as server:
        assert answer_to(server, head(None) + chunk(b"a") + b"0\r\nX-Api-Key: one\r\n\r\n").status == 401


def test_a_very_long_path_is_refused(server):
    assert server.post(f"/v1beta/models/{'a' * 1100}:countTokens", contents=[]).status_code == 400


@pytest.mark.parametrize(
    "sent",
    [
        b"POST /v1/count HTTP/1.1\r\nContent-Length: %b12\r\n\r\n" % (b"0" * 5000),
        b"POST /v1/count HTTP/1.0\r\nContent-Length: 12\r\nExpect: 100-continue\r\n\r\n",
    ],
    ids=["leading zeros", "HTTP/1.0 is not told to continue"],
)
def test_an_odd_head_before_a_late_body(server, sent):
    with closing(connection(server, sent)) as opened:
        server.post("/v1/count", text="The head has been read once this is answered.")
        opened.sendall(b'{"text":"a"}')
        assert read_answer(opened.makefile("rb")).json()["count"] == 1
