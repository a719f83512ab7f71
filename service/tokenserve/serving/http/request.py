"""One HTTP request, from its first byte until its reply has been sent."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Protocol

import orjson

from tokenserve.base.compression import GZIP_MAGIC
from tokenserve.errors import TokenserveError
from tokenserve.serving.http.bodies.compression import Gunzip, is_gzip
from tokenserve.serving.http.error_replies import ErrorShape, headers_for, native_error
from tokenserve.serving.http.json_writer import write_json
from tokenserve.serving.operations.context import Request
from tokenserve.serving.operations.parsing import json_object
from tokenserve.serving.runner.raw_request import RawRequest

# A status, the header lines that are particular to this reply, and a body.
HttpResponse = tuple[int, bytes, bytes]

JSON_TYPE = b"content-type: application/json\r\n"
HEADERS_BY_CACHE_SOURCE = {
    source: b"%bx-cache: %b\r\n" % (JSON_TYPE, source.encode()) for source in ("bypass", "local", "redis", "miss")
}
GZIP_START = GZIP_MAGIC[0]
NO_PATH_PARAMS: Mapping[str, str] = MappingProxyType({})


class BodyReader(Protocol):
    def parsed_size(self, http_request: "HttpRequest") -> tuple[int, int]: ...

    def read(self, http_request: "HttpRequest") -> Request: ...


class HttpRequest(RawRequest):
    def __init__(self, headers: dict[bytes, bytes]) -> None:
        # The reader fills these in.
        self.method = self.url = b""
        self.headers = headers  # By lower-case name. Other requests of its connection may have the very same dict.
        self.body = b""
        self.keep_alive = True
        self.head_bytes = 0
        self.has_head = self.is_whole = False

        # The dispatcher fills these in, with the state and the operation.
        self.is_prechecked = False
        self.path, self.query = "", b""
        self.path_params = NO_PATH_PARAMS
        self.route: BodyReader | None = None
        self.error_shape: ErrorShape = native_error
        self.cors_lines = b""
        self.wants_body = True
        self.refusal: TokenserveError | None = None  # Why it will be refused, if that is known before it is answered.

    def refuse(self, error: TokenserveError) -> None:
        """The rest of its body is thrown away as it arrives."""
        self.refusal, self.wants_body, self.body = self.refusal or error, False, b""

    @property
    def declared_bytes(self) -> int:
        """httptools has checked that this is a number of 64 bits, but allows more leading zeros than Python does."""
        return int(self.headers.get(b"content-length", b"").lstrip(b"0") or 0)

    @property
    def says_json(self) -> bool:
        return self.headers.get(b"content-type") == b"application/json"

    @property
    def is_only_json(self) -> bool:
        """Whether it says that its body is JSON, and has no query that could add to that."""
        return not self.query and self.headers.get(b"content-type") == b"application/json"

    def may_be_compressed(self) -> bool:
        return b"content-encoding" in self.headers or (len(self.body) > 0 and self.body[0] == GZIP_START)

    def decompressor(self) -> Gunzip | None:
        return Gunzip(self.body) if is_gzip(self.body, self.headers.get(b"content-encoding", b"")) else None

    def parsed_size(self) -> tuple[int, int]:
        assert self.route
        return self.route.parsed_size(self)

    def read(self) -> Request:
        assert self.route is not None
        return self.route.read(self)

    def json_fields(self) -> dict[str, Any]:
        """The body as a JSON object. The model that it asks for is noted for the log."""
        fields = json_object(self.body, self.state.settings)
        named_in_path = self.path_params is not NO_PATH_PARAMS and self.path_params.get("model")
        self.state.asked_model = named_in_path or fields.get("model")
        return fields

    def serialize(self, result: Any) -> bytes:
        return write_json(result)

    def reply(self, body: bytes) -> HttpResponse:
        return 200, HEADERS_BY_CACHE_SOURCE[self.state.cache_source], body

    def error_reply(self, error: TokenserveError) -> HttpResponse:
        status, value = self.error_shape(error)
        return status, JSON_TYPE + headers_for(error), orjson.dumps(value)
