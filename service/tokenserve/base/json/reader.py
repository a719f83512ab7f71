"""Reads a request's body, and the JSON inside its strings, within limits on their size and depth.

A body is strict JSON, which orjson reads. JSON inside a string, such as a tool call's arguments, is read as Python's
`json` reads it, with NaN, long integers and lone surrogates, since that is what reaches a prompt.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import orjson

from tokenserve.base.budget import UNLIMITED, Budget
from tokenserve.base.json.parser import TooManyValues, loads
from tokenserve.base.json.pieces import Body, parse_in_pieces
from tokenserve.base.json.scanner import measure, mend_surrogates
from tokenserve.base.plaintext import decode_text
from tokenserve.errors import BodyTooComplex, InvalidJson, UnreadableBody, UnreadableText

# orjson holds the GIL while it parses, so a body with more values or bytes than this is parsed in pieces.
PIECE_VALUES = 1 << 15
WHOLE_UP_TO_BYTES = 2 << 20
DIGITS_PAST_64_BITS = 19  # As in -9223372036854775809.

# The limits on a body cannot see the JSON inside its strings.
MAX_ARGUMENT_VALUES = 1_000_000
MAX_VALUES_IN_A_CALL = 200_000

# The memory that parsing takes. One emoji makes a string four bytes a character, and the parser has a copy too.
BYTES_PER_BYTE, BYTES_PER_OBJECT, BYTES_PER_NUMBER = 5, 120, 40

_loads = orjson.loads


class BodyLimits(Protocol):
    @property
    def max_json_depth(self) -> int: ...
    @property
    def max_json_objects(self) -> int: ...
    @property
    def max_tokens(self) -> int: ...  # A body may have this many numbers, since they may be ids.


def read_body(body: Body, limits: BodyLimits, exact_fields: Sequence[str]) -> Any:
    """The body's value. Lone surrogates become U+FFFD.

    orjson makes a float of an integer of over 64 bits, so `exact_fields` are read again if there may be one.
    """
    if isinstance(body, bytearray) and len(body) > WHOLE_UP_TO_BYTES and not _is_utf16(body):
        # Failing first would copy a large body several more times, each with the GIL held.
        mend_surrogates(body)
    try:
        return _parsed(body, limits, exact_fields)
    except orjson.JSONDecodeError:
        pass
    # It may have a byte-order mark or lone surrogates, or be in UTF-16.
    try:
        mended = bytearray(decode_text(body), "utf-8")
        mend_surrogates(mended)
        return _parsed(mended, limits, exact_fields)
    except UnreadableText as error:
        raise UnreadableBody(error.cause, remedy="send JSON as UTF-8") from None
    except orjson.JSONDecodeError as error:
        fault = f"is not valid JSON ({error.msg}, at character {error.pos:,})" if body else "is empty"
        raise InvalidJson(f"the body {fault}") from None


def parsing_costs(body: Body, limits: BodyLimits) -> tuple[int, int]:
    """How many values a body has, and about how many bytes they will take once they are parsed."""
    if _is_utf16(body):
        objects = commas = len(body) // 4  # UTF-16 cannot be measured as it is, so it is taken at its worst.
    else:
        _, objects, commas, _ = measure(body)
    # A body with more than the limits allow is refused before any of it is parsed.
    objects, commas = min(objects, limits.max_json_objects), min(commas, limits.max_tokens)
    in_strings = max(len(body) - 4 * commas, 0)
    return objects + commas, BYTES_PER_BYTE * in_strings + BYTES_PER_OBJECT * objects + BYTES_PER_NUMBER * commas


def _is_utf16(body: Body) -> bool:
    return b"\0" in body[:4] or body.startswith((b"\xff", b"\xfe"))


def _parsed(body: Body, limits: BodyLimits, exact_fields: Sequence[str]) -> Any:
    depth, objects, commas, digits = measure(body)
    if depth > (limit := limits.max_json_depth):
        raise BodyTooComplex(f"the JSON nests over {limit:,} deep", limit=limit)
    if objects > (limit := limits.max_json_objects):
        cause = f"the JSON has over {limit:,} objects, arrays and strings"
        raise BodyTooComplex(cause, remedy="send it in parts", limit=limit)
    if commas > objects and commas > objects + (limit := limits.max_tokens):
        raise BodyTooComplex(f"the JSON has over {limit:,} numbers", remedy="send it in parts", limit=limit)
    is_small = objects + commas <= PIECE_VALUES and len(body) <= WHOLE_UP_TO_BYTES
    value = _loads(body) if is_small else parse_in_pieces(body, PIECE_VALUES)
    if digits >= DIGITS_PAST_64_BITS and isinstance(value, dict):
        _restore_long_integers(value, body, exact_fields)
    return value


def _restore_long_integers(fields: dict[str, Any], body: Body, exact_fields: Sequence[str]) -> None:
    names = [name for name in exact_fields if isinstance(fields.get(name), list | dict)]
    if names:
        fields.update(dict.fromkeys(names))  # This frees them before their second copy is made.
        exact = loads(decode_text(body), Budget(), UNLIMITED, counts_keys=False)
        fields.update((name, exact[name]) for name in names)


def parsed_json(text: str, budget: Budget, otherwise: object) -> object:
    """The value of JSON in a chat that is being rendered, or `otherwise` if it is broken or too deep for Python."""
    try:
        return loads(text, budget, MAX_ARGUMENT_VALUES, counts_keys=True)
    except (ValueError, RecursionError):
        return otherwise
    except TooManyValues:
        cause = f"the tool calls and their results hold over {MAX_ARGUMENT_VALUES:,} keys and values"
        raise BodyTooComplex(cause, remedy="send the chat in parts", limit=MAX_ARGUMENT_VALUES) from None


def parsed_arguments(arguments: object, budget: Budget) -> object:
    """The value of a tool call's arguments, in a request that is being counted. What is not JSON text stays as it is.

    >>> parsed_arguments('{"a": 1}', Budget()), parsed_arguments("plain words", Budget())
    ({'a': 1}, 'plain words')
    """
    if not isinstance(arguments, str):
        return arguments
    most = min(budget.json_values + MAX_VALUES_IN_A_CALL, MAX_ARGUMENT_VALUES)
    try:
        return loads(arguments, budget, most, counts_keys=False)
    except ValueError:
        return arguments
    except TooManyValues:
        if most < MAX_ARGUMENT_VALUES:
            cause = f"a tool call's arguments have over {MAX_VALUES_IN_A_CALL:,} JSON values"
            raise BodyTooComplex(cause, limit=MAX_VALUES_IN_A_CALL) from None
        cause = f"the tool calls' arguments have over {MAX_ARGUMENT_VALUES:,} JSON values between them"
        raise BodyTooComplex(cause, remedy="send the request in parts", limit=MAX_ARGUMENT_VALUES) from None
