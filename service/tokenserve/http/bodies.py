"""From the bytes of a request to its fields. Every limit is applied before the memory is spent."""

import zlib
from email.message import Message
from functools import cache
from typing import Any
from urllib.parse import parse_qsl

import orjson
from pydantic import BaseModel, TypeAdapter, ValidationError

from tokenserve.errors import InvalidField, UnreadableBody, UnreadableText, WrongEncoding, excerpt
from tokenserve.plaintext import GZIP_MAGIC, decode_text

GZIP_FORMAT = 16 + zlib.MAX_WBITS
MAX_GZIP_MEMBERS = 1024
MAX_QUERY_FIELDS = 64


class Gunzip:
    """Inflates a bounded step at a time, so that the caller can stop a bomb."""

    def __init__(self, data: bytes) -> None:
        self._input = data
        self._stream = zlib.decompressobj(GZIP_FORMAT)
        self._members = 1
        self.done = False

    def step(self, max_bytes: int) -> bytes:
        try:
            block = self._stream.decompress(self._input, max_bytes)
        except zlib.error:
            raise UnreadableBody("the body is not valid gzip") from None
        self._input = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
        if self._stream.eof and self._input and self._members < MAX_GZIP_MEMBERS:
            self._stream, self._members = zlib.decompressobj(GZIP_FORMAT), self._members + 1
        elif self._stream.eof and not self._input:
            self.done = True
        elif self._stream.eof or not (block or self._input):
            raise UnreadableBody("the gzip body is cut short, or is in too many parts")
        return block


def is_gzip(body: bytes, content_encoding: bytes) -> bool:
    if content_encoding.lower() not in (b"", b"identity", b"gzip", b"x-gzip"):
        raise UnreadableBody(
            f"Content-Encoding {excerpt(content_encoding.decode('latin-1'))} is not supported", remedy="use gzip"
        )
    return b"gzip" in content_encoding.lower() or body.startswith(GZIP_MAGIC)


def plain_text(body: bytes, content_type: bytes) -> str:
    header = Message()
    header["content-type"] = content_type.decode("latin-1")
    try:
        return decode_text(body, header.get_content_charset()).encode(errors="surrogatepass").decode()
    except WrongEncoding as error:
        raise UnreadableBody(error.cause, remedy="send UTF-8, or name the charset in Content-Type") from None
    except UnreadableText as error:
        raise UnreadableBody(error.cause, remedy=error.remedy) from None
    except UnicodeError:
        raise UnreadableBody("the body has a lone surrogate, which its charset does not allow") from None


def query_fields(query: bytes) -> dict[str, str]:
    try:
        return dict(parse_qsl(query.decode(), keep_blank_values=True, errors="strict", max_num_fields=MAX_QUERY_FIELDS))
    except ValueError:
        raise UnreadableBody("the query string is not UTF-8, or has too many fields") from None


def with_query(fields: dict[str, Any], query: bytes, schema: type[BaseModel]) -> dict[str, Any]:
    """Options in the query count as fields, so that none is silently ignored."""
    for name, text in query_fields(query).items():
        value = _typed(text, _adapter(schema, name)) if name in schema.model_fields else text
        if fields.setdefault(name, value) != value:
            raise InvalidField(f"{excerpt(name)} differs between the query and the body", param=name[:64])
    return fields


@cache
def _adapter(schema: type[BaseModel], name: str) -> TypeAdapter[Any]:
    return TypeAdapter(schema.model_fields[name].annotation or Any)


def _typed(text: str, adapter: TypeAdapter[Any]) -> Any:
    try:
        return adapter.validate_python(text, strict=False)
    except ValidationError:
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError:
            return text
