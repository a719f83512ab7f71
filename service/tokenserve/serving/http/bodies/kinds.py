"""Whether a body is a JSON request, a form or a text, on the routes that take all three.

Content-Type cannot decide alone, since clients make one up: fetch calls its JSON text/plain, and curl calls anything a
form. A request that is counted as a text gives a number that looks right, so what may be either is refused.
"""

import re
from typing import Any

from pydantic import BaseModel

from tokenserve.base.validation_errors import unknown_field
from tokenserve.errors import BodyTooComplex, InvalidField, InvalidJson, UnreadableBody
from tokenserve.serving.http.bodies import decoding, forms
from tokenserve.serving.operations.parsing import Body, json_object
from tokenserve.serving.settings import Settings

AS_TEXT = "to have the whole body read as a text, add body=text to the query"
# These patterns are given only a body's start, so white space up to its end may yet be followed by JSON.
START_SIZE = 4096
OBJECT_START = re.compile(r"\s*(\{|\Z)")
# An object, perhaps inside a shell's quotes or encoded twice, or a list of objects, texts or ids.
JSON_START = re.compile(r"""\s*+['"]?\s*+(\{|\Z|\[\s*[{"'\[]|\[[\d\s,]*+\]?\s*\Z)""")
JSON_START_IN_ANY_ENCODING = re.compile(rb"""[\s\0\xef\xbb\xbf\xfe\xff'"]*([{\[]|\Z)""")
FIRST_KEY = re.compile(r"""[\s'"\[]*+\{[\s\\'"]*+(\w+)""")
MESSAGE_KEYS = ("role", "content")
UNSTRINGIFIED = "[object Object]"


def may_be_json(body: Body) -> bool:
    """Whether reading the body may mean parsing it, in whichever encoding it is."""
    return JSON_START_IN_ANY_ENCODING.match(body, 0, START_SIZE) is not None


def fields_in(body: Body, content_type: bytes, schema: type[BaseModel], settings: Settings) -> dict[str, Any]:
    if body.startswith(b'{"') and content_type in (forms.URLENCODED, b""):  # As curl -d sends it.
        return _request_in(body, schema, settings)
    media_type = content_type.partition(b";")[0].strip().lower()
    if media_type == forms.MULTIPART:
        return forms.multipart_fields(body, content_type, schema)
    if media_type.endswith((b"/json", b"+json")):
        return json_object(body, settings)
    text = decoding.plain_text(body, content_type)
    if media_type == b"text/plain" and b";" in content_type:
        return _from_made_up_type(text, schema, settings)
    if media_type.startswith(b"text/"):
        return _from_declared_text(text, schema, settings)
    if JSON_START.match(text, 0, START_SIZE):
        return _request_in(text.encode(), schema, settings)
    return _from_urlencoded(text, schema) if media_type == forms.URLENCODED else {"text": text}


def _request_in(body: Body, schema: type[BaseModel], settings: Settings) -> dict[str, Any]:
    """The fields of a body that is only presumed to be a JSON request."""
    return _all_known(_object_in(body, settings), schema)


def _from_made_up_type(text: str, schema: type[BaseModel], settings: Settings) -> dict[str, Any]:
    """For text/plain with a charset, which is what fetch and several other clients call any string."""
    if text == UNSTRINGIFIED:
        raise UnreadableBody("the body is what JavaScript makes of an object", remedy=f"stringify it; {AS_TEXT}")
    first_key = FIRST_KEY.match(text, 0, START_SIZE)
    if first_key and (first_key[1] in schema.model_fields or first_key[1] in MESSAGE_KEYS):
        return _request_in(text.encode(), schema, settings)
    if forms.first_name(text) in schema.model_fields:
        return _from_urlencoded(text, schema)
    fields = _object_or_none(text, settings)
    return {"text": text} if fields is None else _all_known(fields, schema)


def _from_declared_text(text: str, schema: type[BaseModel], settings: Settings) -> dict[str, Any]:
    fields = _object_or_none(text, settings)
    if fields is None or not any(name in fields for name in schema.model_fields):
        return {"text": text}
    # A row of a data set has the fields text or messages too, but seldom names a model.
    if not fields.keys() & {"model", "models"}:
        remedy = f"send a request as application/json; {AS_TEXT}"
        raise UnreadableBody("the body is sent as a text, but looks like a request", remedy=remedy)
    return _all_known(fields, schema)


def _from_urlencoded(text: str, schema: type[BaseModel]) -> dict[str, Any]:
    form = forms.urlencoded_fields(text, schema, AS_TEXT)
    return {"text": text} if form is None else _all_known(form, schema)


def _object_or_none(text: str, settings: Settings) -> dict[str, Any] | None:
    try:
        return _object_in(text.encode(), settings) if OBJECT_START.match(text, 0, START_SIZE) else None
    except UnreadableBody:
        return None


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
            raise unknown_field(name[:64], known).advising(AS_TEXT)
    return fields
