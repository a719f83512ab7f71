"""JSON values one at a time, from JSON Lines, an array, or documents that each take several lines."""

import ast
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from tokenserve.base.plaintext import lines_of
from tokenserve.errors import UnreadableText

LONGEST_RECORD = 64 << 20
LONGEST_LITERAL = 1 << 20
NEXT_MARK = re.compile(r"[^\s,]")

# Python's own parser takes what Python's own writer gives, such as NaN and half a surrogate pair.
_lenient = json.JSONDecoder()


class Damaged(NamedTuple):
    """Stands in place of a record that cannot be read, where those after it still can."""

    cause: str


def json_lines(blocks: Iterable[str]) -> Iterator[tuple[int, Any]]:
    """Each value with the number of its line."""
    for number, line in lines_of(blocks, LONGEST_RECORD):
        try:
            yield number, orjson.loads(line)
        except orjson.JSONDecodeError:
            if line.strip():
                yield number, parsed(line)


def parsed(text: str) -> Any:
    try:
        return _lenient.decode(text.strip())
    except (ValueError, RecursionError) as error:
        return Damaged(f"it is not JSON ({_reason(error)})")


def unpacked(value: Any) -> Any:
    """The object or array that a string holds as JSON. Any other value is given back as it is.

    pandas writes such a cell as Python would print it.

    >>> unpacked('{"a": 1}'), unpacked("[{'a': None}]"), unpacked("[sic]")
    ({'a': 1}, [{'a': None}], '[sic]')
    """
    if not isinstance(value, str) or not value.startswith(("{", "[")):
        return value
    if not isinstance(inner := parsed(value), Damaged):
        return inner
    if value.startswith(("{'", "[{'")) and len(value) < LONGEST_LITERAL:
        with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return parsed(json.dumps(ast.literal_eval(value)))
    return value


def _reason(error: Exception) -> str:
    return error.msg.removesuffix(" at") if isinstance(error, json.JSONDecodeError) else "it is too deep or too large"


def json_documents(blocks: Iterable[str]) -> Iterator[tuple[int, Any]]:
    """The items of arrays, and any documents outside arrays, counted from 1.

    >>> list(json_documents(['[{"a":', ' 1}, {}]\\n{"b": 2}']))
    [(1, {'a': 1}), (2, {}), (3, {'b': 2})]
    """
    text, number, in_array = _Buffer(blocks), 0, False
    while mark := text.next_mark():
        if mark == ("]" if in_array else "["):
            in_array = not in_array
            text.at += 1
        else:
            number += 1
            yield number, text.take_value()
    if in_array:
        raise UnreadableText("its JSON array is never closed, so the file may have been cut short")


class _Buffer:
    """The part of a text that has been read but not yet parsed."""

    def __init__(self, blocks: Iterable[str]) -> None:
        self._blocks, self._text, self._lines_before = iter(blocks), "", 0
        self.at = 0

    def next_mark(self) -> str:
        """Moves to the next character that is not a space or a comma, and gives it. At the end it gives nothing."""
        while not (found := NEXT_MARK.search(self._text, self.at)):
            self.at = len(self._text)
            if not self._read_more():
                return ""
        self.at = found.start()
        return found[0]

    def take_value(self) -> Any:
        while True:
            try:
                value, self.at = _lenient.raw_decode(self._text, self.at)
                return value
            except (ValueError, RecursionError) as error:
                line = self._lines_before + getattr(error, "lineno", 1)
                if len(self._text) - self.at > LONGEST_RECORD or not self._read_more():
                    raise UnreadableText(f"it is not JSON from line {line:,} on ({_reason(error)})") from None

    def _read_more(self) -> bool:
        """At least doubles what is held, so that a long value is parsed only a few times over."""
        self._lines_before += self._text.count("\n", 0, self.at)
        parts = [self._text[self.at :]]
        held = size = len(parts[0])
        while size <= 2 * held and (block := next(self._blocks, None)) is not None:
            parts.append(block)
            size += len(block)
        self._text, self.at = "".join(parts), 0
        return size > held
