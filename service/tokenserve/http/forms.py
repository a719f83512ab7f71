"""The fields of an HTML form, as `curl -F` and `curl --data-urlencode` send them."""

import re
from email.message import Message
from email.parser import BytesHeaderParser

from pydantic import BaseModel

from tokenserve.errors import InvalidField, LimitExceeded, UnreadableBody, excerpt
from tokenserve.http import bodies
from tokenserve.operations.parsing import Body

URLENCODED, MULTIPART = b"application/x-www-form-urlencoded", b"multipart/form-data"
FIRST_NAME = re.compile(r"(\w{1,64})=")
NEVER_IN_A_FORM = re.compile(r"[^!-~]")
# Decoding one takes a step in Python, and an object, for each escape.
LONGEST_URLENCODED = 1 << 20
LONGEST_PART_HEADERS = 4096


def urlencoded_fields(body: str, schema: type[BaseModel], otherwise: str) -> dict[str, str] | None:
    """None if the body is no form. `otherwise` is the advice for one that only starts as a form does."""
    if not (first := FIRST_NAME.match(body)):
        return None
    if not NEVER_IN_A_FORM.search(body, 0, LONGEST_URLENCODED):
        if len(body) > LONGEST_URLENCODED:
            cause = f"a URL-encoded form can have {LONGEST_URLENCODED:,} bytes"
            raise LimitExceeded(cause, remedy=f"send JSON; {otherwise}", limit=LONGEST_URLENCODED)
        return bodies.query_fields(body.encode(), "the form")
    if first[1] in schema.model_fields:
        raise UnreadableBody("the body starts like a form, but is not URL-encoded", remedy=f"encode it; {otherwise}")
    return None


def multipart_fields(body: Body, content_type: bytes, schema: type[BaseModel]) -> dict[str, str]:
    """A file is the text, unless it was sent under the name of another field."""
    fields: dict[str, str] = {}
    for headers, content in _parts(body, content_type):
        name = str(headers.get_param("name", "", "content-disposition"))
        if headers.get_filename() is not None and name not in schema.model_fields:
            name = "text"
        if name in fields:
            remedy = "a request has one text; send the others in requests of their own" if name == "text" else None
            raise InvalidField(f"the form has {excerpt(name)} twice", remedy=remedy, param=name[:64])
        fields[name] = bodies.plain_text(content, str(headers.get("content-type", "")).encode(errors="replace"))
    return fields


def _parts(body: Body, content_type: bytes) -> list[tuple[Message, Body]]:
    """The standard library's parser takes a step in Python for each line, so it is given only the headers."""
    if not (boundary := bodies.parsed_type(content_type).get_boundary()):
        raise UnreadableBody("the form's Content-Type has no boundary")
    _, *parts = (b"\r\n" + body).split(b"\r\n--" + boundary.encode("latin-1"), bodies.MAX_QUERY_FIELDS)
    if not parts or not parts.pop().startswith(b"--"):
        raise UnreadableBody("the form is cut short, or has too many fields")
    found: list[tuple[Message, Body]] = []
    for part in parts:
        if (end := part.find(b"\r\n\r\n", 0, LONGEST_PART_HEADERS)) < 0:
            raise UnreadableBody("a part of the form has no end to its headers")
        found.append((BytesHeaderParser().parsebytes(part[:end].lstrip()), part[end + 4 :]))
    return found
