"""However the server stops, every call ends in an answer or in UNAVAILABLE."""

import ssl
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from hyperframe.frame import GoAwayFrame, PingFrame
from tokenserve.serving.grpc.v1 import tokenizer_pb2 as messages

from tests.frames import RawClient, data, opening, prefixed, unary
from tests.rpc_clients import OWN_CONNECTION, call, serving_both
from tests.servers import certificate, wait_for

COUNT = messages.CountRequest(text=" a a")


def test_goaway_lets_calls_that_are_on_their_way_finish_and_ends_those_that_never_do():
    options = ("-v", "gpt2", "--drain-seconds=0", "--shutdown-timeout=1")
    with (
        serving_both(*options) as server,
        RawClient(server.grpc_port, opening(1, "Count") + opening(3, "Count")) as client,
    ):
        watching = health_pb2_grpc.HealthStub(server.channel).Watch(health_pb2.HealthCheckRequest())
        assert next(watching).status == health_pb2.HealthCheckResponse.SERVING
        client.catch_up()
        client.others.clear()
        server.process.terminate()
        client.read_until(lambda: client.of_kind(GoAwayFrame) and client.of_kind(PingFrame))
        answer = PingFrame(0, client.of_kind(PingFrame)[0].opaque_data, flags=["ACK"]).serialize()
        client.send(unary(5, "Count", COUNT) + answer + data(1, prefixed(COUNT), is_last=True))
        client.read_until()
        assert [frame.last_stream_id for frame in client.of_kind(GoAwayFrame)] == [2**31 - 1, 5]
        assert [client.replies[stream].status for stream in (1, 3, 5)] == ["OK", "UNAVAILABLE", "OK"]
        assert next(watching).status == health_pb2.HealthCheckResponse.NOT_SERVING
        with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
            next(watching)
        assert server.process.wait(30) == 0


@pytest.mark.parametrize("has_tls", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_busy_callers_get_an_answer_or_unavailable(has_tls, tmp_path):
    def call_until_refused(tokens):
        with new_channel() as channel:
            while True:
                try:
                    assert call(channel, "Encode", text=" a" * tokens).count == tokens
                    answered[tokens] += 1
                except grpc.RpcError as error:
                    return error.code().name

    def new_channel():
        if has_tls:
            return grpc.secure_channel(server.target, grpc.ssl_channel_credentials(cert.read_bytes()), OWN_CONNECTION)
        return grpc.insecure_channel(server.target, OWN_CONNECTION)

    options, more, sizes, answered = ["-v", "gpt2", "--drain-seconds=0"], {}, [1, 2, 20_000, 500_000], Counter()
    if has_tls:
        cert, key = certificate(tmp_path)
        options += ["--tls-cert", cert, "--tls-key", key]
        more["verify"] = ssl.create_default_context(cafile=cert)
    with ThreadPoolExecutor(len(sizes)) as pool, serving_both(*options, **more) as server:
        endings = pool.map(call_until_refused, sizes)
        wait_for(lambda: len(answered) == len(sizes))
        server.process.terminate()
        assert set(endings) == {"UNAVAILABLE"}
        assert server.process.wait(30) == 0
        assert not server.logged(message="request")  # No call that had reached the server failed.
