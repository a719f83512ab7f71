"""From the bytes of a request to its fields. Every limit is applied before the memory is spent."""

import zlib
from email.message import Message
from functools import cache, lru_cache
from typing import Any
from urllib.parse import parse_qsl

import orjson
from pydantic import BaseModel, TypeAdapter, ValidationError

from tokenserve.base.plaintext import GZIP_MAGIC, decode_text
from tokenserve.errors import InvalidField, UnreadableBody, UnreadableText, WrongEncoding, excerpt
from tokenserve.serving.operations.parsing import Body

GZIP_FORMAT = 16 + zlib.MAX_WBITS
GZIP_INPUT_BYTES = 64 << 10
MAX_GZIP_MEMBERS = 1024
MAX_QUERY_FIELDS = 64
LONGEST_CONTENT_TYPE = 1024


class Gunzip:
    """Inflates a bounded step at a time, so that the caller can stop a bomb."""

    def __init__(self, data: Body) -> None:
        self.inflated = bytearray()
        self.done = False
        self._input = memoryview(data)
        self._stream = zlib.decompressobj(GZIP_FORMAT)
        self._members = 1

    def step(self, size: int) -> None:
        """Goes on until about this many more bytes have been read or made."""
        while size > 0 and not self.done:
            # zlib copies all the input that it does not use, so it is given little at a time.
            given = self._input[:GZIP_INPUT_BYTES]
            try:
                block = self._stream.decompress(given, size)
            except zlib.error:
                raise UnreadableBody("the body is not valid gzip") from None
            used = len(given) - len(self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail)
            self.inflated += block
            self._input, size = self._input[used:], size - used - len(block)
            if self._stream.eof and not self._input:
                self.done = True
            elif self._stream.eof and self._members < MAX_GZIP_MEMBERS:
                self._stream, self._members = zlib.decompressobj(GZIP_FORMAT), self._members + 1
            elif self._stream.eof or not (block or used):
                raise UnreadableBody("the gzip body is cut short, or is in too many parts")


def is_gzip(body: Body, content_encoding: bytes) -> bool:
    if content_encoding.lower() not in (b"", b"identity", b"gzip", b"x-gzip"):
        raise UnreadableBody(
            f"Content-Encoding {excerpt(content_encoding.decode('latin-1'))} is not supported", remedy="use gzip"
        )
    return b"gzip" in content_encoding.lower() or body.startswith(GZIP_MAGIC)


@lru_cache(maxsize=16)
def parsed_type(content_type: bytes) -> Message:
    if len(content_type) > LONGEST_CONTENT_TYPE:
        raise UnreadableBody(f"Content-Type is over {LONGEST_CONTENT_TYPE:,} bytes long")
    header = Message()
    header["content-type"] = content_type.decode("latin-1")
    return header


def plain_text(body: Body, content_type: bytes) -> str:
    charset = parsed_type(content_type).get_content_charset()
    try:
        text = decode_text(body, charset)
        # A few charsets, such as UTF-7, can spell a lone surrogate.
        return text if charset in (None, "utf-8") else text.encode(errors="surrogatepass").decode()
    except WrongEncoding as error:
        raise UnreadableBody(error.cause, remedy="send UTF-8, or name the charset in Content-Type") from None
    except UnreadableText as error:
        raise UnreadableBody(error.cause, remedy=error.remedy) from None
    except UnicodeError:
        raise UnreadableBody("the body has a lone surrogate, which its charset does not allow") from None


def query_fields(query: bytes, what: str = "the query string") -> dict[str, str]:
    try:
        pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict", max_num_fields=MAX_QUERY_FIELDS)
    except ValueError:
        raise UnreadableBody(f"{what} is not UTF-8, or has too many fields") from None
    fields: dict[str, str] = {}
    for name, text in pairs:
        if fields.setdefault(name, text) != text:
            raise InvalidField(f"{what} has two values for {excerpt(name)}", param=name[:64])
    return fields


def with_query(fields: dict[str, Any], query: bytes, schema: type[BaseModel]) -> dict[str, Any]:
    return with_options(fields, query_fields(query), schema)


def with_options(fields: dict[str, Any], options: dict[str, str], schema: type[BaseModel]) -> dict[str, Any]:
    """Options in the query count as fields, so that none is silently ignored."""
    for name, value in typed_fields(options, schema).items():
        if fields.setdefault(name, value) != value:
            raise InvalidField(f"{excerpt(name)} differs between the query and the body", param=name[:64])
    return fields


def typed_fields(texts: dict[str, str], schema: type[BaseModel]) -> dict[str, Any]:
    known = schema.model_fields
    return {name: _typed(text, _adapter(schema, name)) if name in known else text for name, text in texts.items()}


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
