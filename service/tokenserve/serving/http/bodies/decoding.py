"""Decodes a body's text by its charset, and a query's fields by their schema."""

from email.message import Message
from functools import cache, lru_cache
from typing import Any
from urllib.parse import parse_qsl

import orjson
from pydantic import BaseModel, TypeAdapter, ValidationError

from tokenserve.base.plaintext import decode_text
from tokenserve.errors import InvalidField, UnreadableBody, UnreadableText, WrongEncoding, excerpt
from tokenserve.serving.operations.parsing import Body

MAX_QUERY_FIELDS = 64
LONGEST_CONTENT_TYPE = 1024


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


def query_options(query: bytes, schema: type[BaseModel]) -> dict[str, Any]:
    return typed_fields(query_fields(query), schema)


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
