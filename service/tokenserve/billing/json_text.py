"""Writes JSON exactly as `json.dumps` does, but in short steps, since that holds the GIL from start to end."""

import json
from io import StringIO

from tokenserve.billing.meter import Meter

WITHOUT_TEXT = {int, float, bool, type(None)}
_encode = json.JSONEncoder(ensure_ascii=False).encode


class JsonWriter:
    """Every level of nesting writes to one buffer, so that no text is copied once for each level."""

    def __init__(self, meter: Meter, comma: str = ",", colon: str = ":") -> None:
        self._meter, self._comma, self._colon = meter, comma, colon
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
            for at, (key, item) in enumerate(self._meter.paced(value.items())):
                if at:
                    self._write(self._comma)
                self._string(key)
                self._write(self._colon)
                self._value(item)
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
            self._write(_encode(piece)[1:-1])
        self._write('"')


def compact(value: object, meter: Meter) -> str:
    return JsonWriter(meter).joined([value])


def spaced(value: object, meter: Meter) -> str:
    return JsonWriter(meter, ", ", ": ").joined([value])


def as_text(value: object, meter: Meter) -> str:
    return value if isinstance(value, str) else compact(value, meter)
