"""The cases of gRPC's interoperability tests that apply to us, under their own names and with our methods.

The others need a cloud's credentials, compressed replies or a load balancer. Those of HTTP/2 are written for a faulty
server and a real client, so here the roles are reversed.
"""

import gzip
import json
import queue
from contextlib import contextmanager

import grpc
import pytest
from hyperframe.frame import PingFrame
from tokenserve.serving.grpc.v1 import tokenizer_pb2 as messages

from tests.frames import RawClient, data, opening, prefixed
from tests.rpc_clients import call, serving_both, stream
from tests.servers import wait_for

pytestmark = pytest.mark.xdist_group("grpc")

A = 257  # " a" in GPT-2's vocabulary.
LARGE = {"model": "gpt2", "text": " a" * (271_828 // 2)}
STREAM = "/tokenserve.v1.Tokenizer/DecodeStream"


def ids(count):
    return messages.DecodeRequest(model="gpt2", ids=[A] * count)


@contextmanager
def open_stream(server, **options):
    sent = queue.SimpleQueue()
    try:
        yield sent, stream(server.channel, iter(sent.get, None), **options)
    finally:
        sent.put(None)


@contextmanager
def one_more_is_cancelled(server):
    before = server.metric("requests_total", route=STREAM, status="CANCELLED")
    yield
    wait_for(lambda: server.metric("requests_total", route=STREAM, status="CANCELLED") == before + 1)


def failure(action):
    with pytest.raises(grpc.RpcError) as caught:
        action()
    return caught.value.code().name, caught.value.details()


def test_empty_unary(server):
    assert call(server.channel, "ListModels").default_model == "smollm2"


@pytest.mark.parametrize("compression", list(grpc.Compression))
@pytest.mark.parametrize("fields", [LARGE, {"model": "gpt2", "text": " a" * 100}], ids=["large", "small"])
def test_large_unary_and_client_compressed_unary(server, compression, fields):
    assert call(server.channel, "Encode", compression=compression, **fields).ids == [A] * (len(fields["text"]) // 2)


def test_concurrent_large_unary(server):
    count = server.channel.unary_unary("/tokenserve.v1.Tokenizer/Count", None, messages.CountResponse.FromString)
    calls = [count.future(messages.CountRequest(**LARGE).SerializeToString()) for _ in range(20)]
    assert {each.result().count for each in calls} == {271_828 // 2}


@pytest.mark.parametrize("sizes", [(27_182, 8, 1828, 45_904), (31_415, 9, 2653, 58_979)])
def test_client_streaming_and_server_streaming(server, sizes):
    assert [reply.text for reply in stream(server.channel, map(ids, sizes))] == [" a" * size for size in sizes]


def test_client_compressed_streaming(server):
    sent = prefixed(gzip.compress(ids(7182).SerializeToString()), flag=1) + prefixed(ids(5904))
    with RawClient(server.grpc_port, opening(1, STREAM, {"grpc-encoding": "gzip"}) + data(1, sent, True)) as client:
        assert [each.text for each in client.reply(1).messages(messages.DecodeResponse)] == [" a" * 7182, " a" * 5904]


def test_ping_pong(server):
    with open_stream(server) as (sent, replies):
        for size in (31_415, 9, 2653, 58_979):
            sent.put(ids(size))
            assert next(replies).text == " a" * size
    assert (list(replies), replies.code()) == ([], grpc.StatusCode.OK)


def test_empty_stream(server):
    replies = stream(server.channel, iter([]))
    assert (list(replies), replies.code()) == ([], grpc.StatusCode.OK)


def test_custom_metadata(server):
    metadata = [("x-request-id", "mine"), ("x-grpc-test-echo-trailing-bin", b"\xab\xab\xab")]
    _, counted = server.channel.unary_unary("/tokenserve.v1.Tokenizer/Count").with_call(b"", metadata=metadata)
    assert list(replies := stream(server.channel, iter([ids(1)]), metadata=metadata))
    assert [dict(each.trailing_metadata())["x-request-id"] for each in (counted, replies)] == ["mine", "mine"]


def test_status_code_and_message(server):
    expected = server.post("/v1/decode", model="gpt2", ids=[A, 999_999]).json()["error"]["message"]
    assert failure(lambda: call(server.channel, "Decode", model="gpt2", ids=[A, 999_999])) == (
        "INVALID_ARGUMENT",
        expected,
    )
    replies = stream(server.channel, iter([ids(1), messages.DecodeRequest(ids=[999_999]), ids(1)]))
    assert next(replies).text == " a"
    assert failure(lambda: next(replies)) == ("INVALID_ARGUMENT", expected)


def test_special_status_message(tmp_path):
    special = "\t\ntest with whitespace\r\nand Unicode BMP ☺ and non-BMP 😈 100%25\t\n"
    (tmp_path / "echo.jinja").write_text("{{ raise_exception(messages[0].content) }}")
    (config := tmp_path / "config.toml").write_text(
        'vocabulary = [{source = "tiny-bpe", chat_template = "echo.jinja"}]'
    )
    chat = {"messages": [{"role": "user", "content": special}]}
    with serving_both("--config", config) as server:
        expected = server.post("/v1/count", **chat).json()["error"]["message"]
        assert special.strip() in expected
        assert failure(lambda: call(server.channel, "Count", chat_json=json.dumps(chat)))[1] == expected


@pytest.mark.parametrize("path", ["/tokenserve.v1.Tokenizer/Other", "/other.Service/Count"])
def test_unimplemented_method_and_unimplemented_service(server, path):
    assert failure(lambda: server.channel.unary_unary(path)(b""))[0] == "UNIMPLEMENTED"


def test_cancel_after_begin(server):
    with one_more_is_cancelled(server), open_stream(server) as (_, replies):
        call(server.channel, "Count")  # Its answer shows that the stream has reached the server.
        replies.cancel()
        assert replies.code() == grpc.StatusCode.CANCELLED


def test_cancel_after_first_response(server):
    with one_more_is_cancelled(server), open_stream(server) as (sent, replies):
        sent.put(ids(27_182))
        assert next(replies).text == " a" * 27_182
        replies.cancel()
        assert replies.code() == grpc.StatusCode.CANCELLED


def test_timeout_on_sleeping_server(server):
    """A client library would end the call by itself, so this one shows that the server does."""
    with one_more_is_cancelled(server), RawClient(server.grpc_port) as client:
        client.send(opening(1, STREAM, {"grpc-timeout": "1m"}) + data(1, prefixed(ids(1))))
        assert client.reply(1).status == "DEADLINE_EXCEEDED"


def test_ping(server):
    with RawClient(server.grpc_port, b"".join(PingFrame(0, b"%8d" % n).serialize() for n in range(4))) as client:
        client.read_until(lambda: len(client.of_kind(PingFrame)) == 4)
        assert [int(ping.opaque_data) for ping in client.of_kind(PingFrame)] == [0, 1, 2, 3]


@pytest.mark.parametrize("padding", [0, 255])
def test_data_frame_padding_and_no_df_padding_sanity_test(server, padding):
    """With padding, the message takes the window several times over."""
    sent, spent = prefixed(messages.CountRequest(model="gpt2", text=" a" * 2000)), 0
    with RawClient(server.grpc_port, opening(1, "Count")) as client:
        for start in range(0, len(sent), 5):
            spent += 5 + padding + bool(padding)
            client.read_until(lambda: spent <= 65_535 + client.granted[1])  # noqa: B023
            client.send(data(1, sent[start : start + 5], is_last=start + 5 >= len(sent), padding=padding))
        assert [reply.count for reply in client.reply(1).messages(messages.CountResponse)] == [2000]
