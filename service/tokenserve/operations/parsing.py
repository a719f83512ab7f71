"""A request's JSON. Its shape is held to the limits before it is parsed."""

import re
from typing import Any

import orjson

from tokenserve.engine import measure_json
from tokenserve.errors import BodyTooComplex, InvalidField, InvalidJson, UnreadableBody, UnreadableText
from tokenserve.plaintext import decode_text
from tokenserve.settings import Settings

# An escaped backslash, or a surrogate pair, is passed over. The group is a lone surrogate.
SURROGATE_ESCAPES = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f][0-9a-f]{2}))", re.IGNORECASE)


def json_object(body: bytes, settings: Settings) -> dict[str, Any]:
    _check_shape(body, settings)
    try:
        value = orjson.loads(body)
    except orjson.JSONDecodeError:
        value = _unusual_json(body, settings)
    if not isinstance(value, dict):
        raise InvalidField('the body should be a JSON object, such as {"text": "hello"}')
    return value


def _check_shape(body: bytes, settings: Settings) -> None:
    depth, objects, commas = measure_json(body)
    if depth > (limit := settings.max_json_depth):
        raise BodyTooComplex(f"the JSON nests over {limit:,} deep", limit=limit)
    if objects > (limit := settings.max_json_objects):
        raise BodyTooComplex(
            f"the JSON has over {limit:,} objects, arrays and strings", remedy="send it in parts", limit=limit
        )
    if commas > objects + (limit := settings.max_tokens):
        raise BodyTooComplex(f"the JSON has over {limit:,} numbers", remedy="send it in parts", limit=limit)


def _unusual_json(body: bytes, settings: Settings) -> Any:
    """JSON with a byte-order mark, in UTF-16, or with lone surrogates, which become U+FFFD."""
    try:
        text = SURROGATE_ESCAPES.sub(lambda escape: r"\ufffd" if escape[1] else escape[0], decode_text(body))
        _check_shape(mended := text.encode(), settings)
        return orjson.loads(mended)
    except UnreadableText as error:
        raise UnreadableBody(error.cause, remedy="send JSON as UTF-8") from None
    except orjson.JSONDecodeError as error:
        fault = f"is not valid JSON ({error.msg}, at character {error.pos:,})" if body else "is empty"
        raise InvalidJson(f"the body {fault}") from None
