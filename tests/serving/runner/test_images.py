"""How the server holds, caches and downloads images. Every host here is the tests' own, on loopback."""

import json
import ssl
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from tests.chat.images.files import data_url, saved
from tests.chat.images.vision_folders import vision_folder
from tests.image_hosts import PICTURE, chat_of, image_host
from tests.rpc_clients import call, serving_both
from tests.servers import certificate, run, serving, wait_for

pytestmark = pytest.mark.xdist_group("image downloads")

# Qwen2.5-VL has a token for each square of 28 pixels, and the template writes nothing else.
TOKENS = 4
LIMITS = ("--max-body-bytes=3000000", "--max-bytes-in-flight=4000000", "--max-requests-in-flight=16")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return f"--vocabulary=m={vision_folder(tmp_path_factory.mktemp('model'), 'qwen2.5-vl')}"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    return certificate(tmp_path_factory.mktemp("keys"))


@pytest.fixture(scope="module")
def server(model, keys):
    env = {"TOKENSERVE_ALLOWED_MEDIA_DOMAIN": "127.0.0.1", "SSL_CERT_FILE": str(keys[0])}
    with serving_both(model, *LIMITS, "--cache-policy=always", "--log-level=debug", env=env) as running:
        yield running
        wait_for(lambda: running.metric("requests_in_flight") == running.metric("bytes_in_flight") == 0)
        assert "SECRET" not in running.log


@pytest.fixture
def host():
    with image_host() as running:
        yield running


def count(server, *urls):
    """The count, or the error."""
    reply = server.post("/v1/count", messages=chat_of(*urls)).json()
    assert "SECRET" not in str(reply)
    return reply.get("error") or reply["count"]


def test_nothing_is_downloaded_by_default(model, host):
    with serving(model) as server:
        assert "--allowed-media-domain" in count(server, f"{host.url}/picture")["message"]
    assert not host.seen


def test_a_linked_image_is_the_same_as_one_that_is_sent(server, host):
    def features(url):
        return server.ok("/v1/chat/completions/render", model="m", messages=chat_of(url, url))["features"]

    for path in ("picture", "gzipped", "redirect?to=/picture"):
        assert features(f"{host.url}/{path}") == features(data_url(PICTURE))
    assert len(host.seen) == 4
    assert not any("cookie" in headers for _, headers in host.seen)


def test_every_interface_downloads(server, host):
    url = f"{host.url}/picture"
    messages = chat_of(url)
    anthropic = [{"role": "user", "content": [{"type": "image", "source": {"type": "url", "url": url}}]}]
    responses = [{"role": "user", "content": [{"type": "input_image", "image_url": url, "detail": "auto"}]}]
    turns = [*chat_of(f"{url}?n=1"), {"role": "assistant", "content": "a"}, *messages]
    counts = [
        server.ok("/tokenize", model="m", messages=messages)["count"],
        server.ok("/v1/encode", messages=messages)["count"],
        server.ok("/v1/truncate", messages=turns, max_tokens=TOKENS)["count"],
        server.ok("/v1/estimate", model="m", messages=messages)["input_tokens"],
        server.ok("/v1/messages/count_tokens", model="m", messages=anthropic)["input_tokens"],
        server.ok("/v1/responses/input_tokens", model="m", input=responses)["input_tokens"],
        call(server.channel, "Count", chat_json=json.dumps({"messages": messages})).count,
    ]
    assert counts == [TOKENS] * len(counts)
    with pytest.raises(grpc.RpcError, match="allowed-media-domain"):
        call(server.channel, "Count", chat_json=json.dumps({"messages": chat_of(f"{host.unlisted_url}/picture")}))


def test_a_host_that_is_not_listed_is_never_asked(server, host):
    with image_host() as other:
        unlisted = f"{other.unlisted_url}/picture?key=SECRET"
        disguised = unlisted.replace("//", "//127.0.0.1@")
        for url in (unlisted, disguised, f"{host.url}/redirect?to={unlisted}"):
            error = count(server, f"{host.url}/picture", url)
            assert (error["code"], error["param"]) == ("unsupported_content", "messages[0].content[1]")
            assert "'localhost'" in error["message"]
        assert not other.seen


def test_a_certificate_is_checked(server, keys, tmp_path):
    for pair, is_trusted in ((keys, True), (certificate(tmp_path), False)):
        (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(*pair)
        with image_host(tls) as host:
            assert (count(server, f"{host.url}/picture") == TOKENS) == is_trusted == bool(host.seen)


@pytest.mark.parametrize(
    ("path", "fault"),
    [
        ("missing?key=SECRET", "status 404"),
        ("short", "connection"),
        ("redirect", "over 5 times"),
        ("redirect?to=file:SECRET", "http or https"),
        ("endless", "3,000,000 bytes"),
        ("bomb", "3,000,000 bytes"),
    ],
)
def test_a_download_that_goes_wrong_says_how(server, host, path, fault):
    assert fault in count(server, f"{host.url}/{path}")["message"]


def test_links_are_limited_in_number_and_count_each_time(server, host):
    assert count(server, *(f"{host.url}/picture?n={n}" for n in range(129)))["limit"] == 128
    assert not host.seen
    host.picture = PICTURE + bytes(1_000_000)
    assert count(server, *[f"{host.url}/picture"] * 2) == 2 * TOKENS
    assert count(server, *[f"{host.url}/picture"] * 3)["limit"] == 3_000_000


def test_downloads_have_a_deadline(model, host):
    with serving(model, "--allowed-media-domain=127.0.0.1", "--media-timeout=0.2") as server:
        for path in ("stall", "drip"):
            assert "0.2 seconds" in count(server, f"{host.url}/{path}")["message"]


def test_stalled_downloads_hold_their_bytes_and_no_thread(model, host):
    # Under the other tests' limits, what the worker imports as it goes could make it short of memory.
    limits = ("--max-body-bytes=12000000", "--max-bytes-in-flight=16000000", "--max-requests-in-flight=16")
    host.picture = PICTURE + bytes(10_000_000)
    with serving(model, "--allowed-media-domain=127.0.0.1", *limits) as server, ThreadPoolExecutor(2) as pool:
        waiting = [pool.submit(count, server, f"{host.url}/picture", f"{host.url}/drip")]
        wait_for(lambda: server.metric("bytes_in_flight") > 10_000_000)
        assert count(server, f"{host.url}/picture")["code"] == "overloaded"
        waiting.append(pool.submit(count, server, f"{host.url}/drip"))
        wait_for(lambda: [path for path, _ in host.seen].count("/drip") == 2)
        assert "too many downloads" in count(server, f"{host.url}/gzipped")["message"]
        assert server.ok("/v1/count", text="a" * 100_000)["count"] == 100_000
        host.closing.set()
        assert all("not an image" in each.result()["message"] for each in waiting)


def test_a_chat_with_an_image_is_not_cached(server, host):
    lookups = server.metric("cache_lookups_total")
    for size, tokens in (((56, 56), 4), ((56, 56), 4), ((84, 56), 6)):
        host.picture = saved("PNG", size=size)
        assert count(server, f"{host.url}/picture") == count(server, data_url(host.picture)) == tokens
    assert server.metric("cache_lookups_total") == lookups
    server.ok("/v1/count", messages=[{"role": "user", "content": [{"type": "text", "text": "an image"}]}])
    wait_for(lambda: server.metric("cache_lookups_total") > lookups)


def test_a_host_is_listed_by_its_name_alone():
    assert "is not a host" in run("serve", "--allowed-media-domain", "https://127.0.0.1/").stderr
