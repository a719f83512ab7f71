"""A real gRPC client, and a server for it to talk to."""

from contextlib import contextmanager

import grpc
from tokenserve.serving.grpc.v1 import tokenizer_pb2 as messages

from tests.servers import free_port, serving

OWN_CONNECTION = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]


@contextmanager
def serving_both(*options, **more):
    port = free_port()
    with serving("--grpc-port", port, *options, **more) as server:
        server.grpc_port, server.target = port, f"127.0.0.1:{port}"
        with grpc.insecure_channel(server.target, OWN_CONNECTION) as server.channel:
            yield server


def call(channel, name, metadata=(), compression=None, **fields):
    request, response = getattr(messages, f"{name}Request"), getattr(messages, f"{name}Response")
    method = channel.unary_unary(f"/tokenserve.v1.Tokenizer/{name}", request.SerializeToString, response.FromString)
    return method(request(**fields), timeout=30, metadata=metadata, compression=compression)


def stream(channel, requests, **options):
    request, response = messages.DecodeRequest.SerializeToString, messages.DecodeResponse.FromString
    return channel.stream_stream("/tokenserve.v1.Tokenizer/DecodeStream", request, response)(requests, **options)
