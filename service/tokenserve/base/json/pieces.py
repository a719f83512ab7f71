"""Parses a large body with many short calls of orjson, which holds the GIL for the whole of each."""

import re
from typing import Any

import orjson

from tokenserve.base.gil import offer_gil
from tokenserve.base.json.scanner import next_cut, next_string_cut
from tokenserve.base.text_buffer import concatenate

Body = bytes | bytearray

CLOSERS = {b"[": b"]", b"{": b"}"}
QUOTE = b'"'
SPACE = re.compile(rb"[ \t\r\n]*")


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
    return concatenate(pieces), _past_space(body, at + 1)


def _piece(body: Body, opener: bytes, after: int, before: int, ending: bytes = b"") -> Any:
    """What lies between two positions, as an array, an object or a string of its own."""
    closer = CLOSERS.get(opener, QUOTE)
    offer_gil()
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
