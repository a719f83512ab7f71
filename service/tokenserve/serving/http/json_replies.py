"""The parts of an operation's result that `json_writer.pyx` leaves to orjson."""

from array import array
from itertools import islice

import orjson

from tokenserve.base.gil import offer_gil, offering_gil
from tokenserve.base.json.id_arrays import write_array
from tokenserve.engine.post_processor import NONE
from tokenserve.serving.operations.replies import Indexes, JsonText, LazyList, Pairs

WRITTEN_AT_ONCE = 4096


def with_orjson(value: object) -> bytes:
    return orjson.dumps(value, _as_fragment)


def _as_fragment(value: "array[int] | Pairs | Indexes | JsonText | LazyList") -> orjson.Fragment:
    """For the values that orjson does not know. Ids go from their array to JSON without becoming Python integers."""
    offer_gil()
    if isinstance(value, array):
        return orjson.Fragment(write_array(value))
    if isinstance(value, Pairs):
        return orjson.Fragment(write_array(value.numbers, in_pairs=True))
    if isinstance(value, Indexes):
        return orjson.Fragment(write_array(value.numbers).replace(b"%d" % NONE, b"null"))
    if isinstance(value, JsonText):
        return orjson.Fragment(value.text)
    items = iter(value.items)
    slices = iter(lambda: list(islice(items, WRITTEN_AT_ONCE)), [])
    return orjson.Fragment(b"[%b]" % b",".join(orjson.dumps(each)[1:-1] for each in offering_gil(slices)))
