"""A client that was generated from the release's proto file gets the same answers."""

import json
from contextlib import contextmanager

import grpc
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from tests.release.comparing import assert_kept, without_cuts
from tests.release.http_requests import BERT, CHAT, KEY, SMOL, SPECIAL, T5, TEXT
from tests.release.versions import both_running, on_both
from tests.servers import free_port

SERVICE = "tokenserve.v1.Tokenizer"
# The two versions keep their messages in different packages.
PRINT_DESCRIPTOR = f"""
from importlib import import_module
from google.protobuf import descriptor_pool
for package in ("tokenserve.rpc", "tokenserve.serving.grpc"):
    try:
        import_module(package + ".v1.tokenizer_pb2")
    except ModuleNotFoundError:
        pass
print(list(descriptor_pool.Default().FindServiceByName("{SERVICE}").file.serialized_pb))
"""
CHAT_JSON = json.dumps({"messages": CHAT})
# Each call has the status that the release answers, a method, and the messages to send.
CALLS = [
    ("OK", "Encode", [{"text": TEXT}]),
    ("OK", "Encode", [{"model": BERT, "text": TEXT, "pieces": True, "offsets": "utf16", **SPECIAL}]),
    ("OK", "Encode", [{"model": BERT, "text": TEXT, "text_pair": "two", "max_tokens": 9, **SPECIAL}]),
    ("OK", "Encode", [{"model": T5, "text": TEXT, "sample": {"alpha": 0.1, "nbest": 4, "seed": 7}}]),
    ("OK", "Encode", [{"chat_json": CHAT_JSON, "offsets": "char"}]),
    ("OK", "EncodeBatch", [{"model": BERT, "texts": ["a", ""], "text_pairs": ["b", "c"], "pieces": True, **SPECIAL}]),
    ("OK", "EncodeBatch", [{"texts": [TEXT], "offsets": "byte", "max_tokens": 9, "sample": {"dropout": 1}}]),
    ("OK", "Count", [{"model": T5, "text": TEXT, **SPECIAL}]),
    ("OK", "Count", [{"chat_json": CHAT_JSON}]),
    ("OK", "CountBatch", [{"model": BERT, "texts": [TEXT, ""], **SPECIAL}]),
    ("OK", "Decode", [{"model": BERT, "ids": [101, 7592, 102], "skip_special_tokens": True}]),
    ("OK", "DecodeBatch", [{"model": T5, "sequences": [{"ids": [8774, 296, 1]}, {}]}]),
    ("OK", "DecodeStream", [{"model": BERT, "ids": [101, 19204]}, {"ids": [17629]}, {"ids": []}]),
    ("OK", "Truncate", [{"model": BERT, "text": TEXT, "max_tokens": 9, "keep": "end"}]),
    ("OK", "Truncate", [{"chat_json": CHAT_JSON, "reserve": 5}]),
    ("OK", "Chunk", [{"model": T5, "text": TEXT, "max_tokens": 12, "overlap": 2}]),
    ("OK", "ListModels", [{}]),
    ("NOT_FOUND", "Encode", [{"model": "no-such-model"}]),
    ("INVALID_ARGUMENT", "Encode", [{"text": "a", "offsets": "lines"}]),
    ("INVALID_ARGUMENT", "Count", [{"chat_json": "{"}]),
    ("INVALID_ARGUMENT", "Decode", [{"ids": [99_999_999]}]),
    ("INVALID_ARGUMENT", "DecodeStream", [{"ids": [99_999_999]}]),
    ("RESOURCE_EXHAUSTED", "CountBatch", [{"texts": ["a"] * 4097}]),
]


@pytest.fixture(scope="module")
def proto_files():
    serialized = on_both(lambda version: version.python_output("-c", PRINT_DESCRIPTOR))
    return [descriptor_pb2.FileDescriptorProto.FromString(bytes(each)) for each in serialized]


@pytest.fixture(scope="module")
def released_methods(proto_files):
    pool = descriptor_pool.DescriptorPool()
    pool.Add(proto_files[0])
    return pool.FindServiceByName(SERVICE).methods_by_name


@pytest.fixture(scope="module")
def channels():
    @contextmanager
    def connected(version):
        port, vocabularies = free_port(), [f"--vocabulary={name}" for name in (SMOL, BERT, T5)]
        with (
            version.serving("--grpc-port", port, *vocabularies, env={"TOKENSERVE_API_KEYS": KEY}),
            grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel,
        ):
            yield channel

    with both_running(connected) as both:
        yield both


def answer(channel, method, messages, key=KEY):
    request, response = map(message_factory.GetMessageClass, (method.input_type, method.output_type))
    # On the wire, a unary call is a stream of one message, so this serves for every method.
    start = channel.stream_stream(f"/{SERVICE}/{method.name}", request.SerializeToString, response.FromString)
    metadata = [("authorization", f"Bearer {key}")]
    call = start(iter([request(**fields) for fields in messages]), timeout=30, metadata=metadata)
    try:
        replies = [json_format.MessageToDict(reply, always_print_fields_with_no_presence=True) for reply in call]
    except grpc.RpcError:
        replies = None
    trailers = {
        name: "(present)" if name in ("x-cache", "x-request-id") else value for name, value in call.trailing_metadata()
    }
    return {"status": call.code().name, "replies": replies, "trailers": trailers}


@pytest.mark.parametrize(("status", "name", "messages"), CALLS)
def test_replies_are_kept(status, name, messages, channels, released_methods):
    old, new = (answer(channel, released_methods[name], messages) for channel in channels)
    assert old["status"] == status, f"This call does not test what it is meant to: {old}"
    if name == "Chunk":
        for reply in (*old["replies"], *new["replies"]):
            reply["chunks"] = without_cuts(reply["chunks"], messages[0]["max_tokens"])
    assert_kept(old, new)


def test_every_released_method_gets_a_good_call(released_methods):
    assert {name for status, name, _ in CALLS if status == "OK"} == set(released_methods)


def test_a_wrong_key_is_refused_in_the_same_way(channels, released_methods):
    old, new = (answer(channel, released_methods["Count"], [{"text": "a"}], key="wrong") for channel in channels)
    assert old["status"] == "UNAUTHENTICATED"
    assert_kept(old, new)


def test_health_and_reflection_are_kept(channels):
    def standard_services(channel):
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=SERVICE), timeout=30)
        services = ProtoReflectionDescriptorDatabase(channel).get_services()
        return {"health": health.status, "services": dict.fromkeys(services)}

    assert_kept(*map(standard_services, channels))


def test_the_packaged_messages_keep_their_fields(proto_files):
    def definitions(file):
        messages = {message.name: message.field for message in file.message_type}
        services = {service.name: service.method for service in file.service}
        return {
            name: {member.name: json_format.MessageToDict(member) for member in members}
            for name, members in (messages | services).items()
        }

    assert_kept(*map(definitions, proto_files))
