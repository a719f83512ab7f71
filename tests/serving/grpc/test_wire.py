"""What the server does with frames that no client library would send, and with clients that hold back."""

import gzip
import random
import socket

import pytest
from hyperframe.frame import GoAwayFrame, PingFrame
from tokenserve.serving.grpc.v1 import tokenizer_pb2 as messages

from tests.frames import FIRST_WINDOW, SHUT_WINDOW, RawClient, data, opening, prefixed, unary, widen
from tests.rpc_clients import call, serving_both
from tests.servers import wait_for
from tests.serving.grpc.fuzzing import fuzz_connection
from tests.wire import post

pytestmark = pytest.mark.xdist_group("grpc")

A = 257  # " a" in GPT-2's vocabulary.
COUNT = messages.CountRequest(model="gpt2", text=" a a").SerializeToString()
KEY = {"x-api-key": "key"}
GZIP = {"grpc-encoding": "gzip"}
NO_ERROR, REFUSED_STREAM, CANCEL = 0, 7, 8


def counts(reply):
    return [each.count for each in reply.messages(messages.CountResponse)]


@pytest.mark.parametrize(
    ("metadata", "sent", "status", "cause"),
    [
        ({}, b"", "INVALID_ARGUMENT", "before a whole message"),
        ({}, prefixed(COUNT)[:-1], "INVALID_ARGUMENT", "before a whole message"),
        ({}, prefixed(COUNT) * 2, "INVALID_ARGUMENT", "takes one message"),
        ({}, prefixed(b"\xff"), "INVALID_ARGUMENT", "not a CountRequest"),
        ({}, prefixed(COUNT, flag=2), "INTERNAL", "flag is 2"),
        ({}, prefixed(COUNT, flag=1), "INTERNAL", "names no compression"),
        ({"grpc-encoding": "snappy"}, prefixed(COUNT, flag=1), "UNIMPLEMENTED", "use gzip or deflate"),
        (GZIP, prefixed(COUNT, flag=1), "INVALID_ARGUMENT", "not valid gzip"),
        (GZIP, prefixed(gzip.compress(COUNT)[:-4], flag=1), "INVALID_ARGUMENT", "cut short"),
        (GZIP, prefixed(gzip.compress(bytes(1_000_000)) * 50, flag=1), "RESOURCE_EXHAUSTED", "over 5,000,000"),
        ({"grpc-timeout": "1s"}, prefixed(COUNT), "INTERNAL", "grpc-timeout '1s'"),
        ({"grpc-timeout": "123456789S"}, prefixed(COUNT), "INTERNAL", "grpc-timeout"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_call_is_told_why_and_the_connection_goes_on(server, metadata, sent, status, cause):
    with RawClient(server.grpc_port, opening(1, "Count", metadata) + data(1, sent, is_last=True)) as client:
        reply = client.reply(1)
        assert (reply.status, reply.body) == (status, b"")
        assert reply.metadata["grpc-accept-encoding"] == "identity, deflate, gzip"
        assert cause in reply.details
        client.send(unary(3, "Count", COUNT))
        assert counts(client.reply(3)) == [2]


@pytest.mark.parametrize(("metadata", "status"), [({"content-type": "text/plain"}, "415"), ({":method": "PUT"}, "405")])
def test_another_protocol_gets_a_status_of_http(server, metadata, status):
    with RawClient(server.grpc_port, unary(1, "Count", COUNT, metadata)) as client:
        assert client.reply(1).metadata[":status"] == status


def test_every_call_of_a_connection_that_is_dropped_is_logged(server):
    calls = b"".join(opening(stream, "Count", {"x-request-id": "dropped"}) for stream in range(1, 200, 2))
    with RawClient(server.grpc_port, calls + PingFrame().serialize() * 2000) as client:
        client.read_until()
    wait_for(lambda: len(server.logged(request_id="dropped", status="INTERNAL")) == 100)


def test_every_call_of_a_connection_that_closes_at_shutdown_is_logged():
    calls = b"".join(opening(stream, "Count", {"x-request-id": "left"}) for stream in range(1, 6000, 2))
    with serving_both("--vocabulary", "tiny-bpe", "--access-log", "--drain-seconds", "0") as server:
        with RawClient(server.grpc_port, calls) as client:
            client.catch_up()
            server.process.terminate()
            client.read_until(lambda: client.of_kind(GoAwayFrame))
        server.process.wait()
        assert len(server.logged(request_id="left")) == 3000


def test_http_1_is_closed_and_logged(server):
    with socket.create_connection(("127.0.0.1", server.grpc_port)) as opened:
        opened.sendall(post("/v1/count", {"text": "a"}))
        wait_for(lambda: "does not speak HTTP/2" in server.log)


def test_a_message_that_is_too_large_is_refused_at_its_length(server):
    with RawClient(server.grpc_port, opening(1, "Count") + data(1, b"\0" + (5_000_001).to_bytes(4, "big"))) as client:
        reply = client.reply(1)
        client.read_until(lambda: reply.reset_code is not None)
        assert (reply.status, reply.reset_code, client.granted[1]) == ("RESOURCE_EXHAUSTED", NO_ERROR, 0)


def test_a_stream_that_is_not_read_gets_no_more_window_and_holds_up_no_other(server):
    one = prefixed(messages.DecodeRequest(model="gpt2", ids=[A] * 50))
    many = FIRST_WINDOW // len(one)
    with RawClient(server.grpc_port, opening(1, "DecodeStream") + data(1, one * many), SHUT_WINDOW) as client:
        client.send(unary(3, "Count", COUNT) + widen(3, 100))
        assert counts(client.reply(3)) == [2]
        client.catch_up()
        assert client.granted[1] == 0
        assert server.metric("bytes_in_flight") > FIRST_WINDOW // 2
        client.send(widen(1, 1 << 20) + widen(0, 1 << 20))
        client.read_until(lambda: client.granted[1])
        client.send(data(1, b"", is_last=True))
        assert [each.text for each in client.reply(1).messages(messages.DecodeResponse)] == [" a" * 50] * many
    wait_for(lambda: server.metric("bytes_in_flight") == 0)


def test_a_small_reply_overtakes_a_large_one(server):
    large = messages.DecodeRequest(model="gpt2", ids=[3880] * 4000)  # Its token is 32 hyphens.
    with RawClient(server.grpc_port, unary(1, "Decode", large) + widen(1, 1 << 20)) as client:
        client.read_until(lambda: len(client.replies[1].body) == FIRST_WINDOW)
        client.send(unary(3, "Count", COUNT))
        client.read_until(lambda: client.replies[3].metadata)
        client.send(widen(0, 100))
        client.catch_up()
        assert counts(client.replies[3]) == [2]


def test_damaged_frames_harm_no_other_call(server):
    for seed in range(80):
        fuzz_connection(server.grpc_port, random.Random(seed))
    wait_for(lambda: server.metric("requests_in_flight") == server.metric("bytes_in_flight") == 0)
    assert "Traceback" not in server.log


@pytest.fixture(scope="module")
def little_room():
    limits = ("--max-bytes-in-flight=3000000", "--max-requests-in-flight=4")
    with serving_both("-v", "tiny-bpe", *limits, env={"TOKENSERVE_API_KEYS": "key"}, headers=KEY) as server:
        yield server


def test_a_call_without_a_key_is_refused_at_its_headers(little_room):
    with RawClient(little_room.grpc_port, opening(1, "Count")) as client:
        assert client.reply(1).status == "UNAUTHENTICATED"


def test_bytes_count_as_they_arrive_and_a_slow_sender_gives_way(little_room):
    server, sent = little_room, prefixed(bytes(2_900_000))[:-1]
    with RawClient(server.grpc_port, opening(1, "Count", KEY)) as client:
        for start in range(0, len(sent), 16_384):
            client.read_until(lambda: start + 16_384 <= FIRST_WINDOW + client.granted[1])  # noqa: B023
            client.send(data(1, sent[start : start + 16_384]))
        wait_for(lambda: server.metric("bytes_in_flight") >= len(sent))
        wait_for(lambda: server.post("/v1/count", text="a" * 500_000).status_code == 200)
        assert client.reply(1).status == "UNAVAILABLE"


def test_a_reply_that_is_not_read_gives_way(little_room):
    server, sent = (
        little_room,
        prefixed(gzip.compress(messages.EncodeRequest(text="\1" * 3_000_000).SerializeToString()), 1),
    )
    with RawClient(server.grpc_port, opening(1, "Encode", KEY | GZIP) + data(1, sent, True), SHUT_WINDOW) as client:
        client.read_until(lambda: client.replies[1].metadata)
        assert server.metric("bytes_in_flight") >= 3_000_000
        wait_for(lambda: server.post("/v1/count", text="a" * 500_000).status_code == 200)
        assert client.reply(1).reset_code == REFUSED_STREAM


def test_waiting_calls_are_bounded_and_those_without_a_key_push_out_only_their_own(little_room):
    watches = b"".join(unary(stream, "/grpc.health.v1.Health/Watch", b"") for stream in range(3, 21, 2))
    with RawClient(little_room.grpc_port, opening(1, "DecodeStream", KEY) + watches) as client:
        client.reply(3)
        client.send(data(1, b"", is_last=True))
        client.reply(1)
        assert {stream: reply.status for stream, reply in client.replies.items() if reply.status} == {
            1: "OK",
            3: "UNAVAILABLE",
        }


@pytest.mark.slow
def test_clients_that_stall_run_out_of_time():
    def answering_pings(client, condition):
        while not (condition() or client.is_closed):
            client.others = [frame for frame in client.others if not isinstance(frame, PingFrame)]
            client.read_until(lambda: condition() or client.of_kind(PingFrame))
            client.send(
                b"".join(PingFrame(0, p.opaque_data, flags=["ACK"]).serialize() for p in client.of_kind(PingFrame))
            )

    with serving_both("-v", "gpt2", "--header-timeout=1", "--body-timeout=1", "--keep-alive=2") as server:
        calls = opening(1, "Count") + opening(3, "DecodeStream") + unary(5, "Count", COUNT)
        with (
            RawClient(server.grpc_port, calls, SHUT_WINDOW) as slow,
            RawClient(server.grpc_port, unary(1, "/grpc.health.v1.Health/Watch", b"")) as frozen,
        ):
            answering_pings(slow, lambda: slow.of_kind(GoAwayFrame))
            assert [slow.replies[stream].details for stream in (1, 3)] == [
                f"no message arrived for {seconds} seconds" for seconds in (1, 2)
            ]
            assert slow.replies[5].reset_code == CANCEL
            assert [frame.error_code for frame in slow.of_kind(GoAwayFrame)] == [NO_ERROR]
            assert (frozen.reply(1).status, frozen.is_closed) == (None, True)
        assert call(server.channel, "Count", text=" a").count == 1
