"""The metadata at the head of a GGUF file. The weights after it are never read.

    "GGUF" | version | number of tensors | number of fields | key, type, value | ... | name, shape, type, offset | ...

Numbers are little-endian. A string is its length and its bytes, and an array is its items' type, their number and them.
"""

import struct
from array import array
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, TypeVar

from tokenserve.errors import InvalidVocabulary, UnsupportedVocabulary, excerpt

MAGIC = b"GGUF"
VERSIONS = (2, 3)
MAX_BYTES = 256 << 20
MAX_ITEMS = 1 << 23
BLOCK_BYTES = 2 << 20
TYPE_AND_OFFSET_BYTES = 12
BOOL, STRING, ARRAY = 7, 8, 9
NUMBER_CODES = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", BOOL: "B", 10: "Q", 11: "q", 12: "d"}
LENGTH = struct.Struct("<Q")
TYPE_NAMES = {
    bytes: "text",
    int: "a whole number",
    bool: "true or false",
    list: "a list of texts",
    array: "a list of numbers",
}

Value = TypeVar("Value")


class Header:
    """`read` gives the file's next bytes, as many as are asked for unless it ends. `raw` is up to the last field."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        cursor = _Cursor(read)
        if cursor.take(len(MAGIC)) != MAGIC:
            raise InvalidVocabulary("it is not a GGUF file")
        if (version := cursor.number("I")) not in VERSIONS:
            named = "that is big-endian" if version and not version & 0xFFFF else f"of version {version}"
            raise UnsupportedVocabulary(f"a GGUF file {named} is not supported")
        self._cursor, self._tensor_count = cursor, cursor.number("Q")
        self._fields: dict[str, Any] = {}
        for _ in range(cursor.count()):
            key = cursor.take(cursor.number("Q")).decode(errors="replace")
            if key in self._fields:
                raise InvalidVocabulary(f"its header is damaged: it has {excerpt(key)} twice")
            self._fields[key] = cursor.value(cursor.number("I"))
        self.raw = cursor.all_taken()

    @cached_property
    def tensors(self) -> dict[str, tuple[int, ...]]:
        """Their shapes, by name. Few files are asked, so the list is read only now. A file may end before it."""
        cursor, shapes = self._cursor, {}
        for _ in range(0 if cursor.is_at_end() else _checked(self._tensor_count)):
            name = cursor.take(cursor.number("Q")).decode(errors="replace")
            shapes[name] = tuple(cursor.number("Q") for _ in range(_checked(cursor.number("I"))))
            cursor.take(TYPE_AND_OFFSET_BYTES)
        return shapes

    def with_tensor_list(self) -> bytes:
        """`raw`, and the list of tensors that follows it."""
        return self._cursor.all_taken() if self.tensors else self.raw

    def amend(self, fields: Mapping[str, Any]) -> None:
        self._fields.update(fields)

    def __contains__(self, key: str) -> bool:
        return key in self._fields

    def has(self, key: str, kind: type) -> bool:
        return type(self._fields.get(key)) is kind

    def get(self, key: str, kind: type[Value]) -> Value | None:
        if (value := self._fields.get(key)) is not None and type(value) is not kind:
            raise InvalidVocabulary(f"its {key} should be {TYPE_NAMES[kind]}")
        return value

    def require(self, key: str, kind: type[Value]) -> Value:
        if (value := self.get(key, kind)) is None:
            raise InvalidVocabulary(f"it has no {key}")
        return value

    def text(self, key: str) -> str:
        return (self.get(key, bytes) or b"").decode()

    def flag(self, name: str, default: bool) -> bool:
        """One of the tokenizer's switches."""
        return default if (value := self.get(f"tokenizer.ggml.{name}", bool)) is None else value


class _Cursor:
    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read, self._data, self._at = read, b"", 0

    def all_taken(self) -> bytes:
        return self._data[: self._at]

    def take(self, size: int) -> bytes:
        start, self._at = self._at, self._at + size
        self._fill(self._at)
        return self._data[start : self._at]

    def number(self, code: str) -> Any:
        return struct.unpack(f"<{code}", self.take(struct.calcsize(f"<{code}")))[0]

    def count(self) -> int:
        return _checked(self.number("Q"))

    def is_at_end(self) -> bool:
        if self._at == len(self._data):
            self._data += self._read(BLOCK_BYTES)
        return self._at == len(self._data)

    def value(self, kind: int) -> Any:
        if kind == STRING:
            return self.take(self.number("Q"))
        if kind != ARRAY:
            number = self.number(_code_of(kind))
            return bool(number) if kind == BOOL else number
        if (kind := self.number("I")) == STRING:
            return self._strings(self.count())
        numbers = array(_code_of(kind))
        numbers.frombytes(self.take(self.count() * numbers.itemsize))
        return numbers

    def _strings(self, count: int) -> list[bytes]:
        """The same as `count` calls of `value`, but several times as fast, for lists of half a million merges."""
        strings, data, end = [], self._data, self._at
        for _ in range(count):
            if (start := end + LENGTH.size) > len(data):
                data = self._fill(start)
            if (end := start + LENGTH.unpack_from(data, end)[0]) > len(data):
                data = self._fill(end)
            strings.append(data[start:end])
        self._at = end
        return strings

    def _fill(self, size: int) -> bytes:
        if size > len(self._data):
            if size > MAX_BYTES:
                raise InvalidVocabulary(f"its header is damaged: it claims to be over {MAX_BYTES:,} bytes")
            self._data += self._read(max(size - len(self._data), BLOCK_BYTES, len(self._data) // 4))
            if size > len(self._data):
                raise InvalidVocabulary("it ends in the middle of its header", remedy="download it again")
        return self._data


def _checked(count: int) -> int:
    if count > MAX_ITEMS:
        raise InvalidVocabulary(f"its header is damaged: it claims a list of {count:,} items")
    return count


def _code_of(kind: int) -> str:
    if kind not in NUMBER_CODES:
        raise InvalidVocabulary(f"its header is damaged: it has a value of the unknown type {kind}")
    return NUMBER_CODES[kind]
