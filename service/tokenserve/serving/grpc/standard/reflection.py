"""grpc.reflection.v1.ServerReflection and its v1alpha, from which a client such as grpcurl learns our messages."""

from functools import partial
from typing import Any

from tokenserve.errors import excerpt
from tokenserve.serving.grpc.framing import Message
from tokenserve.serving.grpc.standard.descriptors import FILES, POOL, message_type
from tokenserve.serving.grpc.standard.small_call import SmallCall
from tokenserve.serving.grpc.status import Status

# The two versions have the same bytes on the wire.
Request = message_type("grpc.reflection.v1.ServerReflectionRequest")
Response = message_type("grpc.reflection.v1.ServerReflectionResponse")
SERVICES = sorted(f"{file.package}.{service.name}" for file in FILES.values() for service in file.service)


class ReflectionCall(SmallCall):
    def on_message(self, message: Message) -> None:
        request = self.read(message, Request)
        self.send(Response(valid_host=request.host, original_request=request, **_answer(request)).SerializeToString())

    def on_last_message(self) -> None:
        self.end(None)


def _answer(request: Any) -> dict[str, Any]:
    """None of our files imports another, or has an extension."""
    question = request.WhichOneof("message_request")
    if question is None:
        return _error(Status.INVALID_ARGUMENT, "the request asks for nothing")
    if question == "list_services":
        return {"list_services_response": {"service": [{"name": name} for name in SERVICES]}}
    if question == "file_containing_extension":
        return _error(Status.NOT_FOUND, "no message has extensions")
    name = getattr(request, question)
    try:
        if question == "all_extension_numbers_of_type":
            return {"all_extension_numbers_response": {"base_type_name": POOL.FindMessageTypeByName(name).full_name}}
        file = FILES[name if question == "file_by_filename" else _file_containing(name)]
    except KeyError:
        return _error(Status.NOT_FOUND, f"nothing is named {excerpt(name)}")
    return {"file_descriptor_response": {"file_descriptor_proto": [file.SerializeToString()]}}


def _file_containing(symbol: str) -> str:
    """protobuf's own search passes over methods."""
    try:
        return str(POOL.FindFileContainingSymbol(symbol).name)
    except KeyError:
        return str(POOL.FindMethodByName(symbol).containing_service.file.name)


def _error(status: Status, message: str) -> dict[str, Any]:
    return {"error_response": {"error_code": status, "error_message": message}}


CALLS = {
    b"/grpc.reflection.%b.ServerReflection/ServerReflectionInfo" % version: partial(ReflectionCall, is_stream=True)
    for version in (b"v1", b"v1alpha")
}
