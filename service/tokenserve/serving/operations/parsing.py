"""A request's JSON. Its shape is held to the limits before it is parsed."""

import re
from typing import Any

import orjson

from tokenserve.base.plaintext import decode_text
from tokenserve.chat.kernels.json_reader import JsonReader
from tokenserve.chat.limits import Limits
from tokenserve.engine import gil_slices, measure_json, mend_surrogates, next_cut, next_string_cut
from tokenserve.errors import BodyTooComplex, InvalidField, InvalidJson, UnreadableBody, UnreadableText
from tokenserve.serving.settings import Settings

Body = bytes | bytearray

# orjson holds the GIL while it parses, so a body with more values than this is parsed in pieces.
PIECE_VALUES = 1 << 15
WHOLE_UP_TO_BYTES = 2 << 20
CLOSERS = {b"[": b"]", b"{": b"}"}
QUOTE = b'"'
DIGITS_PAST_64_BITS = 19  # As in -9223372036854775809.
PROMPT_FIELDS = ("messages", "input", "tools", "documents", "chat_template_kwargs", "response_format", "output_config")
SPACE = re.compile(rb"[ \t\r\n]*")

# The memory that parsing takes. One emoji makes a string four bytes a character, and the parser has a copy too.
BYTES_PER_BYTE, BYTES_PER_OBJECT, BYTES_PER_NUMBER = 5, 120, 40


def json_object(body: Body, settings: Settings) -> dict[str, Any]:
    if len(body) > WHOLE_UP_TO_BYTES and isinstance(body, bytearray) and not _is_utf16(body):
        # Failing first would copy a large body several more times, each with the GIL held.
        mend_surrogates(body)
    try:
        value = _parsed(body, settings)
    except orjson.JSONDecodeError:
        value = _unusual_json(body, settings)
    if not isinstance(value, dict):
        raise InvalidField('the body should be a JSON object, such as {"text": "hello"}')
    return value


def parsing_costs(body: Body, settings: Settings) -> tuple[int, int]:
    """How many values a body has, and about how many bytes they will take once they are parsed."""
    if _is_utf16(body):
        objects = commas = len(body) // 4  # UTF-16 cannot be measured as it is, so it is taken at its worst.
    else:
        _, objects, commas, _ = measure_json(body)
    # A body with more than the limits allow is refused before any of it is parsed.
    objects, commas = min(objects, settings.max_json_objects), min(commas, settings.max_tokens)
    in_strings = max(len(body) - 4 * commas, 0)
    return objects + commas, BYTES_PER_BYTE * in_strings + BYTES_PER_OBJECT * objects + BYTES_PER_NUMBER * commas


def _is_utf16(body: Body) -> bool:
    return b"\0" in body[:4] or body.startswith((b"\xff", b"\xfe"))


def _parsed(body: Body, settings: Settings) -> Any:
    depth, objects, commas, digits = measure_json(body)
    if depth > (limit := settings.max_json_depth):
        raise BodyTooComplex(f"the JSON nests over {limit:,} deep", limit=limit)
    if objects > (limit := settings.max_json_objects):
        cause = f"the JSON has over {limit:,} objects, arrays and strings"
        raise BodyTooComplex(cause, remedy="send it in parts", limit=limit)
    if commas > objects + (limit := settings.max_tokens):
        raise BodyTooComplex(f"the JSON has over {limit:,} numbers", remedy="send it in parts", limit=limit)
    is_small = objects + commas <= PIECE_VALUES and len(body) <= WHOLE_UP_TO_BYTES
    value = orjson.loads(body) if is_small else parse_in_pieces(body, PIECE_VALUES)
    if digits >= DIGITS_PAST_64_BITS and isinstance(value, dict):
        _restore_long_integers(value, body, objects + commas)
    return value


def _restore_long_integers(fields: dict[str, Any], body: Body, values: int) -> None:
    """orjson reads an integer of over 64 bits as a float, but a prompt has its digits, as in a schema's maximum."""
    names = [name for name in PROMPT_FIELDS if isinstance(fields.get(name), list | dict)]
    if names:
        fields.update(dict.fromkeys(names))  # This frees them before their second copy is made.
        exact = JsonReader(Limits(len(body), None), 2 * values + 1).read(decode_text(body))
        fields.update((name, exact[name]) for name in names)


def _unusual_json(body: Body, settings: Settings) -> Any:
    """JSON with a byte-order mark, in UTF-16, or with lone surrogates, which become U+FFFD."""
    try:
        mended = bytearray(decode_text(body), "utf-8")
        mend_surrogates(mended)
        return _parsed(mended, settings)
    except UnreadableText as error:
        raise UnreadableBody(error.cause, remedy="send JSON as UTF-8") from None
    except orjson.JSONDecodeError as error:
        fault = f"is not valid JSON ({error.msg}, at character {error.pos:,})" if body else "is empty"
        raise InvalidJson(f"the body {fault}") from None


def parse_in_pieces(body: Body, most_values: int) -> Any:
    """What `orjson.loads` gives, from many short calls, between which other threads can run.

    >>> parse_in_pieces(b'{"a": [1, 2, 3], "b": null}', 2)
    {'a': [1, 2, 3], 'b': None}
    """
    start = _past_space(body, 0)
    if _byte_at(body, start) not in CLOSERS:
        return orjson.loads(body)
    value, end = _container(body, start, most_values)
    if end < len(body):
        raise _syntax_error("unexpected content after document", end)
    return value


def _container(body: Body, start: int, most_values: int) -> tuple[Any, int]:
    """The array or object that opens at `start`, and where what follows it begins."""
    opener = _byte_at(body, start)
    whole: Any = [] if opener == b"[" else {}
    add = whole.extend if opener == b"[" else whole.update
    at = start
    while True:
        cut = next_cut(body, at + 1, most_values)
        if (first := _byte_at(body, cut)) in CLOSERS or first == QUOTE:
            # One long member. With null in place of its value, what is before it parses, and gives its key.
            piece = _piece(body, opener, at, cut, b"null")
            read = _string if first == QUOTE else _container
            piece[0 if opener == b"[" else next(iter(piece))], cut = read(body, cut, most_values)
        else:
            piece = _piece(body, opener, at, cut)
        following = _byte_at(body, cut)
        is_empty = at == start and following != b","
        if following not in (b",", CLOSERS[opener]) or not (piece or is_empty):
            raise _syntax_error("unexpected character", cut)
        add(piece)
        if following != b",":
            return whole, _past_space(body, cut + 1)
        at = cut


def _string(body: Body, start: int, most_values: int) -> tuple[Any, int]:
    """The string that opens at `start`, and where what follows it begins."""
    pieces, at = [], start + 1
    while _byte_at(body, at) != QUOTE:
        if at == len(body):
            raise _syntax_error("unexpected end of data", at)
        cut = next_string_cut(body, at, most_values)
        pieces.append(_piece(body, QUOTE, at - 1, cut))
        at = cut
    return gil_slices.join(pieces), _past_space(body, at + 1)


def _piece(body: Body, opener: bytes, after: int, before: int, ending: bytes = b"") -> Any:
    """What lies between two positions, as an array, an object or a string of its own."""
    closer = CLOSERS.get(opener, QUOTE)
    try:
        return orjson.loads(b"".join([opener, memoryview(body)[after + 1 : before], ending, closer]))
    except orjson.JSONDecodeError as error:
        raise _syntax_error(error.msg, after + error.pos) from None


def _byte_at(body: Body, at: int) -> bytes:
    return bytes(body[at : at + 1])


def _past_space(body: Body, at: int) -> int:
    space = SPACE.match(body, at)
    return space.end() if space else at


def _syntax_error(message: str, position: int) -> orjson.JSONDecodeError:
    return orjson.JSONDecodeError(message, "", position)
