"""Whatever `field_strings` accepts, Python's json must read in the same way."""

import json
import random
from array import array
from itertools import pairwise

from tokenserve.base.records.json_strings import PADDING, field_strings

TEXT = 'a long enough "text"\\/\b\f\n\r\t\0 é 中 🦊 \x7f'
ROWS = [
    {"text": TEXT},
    {"id": -1.5e-7, "meta": {"text": "inner", "é": [1, 0, True, False, None, [], {}]}, "text": "", "z": "中"},
    {"text": None, "texts": 10},
]
LINES = [json.dumps(row, ensure_ascii=escaped).encode() for row in ROWS for escaped in (True, False)]


def read(lines):
    if (found := field_strings(lines + PADDING, b"text")) is None:
        return None
    data, offsets, nulls = found
    return [bytes(data[start:end]) for start, end in pairwise(array("q", offsets))], nulls


def test_usual_lines_are_accepted():
    assert read(b"\r\n \n".join(LINES)) == ([TEXT.encode()] * 2 + [b""] * 2, 2)


def test_a_changed_line_is_refused_or_read_as_json_reads_it():
    chance, accepted = random.Random(0), 0
    for _ in range(20_000):
        line = bytearray(chance.choice(LINES))
        at = chance.randrange(len(line))
        line[at : at + chance.randrange(3)] = chance.choices(b'"\\{}[],: \t\n\0u0d8ce.-+\xc3', k=chance.randrange(3))
        if (found := read(bytes(line))) is not None:
            accepted += 1
            row = json.loads(line.decode(errors="surrogateescape"))
            text = row.pop("text")
            assert found == (([], 1) if text is None else ([text.encode(errors="surrogateescape")], 0))
            json.dumps(row, ensure_ascii=False).encode()  # It fails if the rest of the line was not UTF-8.
    assert accepted > 2000
