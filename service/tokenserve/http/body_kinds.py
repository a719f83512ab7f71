"""Whether a body is a JSON request, a form or a text, on the routes that take all three.

Content-Type cannot decide alone, since clients make one up: fetch calls its JSON text/plain, and curl calls anything a
form. A request that is counted as a text gives a number that looks right, so what may be either is refused.
"""

import re
from typing import Any

from pydantic import BaseModel

from tokenserve.errors import BodyTooComplex, InvalidField, InvalidJson, UnreadableBody
from tokenserve.http import bodies, forms
from tokenserve.operations.parsing import Body, json_object
from tokenserve.settings import Settings
from tokenserve.validation import unknown_field

AS_TEXT = "to have the whole body read as a text, add body=text to the query"
# These patterns are given only a body's start, so white space up to its end may yet be followed by JSON.
START_SIZE = 4096
OBJECT_START = re.compile(r"\s*(\{|\Z)")
# An object, perhaps inside a shell's quotes or encoded twice, or a list of objects, texts or ids.
JSON_START = re.compile(r"""\s*+['"]?\s*+(\{|\Z|\[\s*[{"'\[]|\[[\d\s,]*+\]?\s*\Z)""")
JSON_START_IN_ANY_ENCODING = re.compile(rb"""[\s\0\xef\xbb\xbf\xfe\xff'"]*([{\[]|\Z)""")
UNSTRINGIFIED = "[object Object]"


def may_be_json(body: Body) -> bool:
    """Whether reading the body may mean parsing it, in whichever encoding it is."""
    return JSON_START_IN_ANY_ENCODING.match(body, 0, START_SIZE) is not None


def fields_in(body: Body, content_type: bytes, schema: type[BaseModel], settings: Settings) -> dict[str, Any]:
    if body.startswith(b'{"') and content_type in (forms.URLENCODED, b""):  # As curl -d sends it.
        return _request_in(body, schema, settings)
    media_type = content_type.partition(b";")[0].strip().lower()
    if media_type == forms.MULTIPART:
        return bodies.typed_fields(forms.multipart_fields(body, content_type, schema), schema)
    if media_type.endswith((b"/json", b"+json")):
        return json_object(body, settings)
    text = bodies.plain_text(body, content_type)
    if media_type.startswith(b"text/"):
        return _from_declared_text(text, content_type, schema, settings)
    if JSON_START.match(text, 0, START_SIZE):
        return _request_in(text.encode(), schema, settings)
    if media_type == forms.URLENCODED and (form := forms.urlencoded_fields(text, schema, AS_TEXT)):
        return _all_known(bodies.typed_fields(form, schema), schema)
    return {"text": text}


def _request_in(body: Body, schema: type[BaseModel], settings: Settings) -> dict[str, Any]:
    """The fields of a body that is only presumed to be a JSON request."""
    return _all_known(_object_in(body, settings), schema)


def _from_declared_text(text: str, content_type: bytes, schema: type[BaseModel], settings: Settings) -> dict[str, Any]:
    if text == UNSTRINGIFIED:
        raise UnreadableBody("the body is what JavaScript makes of an object", remedy=f"stringify it; {AS_TEXT}")
    if not OBJECT_START.match(text, 0, START_SIZE):
        return {"text": text}
    try:
        fields = _object_in(text.encode(), settings)
    except UnreadableBody:
        return {"text": text}
    # The clients that make text/plain up all add a charset to it.
    may_be_made_up = content_type.lower().startswith(b"text/plain") and b";" in content_type
    if may_be_made_up or any(name in fields for name in schema.model_fields):
        return _all_known(fields, schema)
    return {"text": text}


def _object_in(body: Body, settings: Settings) -> dict[str, Any]:
    try:
        return json_object(body, settings)
    except InvalidJson as error:
        raise UnreadableBody(error.cause, remedy=AS_TEXT) from None
    except (BodyTooComplex, InvalidField) as error:
        raise error.advising(AS_TEXT) from None


def _all_known(fields: dict[str, Any], schema: type[BaseModel]) -> dict[str, Any]:
    known = schema.__pydantic_fields__
    for name in fields:
        if name not in known:
            raise unknown_field(name[:64], schema).advising(AS_TEXT)
    return fields
