"""The fields of an HTML form, as `curl -F` and `curl --data-urlencode` send them."""

import re
from email.message import Message
from email.parser import BytesHeaderParser
from typing import Any

from pydantic import BaseModel

from tokenserve.errors import InvalidField, LimitExceeded, UnreadableBody, excerpt
from tokenserve.serving.http.bodies import decoding
from tokenserve.serving.operations.parsing import Body

URLENCODED, MULTIPART = b"application/x-www-form-urlencoded", b"multipart/form-data"
FIRST_NAME = re.compile(r"(\w{1,64})(=|\[|%5B)")
NEVER_IN_A_FORM = re.compile(r"[^!-~]")
# Decoding one takes a step in Python, and an object, for each escape.
LONGEST_URLENCODED = 1 << 20
LONGEST_PART_HEADERS = LONGEST_OPTION = 4096
TEXT_FIELDS = ("text", "text_pair")


def first_name(body: str) -> str | None:
    """
    >>> first_name("text=hi"), first_name("messages[0][role]=user"), first_name("hi there")
    ('text', 'messages', None)
    """
    found = FIRST_NAME.match(body)
    return found[1] if found else None


def urlencoded_fields(body: str, schema: type[BaseModel], otherwise: str) -> dict[str, Any] | None:
    """None if the body is no form. `otherwise` is the advice for one that only starts as a form does."""
    if not (first := first_name(body)):
        return None
    if not NEVER_IN_A_FORM.search(body, 0, LONGEST_URLENCODED):
        if len(body) > LONGEST_URLENCODED:
            cause = f"a URL-encoded form can have {LONGEST_URLENCODED:,} bytes"
            raise LimitExceeded(cause, remedy=f"send JSON; {otherwise}", limit=LONGEST_URLENCODED)
        return _typed(decoding.query_fields(body.encode(), "the form"), schema)
    if first in schema.model_fields:
        raise UnreadableBody("the body starts like a form, but is not URL-encoded", remedy=f"encode it; {otherwise}")
    return None


def multipart_fields(body: Body, content_type: bytes, schema: type[BaseModel]) -> dict[str, Any]:
    """A file is the text, unless it was sent under the name of another field."""
    fields: dict[str, str] = {}
    for headers, content in _parts(body, content_type):
        name = str(headers.get_param("name", "", "content-disposition"))
        if headers.get_filename() is not None and name not in schema.model_fields:
            name = "text"
        if name in fields:
            remedy = "a request has one text; send the others in requests of their own" if name == "text" else None
            raise InvalidField(f"the form has {excerpt(name)} twice", remedy=remedy, param=name[:64])
        fields[name] = decoding.plain_text(content, str(headers.get("content-type", "")).encode(errors="replace"))
    return _typed(fields, schema)


def _typed(fields: dict[str, str], schema: type[BaseModel]) -> dict[str, Any]:
    """JSON inside a field would pass by the limits on a JSON body, so a form has only texts and plain options."""
    options = {name: value for name, value in fields.items() if name not in TEXT_FIELDS}
    for name, value in options.items():
        if name in schema.model_fields and (len(value) > LONGEST_OPTION or value.lstrip().startswith(("[", "{"))):
            raise InvalidField(f"{name} cannot have such a value in a form", remedy="send JSON", param=name)
    return fields | decoding.typed_fields(options, schema)


def _parts(body: Body, content_type: bytes) -> list[tuple[Message, Body]]:
    """The standard library's parser takes a step in Python for each line, so it is given only the headers."""
    if not (boundary := decoding.parsed_type(content_type).get_boundary()):
        raise UnreadableBody("the form's Content-Type has no boundary")
    _, *parts = (b"\r\n" + body).split(b"\r\n--" + boundary.encode("latin-1"), decoding.MAX_QUERY_FIELDS)
    if not parts or not parts.pop().startswith(b"--"):
        raise UnreadableBody("the form is cut short, or has too many fields")
    found: list[tuple[Message, Body]] = []
    for part in parts:
        if (end := part.find(b"\r\n\r\n", 0, LONGEST_PART_HEADERS)) < 0:
            raise UnreadableBody("a part of the form has no end to its headers")
        found.append((BytesHeaderParser().parsebytes(part[:end].lstrip()), part[end + 4 :]))
    return found
