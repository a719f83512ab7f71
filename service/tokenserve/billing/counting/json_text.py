"""Writes JSON exactly as `json.dumps` does, but in short steps, since that holds the GIL from start to end."""

import json
from io import StringIO

from tokenserve.billing.counting.meter import Meter

WITHOUT_TEXT = {int, float, bool, type(None)}
# A run of spaces is about one token whatever its length, and without a limit a deep value would be mostly spaces.
DEEPEST_INDENT = 12
_encode = json.JSONEncoder(ensure_ascii=False).encode
_encode_in_ascii = json.JSONEncoder().encode


class JsonWriter:
    """Every level of nesting writes to one buffer, so that no text is copied once for each level."""

    def __init__(self, meter: Meter, comma: str = ",", colon: str = ":", canonical: bool = False) -> None:
        """Canonical JSON has its keys sorted at every depth, and escapes for whatever is not ASCII."""
        self._meter, self._comma, self._colon, self._canonical = meter, comma, colon, canonical
        self._encode_text = _encode_in_ascii if canonical else _encode
        self._buffer = StringIO()
        self._write = self._buffer.write

    def joined(self, values: list[object], separator: str = "") -> str:
        """
        >>> JsonWriter(Meter()).joined([1, "a", {"b": [None, 2.5]}], " | ")
        '1 | "a" | {"b":[null,2.5]}'
        """
        self._items(values, separator)
        return self._buffer.getvalue()

    def _value(self, value: object) -> None:
        if isinstance(value, str):
            self._string(value)
        elif isinstance(value, dict):
            self._write("{")
            for at, key in enumerate(self._meter.in_order(value) if self._canonical else self._meter.paced(value)):
                if at:
                    self._write(self._comma)
                self._string(key)
                self._write(self._colon)
                self._value(value[key])
            self._write("}")
        elif isinstance(value, list):
            self._write("[")
            self._items(value, self._comma)
            self._write("]")
        else:
            self._write(_encode(value))

    def _items(self, values: list[object], separator: str) -> None:
        before = ""
        for batch in self._meter.batches(values):
            if WITHOUT_TEXT.issuperset(map(type, batch)):
                # A request may hold millions of numbers, and one call for them all is ten times as fast.
                self._write(before + _encode(batch)[1:-1].replace(", ", separator))
                before = separator
                continue
            for item in batch:
                self._write(before)
                self._value(item)
                before = separator

    def _string(self, text: str) -> None:
        self._write('"')
        for piece in self._meter.slices(text):
            self._write(self._encode_text(piece)[1:-1])
        self._write('"')


class IndentingWriter(JsonWriter):
    """Writes as `indent=2` does, except that nothing is indented by more than DEEPEST_INDENT levels."""

    _depth = 0

    def _value(self, value: object) -> None:
        if not (value and isinstance(value, dict | list)):
            super()._value(value)
            return
        self._write("{" if isinstance(value, dict) else "[")
        self._depth += 1
        for at, item in enumerate(self._meter.paced(value)):
            self._start_line("," if at else "")
            self._value(item)
            if isinstance(value, dict):
                self._write(": ")
                self._value(value[item])
        self._depth -= 1
        self._start_line("")
        self._write("}" if isinstance(value, dict) else "]")

    def _start_line(self, end_of_last: str) -> None:
        indent = "  " * min(self._depth, DEEPEST_INDENT)
        self._meter.charge(len(indent))
        self._write(f"{end_of_last}\n{indent}")


def compact(value: object, meter: Meter) -> str:
    return JsonWriter(meter).joined([value])


def spaced(value: object, meter: Meter) -> str:
    return JsonWriter(meter, ", ", ": ").joined([value])


def indented(value: object, meter: Meter) -> str:
    return IndentingWriter(meter).joined([value])


def canonical(value: object, meter: Meter) -> str:
    r"""
    >>> print(canonical({"b": "é", "a": 1}, Meter()))
    {"a": 1, "b": "\u00e9"}
    """
    return JsonWriter(meter, ", ", ": ", canonical=True).joined([value])


def as_text(value: object, meter: Meter) -> str:
    return value if isinstance(value, str) else compact(value, meter)
