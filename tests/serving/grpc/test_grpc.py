import json
import queue
import ssl
import subprocess
import sys
import time
from pathlib import Path

import grpc
import pytest
from google.protobuf import descriptor_pb2
from google.protobuf.json_format import MessageToDict, ParseDict
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from tokenserve.serving.grpc.v1 import tokenizer_pb2 as messages

from tests.rpc_clients import OWN_CONNECTION, call, serving_both, stream
from tests.servers import certificate, wait_for
from tests.texts import PROSE

pytestmark = pytest.mark.xdist_group("grpc")

TEXT = "Größe 🧪 prüfen"


def without_json_names(file):
    return [line for line in str(file).splitlines() if "json_name" not in line]


def health(channel):
    return health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=30).status


def test_the_same_answers_as_http(server):
    fields = {
        "model": "bert-base-uncased",
        "text": TEXT,
        "text_pair": "b",
        "pieces": True,
        "offsets": "byte",
        "add_special_tokens": True,
    }
    expected, reply = server.ok("/v1/encode", **fields), call(server.channel, "Encode", **fields)
    flat = [point for span in expected["offsets"] for point in span]
    assert MessageToDict(reply, preserving_proto_field_name=True) == expected | {
        "offsets": flat,
        "count": str(expected["count"]),
    }
    texts = [TEXT, "", "b"]
    sequences = [result["ids"] for result in server.ok("/v1/encode/batch", texts=texts)["results"]]
    assert [list(result.ids) for result in call(server.channel, "EncodeBatch", texts=texts).results] == sequences
    assert [result.count for result in call(server.channel, "CountBatch", texts=texts).results] == list(
        map(len, sequences)
    )
    assert [
        result.text
        for result in call(server.channel, "DecodeBatch", sequences=[{"ids": ids} for ids in sequences]).results
    ] == texts
    assert (call(server.channel, "Count").count, call(server.channel, "Decode", ids=sequences[0]).text) == (0, TEXT)
    chat = {"messages": [{"role": "user", "content": TEXT}]}
    assert (
        list(call(server.channel, "Encode", chat_json=json.dumps(chat)).ids) == server.ok("/v1/encode", **chat)["ids"]
    )
    assert call(server.channel, "ListModels").data[1].special_tokens["[CLS]"] == 101
    assert server.metric("requests_total", route="/tokenserve.v1.Tokenizer/Encode", status="OK") == 2


@pytest.mark.parametrize(
    ("name", "path", "fields", "status"),
    [
        ("Count", "/v1/count", {"text": "a", "model": "nope"}, "NOT_FOUND"),
        ("Decode", "/v1/decode", {"ids": [5, 999_999]}, "INVALID_ARGUMENT"),
        ("Encode", "/v1/encode", {"text": "a", "offsets": "words"}, "INVALID_ARGUMENT"),
        ("CountBatch", "/v1/count/batch", {"texts": ["a"] * 9}, "RESOURCE_EXHAUSTED"),
    ],
)
def test_the_same_errors_as_http(server, name, path, fields, status):
    expected = server.post(path, **fields).json()["error"]
    with pytest.raises(grpc.RpcError) as caught:
        call(server.channel, name, **fields)
    error = caught.value
    assert (error.code().name, error.details()) == (status, expected["message"])
    assert dict(error.trailing_metadata())["tokenserve-code"] == expected["code"]


def test_a_stream_joins_to_the_text_and_one_that_is_dropped_leaves_nothing(server):
    ids = server.ok("/v1/encode", text=TEXT)["ids"]
    parts = [reply.text for reply in stream(server.channel, (messages.DecodeRequest(ids=[id]) for id in ids))]
    assert ("".join(parts), len(parts)) == (TEXT, len(ids))
    waiting = queue.Queue()
    waiting.put(messages.DecodeRequest(ids=ids))
    next(replies := stream(server.channel, iter(waiting.get, None)))
    replies.cancel()
    waiting.put(None)
    wait_for(lambda: server.metric("requests_in_flight") == 0)


def test_truncate_chunk_and_the_chat_options_are_those_of_http(server):
    fields = {"model": "bert-base-uncased", "text": PROSE, "max_tokens": 20}
    cut, expected = (
        call(server.channel, "Truncate", keep="end", **fields),
        server.ok("/v1/truncate", keep="end", **fields),
    )
    assert (cut.text, cut.count, cut.truncated) == (expected["text"], expected["count"], True)
    chunks = call(server.channel, "Chunk", overlap=3, **fields).chunks
    found = [{name: getattr(chunk, name) for name in ("text", "start", "end", "count")} for chunk in chunks]
    assert found == server.ok("/v1/chunk", overlap=3, **fields)["chunks"]
    chat = {"messages": [{"role": "user", "content": "Hi"}]}
    for option in ({"add_generation_prompt": False}, {"continue_final_message": True}):
        ids = server.ok("/v1/encode", **chat, **option)["ids"]
        assert call(server.channel, "Encode", chat_json=json.dumps(chat), **option).ids == ids
        assert call(server.channel, "Count", chat_json=json.dumps(chat), **option).count == len(ids)
    assert call(server.channel, "Count", model="bert-base-uncased", text="red", text_pair="red fox").count == 3


def test_an_estimate_is_that_of_http(server):
    body = {"model": "smollm2", "messages": [{"role": "user", "content": TEXT}], "max_tokens": 100_000}
    options = {"output_tokens": 7, "cached_tokens": 3, "api": "openai-chat", "at": "2026-01-31"}
    expected = server.client.post("/v1/estimate", json=body, params=options).json()
    reply = call(server.channel, "Estimate", request_json=json.dumps(body), **options)
    assert reply == ParseDict(expected, messages.EstimateResponse())
    assert reply.context.remaining < 0 < reply.input_tokens
    assert reply.cost.total
    with pytest.raises(grpc.RpcError, match="INVALID_ARGUMENT"):
        call(server.channel, "Estimate", model="smollm2")


def test_health(server):
    stub, status = health_pb2_grpc.HealthStub(server.channel), health_pb2.HealthCheckResponse
    listed = stub.List(health_pb2.HealthListRequest()).statuses
    assert dict(listed) == dict.fromkeys(["", "tokenserve.v1.Tokenizer"], status(status=status.SERVING))
    assert health(server.channel) == status.SERVING
    with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
        stub.Check(unknown := health_pb2.HealthCheckRequest(service="other"))
    assert next(stub.Watch(unknown)).status == status.SERVICE_UNKNOWN


def test_reflection(server):
    database = ProtoReflectionDescriptorDatabase(server.channel)
    reflection = [f"grpc.reflection.{version}.ServerReflection" for version in ("v1", "v1alpha")]
    assert database.get_services() == ["grpc.health.v1.Health", *reflection, "tokenserve.v1.Tokenizer"]
    ours = database.FindFileContainingSymbol("tokenserve.v1.Tokenizer.Count")
    assert ours == descriptor_pb2.FileDescriptorProto.FromString(messages.DESCRIPTOR.serialized_pb)
    assert ProtoReflectionDescriptorDatabase(server.channel).FindFileByName(ours.name) == ours
    assert not database.FindAllExtensionNumbers("tokenserve.v1.CountRequest")
    with pytest.raises(KeyError):
        database.FindFileContainingSymbol("tokenserve.v1.Nothing")


@pytest.mark.parametrize("module", [health_pb2, reflection_pb2])
def test_the_standard_services_are_defined_as_in_grpcio(server, module):
    theirs = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
    service = f"{theirs.package}.{theirs.service[0].name}"
    ours = ProtoReflectionDescriptorDatabase(server.channel).FindFileContainingSymbol(service)
    for file in (ours, theirs):
        file.ClearField("name")
        file.ClearField("options")
    assert without_json_names(ours) == without_json_names(theirs)


def test_keys_and_tls(tmp_path):
    cert, key = certificate(tmp_path)
    options = {"env": {"TOKENSERVE_API_KEYS": "one"}, "verify": ssl.create_default_context(cafile=cert)}
    with (
        serving_both("-v", "tiny-bpe", "--tls-cert", cert, "--tls-key", key, **options) as server,
        grpc.secure_channel(server.target, grpc.ssl_channel_credentials(cert.read_bytes()), OWN_CONNECTION) as channel,
    ):
        assert health(channel) == health_pb2.HealthCheckResponse.SERVING
        assert call(channel, "Count", [("authorization", "Bearer one")], text="a").count == 1
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            call(channel, "Count", text="a")


@pytest.mark.slow
def test_two_workers_answer_and_drain():
    with serving_both("-v", "gpt2", "--workers=2", "--drain-seconds=1", "--access-log") as server:

        def both_answer():
            with grpc.insecure_channel(server.target, OWN_CONNECTION) as channel:
                assert call(channel, "Count", text="hello world").count == 2
            return len({json.loads(line)["pid"] for line in server.log.splitlines() if "Tokenizer/Count" in line}) == 2

        wait_for(both_answer)
        waiting = queue.Queue()
        waiting.put(messages.DecodeRequest(ids=[31373]))
        replies = stream(server.channel, iter(waiting.get, None))
        assert next(replies).text == "hello"
        server.process.terminate()
        wait_for(lambda: health(server.channel) == health_pb2.HealthCheckResponse.NOT_SERVING)
        for _ in range(16):  # A stream that is in use outlasts the drain, and the wait for an idle one.
            waiting.put(messages.DecodeRequest(ids=[995]))
            assert next(replies).text == " world"
            with pytest.raises(subprocess.TimeoutExpired):
                server.process.wait(0.25)
        for request in (messages.DecodeRequest(ids=[995]), None):
            waiting.put(request)
        assert [reply.text for reply in replies] == [" world"]
        assert server.process.wait(30) == 0


def test_the_generated_code_is_the_protos(tmp_path):
    def compiled(folder, *names):
        command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{folder}", f"--descriptor_set_out={tmp_path}/set"]
        subprocess.run([*command, *names], check=True)
        return descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "set").read_bytes())

    path = Path(messages.__file__)
    committed = descriptor_pb2.FileDescriptorProto.FromString(messages.DESCRIPTOR.serialized_pb)
    assert without_json_names(*compiled(path.parents[4], committed.name).file) == without_json_names(committed)
    standard = path.parents[1] / "standard"
    committed = descriptor_pb2.FileDescriptorSet.FromString((standard / "descriptors.binpb").read_bytes())
    assert compiled(standard, "health.proto", "reflection.proto") == committed


def test_work_stops_when_its_call_is_cancelled(server):
    own = {"model": "tiny-unigram"}
    slow = messages.EncodeRequest(**own, text=PROSE * (4_000_000 // len(PROSE)), sample={"alpha": 0.1, "nbest": 64})
    running = server.channel.unary_unary("/tokenserve.v1.Tokenizer/Encode").future(slow.SerializeToString())
    wait_for(lambda: server.metric("requests_in_flight") == 1)
    running.cancel()
    wait_for(lambda: server.metric("requests_in_flight") == server.metric("bytes_in_flight") == 0)
    assert (server.metric("requests_total", status="CANCELLED", **own), server.metric("tokens_total", **own)) == (1, 0)


def test_a_long_batch_keeps_its_order_and_its_other_fields():
    with serving_both("--vocabulary", "gpt2") as server:
        for texts in (128, 129, 300):
            reply = call(server.channel, "EncodeBatch", texts=[" a" * length for length in range(texts)])
            assert [list(result.ids) for result in reply.results] == [[257] * length for length in range(texts)]
            assert (reply.model, reply.total) == ("gpt2", sum(range(texts)))


def test_a_batch_is_padded(server):
    reply = call(
        server.channel, "EncodeBatch", model="bert-base-uncased", texts=["hello world", "hi"], padding="longest"
    )
    found = [(list(result.ids), list(result.attention_mask)) for result in reply.results]
    assert found == [([7592, 2088], [1, 1]), ([7632, 0], [1, 0])]


@pytest.mark.slow
def test_a_client_may_ping_every_second(server):
    """By default, the server would end the connection at the third ping."""
    pinging = [("grpc.keepalive_time_ms", 1000), ("grpc.keepalive_permit_without_calls", 1)]
    options = [*OWN_CONNECTION, *pinging, ("grpc.http2.max_pings_without_data", 0)]
    with grpc.insecure_channel(server.target, options) as channel:
        grpc.channel_ready_future(channel).result(30)
        states = []
        channel.subscribe(states.append)
        time.sleep(6)
        assert states == [grpc.ChannelConnectivity.READY]
