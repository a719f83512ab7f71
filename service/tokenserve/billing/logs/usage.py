"""Reads a usage object by a table of what its fields mean, as genai-prices' units."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, NamedTuple

from tokenserve.base.fields import Json
from tokenserve.base.records.fields import plain_name
from tokenserve.billing.logs.values import MOST_DIGITS, MOST_TOKENS, NULLS, count_of
from tokenserve.billing.pricing.list_prices import is_part_of, units
from tokenserve.errors import InvalidLog

MAIN_UNITS = frozenset(("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"))
MODALITIES = ("text", "audio", "image", "video")
CACHED_MODALITIES = frozenset(f"cache_{kind}_read_tokens" for kind in MODALITIES)
BETWEEN_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z])|[\s-]+")
DEEPEST_FIELD = 4
REMEMBERED_SHAPES = 256


class RecordedUsage(NamedTuple):
    usage: dict[str, int]  # A unit includes its parts: input_tokens includes cache_read_tokens, for example.
    unknown: tuple[str, ...] = ()  # What may be billed, but is no unit of the price list.


class Meanings(NamedTuple):
    """Of the fields of one usage object, by their paths."""

    adding: list[tuple[str, list[str]]]
    repeating: list[tuple[str, str]]
    unknown: list[str]


class UsageFields:
    """What each field of one producer's usage objects means.

    A field is named by its dotted path, in which letter case, spaces, dashes and underscores make no difference. An
    item of a list is named by its modality or its lifetime, as in promptTokensDetails.AUDIO.tokenCount.

    - `adds` gives the units that a field adds to, separated by spaces.
    - `repeats` gives the unit that a field stands for if no field has added to it, and no earlier one stands for it.
    - `free` has the fields that cost nothing, or are part of another count and have its price. A * matches anything.

    Besides the price list's units, there is total_tokens, which is checked against the input and the output, and
    uncached_input_tokens, which makes up the input together with the cached tokens.

    >>> fields = UsageFields({"fresh": "input_tokens", "hit": "input_tokens cache_read_tokens"}, free=["*_ms"])
    >>> fields.read({"fresh": 5, "hit": 20, "wait_ms": 3, "holograms": 1})
    RecordedUsage(usage={'input_tokens': 25, 'cache_read_tokens': 20}, unknown=('holograms',))
    """

    def __init__(
        self, adds: Mapping[str, str], repeats: Mapping[str, str] | None = None, free: Iterable[str] = ()
    ) -> None:
        self.adds, self.repeats, self.free = adds, repeats or {}, tuple(free)
        self._adds = {plain_name(path): units.split() for path, units in adds.items()}
        self._repeats = {plain_name(path): unit for path, unit in self.repeats.items()}
        self._free = list(map(_in_snake_case, self.free))
        self.meanings = lru_cache(REMEMBERED_SHAPES)(self._find_meanings)

    def read(self, given: Json) -> RecordedUsage | None:
        """None if it has no count. A field that is not in the table is listed as unknown, unless it is zero."""
        return self.read_flat(flattened(given))

    def read_flat(self, values: Json) -> RecordedUsage | None:
        """As `read`, for what `flattened` gives."""
        adding, repeating, strange = self.meanings(tuple(values))
        usage: dict[str, int] = {}
        for path, adds_to in adding:
            count = _count_in(values[path], path)
            for unit in adds_to:
                usage[unit] = usage.get(unit, 0) + count
        for path, unit in repeating:
            count = _count_in(values[path], path)
            usage[unit] = usage.get(unit) or count
        unknown = tuple([path for path in strange if is_some_number(values[path])]) if strange else ()
        return checked(usage, unknown) if usage or unknown else None

    def _find_meanings(self, paths: tuple[str, ...]) -> Meanings:
        meanings, seen = Meanings([], [], []), set()
        for path in paths:
            name = plain_name(path)
            if name in self._adds:
                if name not in seen:  # Some writers give a field in two spellings.
                    meanings.adding.append((path, self._adds[name]))
            elif name in self._repeats:
                meanings.repeating.append((path, self._repeats[name]))
            elif not any(fnmatchcase(_in_snake_case(path), pattern) for pattern in self._free):
                meanings.unknown.append(path)
            seen.add(name)
        return meanings


def _count_in(value: Any, path: str) -> int:
    """The usual kinds of count are spared a call to Python."""
    if type(value) is int and 0 <= value < MOST_TOKENS:
        return value
    if type(value) is str and len(value) < MOST_DIGITS and value.isdecimal():
        return int(value)
    return count_of(value, path)


def _in_snake_case(path: str) -> str:
    return BETWEEN_WORDS.sub("_", path[:200].strip()).lower()


def flattened(given: Json) -> Json:
    """The values that are not null, by their dotted paths."""
    values: Json = {}
    _gather(given, "", values, DEEPEST_FIELD)
    return values


def _gather(given: Json, prefix: str, values: Json, depth: int) -> None:
    for key, value in given.items():
        kind = type(value)
        if kind is int:
            values[prefix + key] = value
        elif kind is dict and depth:
            _gather(value, f"{prefix}{key}.", values, depth - 1)
        elif kind is list and depth:
            for item in value:
                if type(item) is dict and (label := item.get("modality") or item.get("ttl")):
                    _gather(item, f"{prefix}{key}.{label}.", values, 0)
        elif value is not None and not (kind is str and value in NULLS):
            values[prefix + key] = value


def is_some_number(value: Any) -> bool:
    if isinstance(value, str):
        return value.strip()[:1].isdigit() and bool(value.strip(" 0.,"))
    return type(value) in (int, float) and value != 0


def checked(usage: dict[str, int], unknown: tuple[str, ...] = ()) -> RecordedUsage:
    """The usage without its zeros, once it has been checked against its own total and its parts."""
    total = usage.pop("total_tokens", None)
    if (uncached := usage.pop("uncached_input_tokens", None)) is not None:
        written = usage.get("cache_write_tokens") or _written_by_lifetime(usage)
        usage.setdefault("input_tokens", uncached + usage.get("cache_read_tokens", 0) + written)
    if "input_tokens" not in usage:
        raise InvalidLog("the usage has no count of input tokens, such as prompt_tokens or input_tokens")
    if 0 in usage.values():
        usage = {unit: count for unit, count in usage.items() if count or unit in ("input_tokens", "output_tokens")}
    if "cache_write_5m_tokens" in usage or "cache_write_1h_tokens" in usage:
        usage.setdefault("cache_write_tokens", _written_by_lifetime(usage))
    if total and (surplus := total - usage["input_tokens"] - usage.get("output_tokens", 0)):
        unknown += _reconcile(usage, surplus)
    if usage.get("cache_read_tokens", 0) + usage.get("cache_write_tokens", 0) > usage["input_tokens"]:
        raise InvalidLog(
            "the usage has more cached tokens than input tokens",
            remedy="if its input leaves them out, name them cache_read_input_tokens and cache_creation_input_tokens",
        )
    if not MAIN_UNITS.issuperset(usage):
        _check_parts(usage)
    return RecordedUsage(usage, unknown)


def _written_by_lifetime(usage: dict[str, int]) -> int:
    return usage.get("cache_write_5m_tokens", 0) + usage.get("cache_write_1h_tokens", 0)


def _reconcile(usage: dict[str, int], surplus: int) -> tuple[str, ...]:
    """The total shows what a writer has left out of the input or the output. This gives what it leaves unexplained."""
    cached = usage.get("cache_read_tokens", 0) + usage.get("cache_write_tokens", 0)
    # If the total is short by the cached tokens, the input had them already, although it has Anthropic's names.
    if surplus == cached or (surplus == -cached and usage["input_tokens"] >= 2 * cached):
        usage["input_tokens"] += surplus
    elif surplus == usage.get("output_reasoning_tokens") or (surplus > 0 and "output_tokens" not in usage):
        usage["output_tokens"] = usage.get("output_tokens", 0) + surplus
    elif surplus > 0:
        return ("the part of total_tokens that is neither input nor output",)
    return ()


def _check_parts(usage: dict[str, int]) -> None:
    for part, whole in _parts_and_wholes(tuple(usage)):
        if usage[part] > usage.get(whole, 0):
            raise InvalidLog(f"the usage has more {part} than {whole}, which should include them")
    # Gemini lists only those kinds of cached tokens that there are, and the library does not take the rest for 0.
    if not CACHED_MODALITIES.isdisjoint(usage):
        for kind in MODALITIES:
            if f"input_{kind}_tokens" in usage:
                usage.setdefault(f"cache_{kind}_read_tokens", 0)


@lru_cache(maxsize=1024)
def _parts_and_wholes(used: tuple[str, ...]) -> list[tuple[str, str]]:
    parts = [unit for unit in used if unit in units()]
    return [
        (part, whole) for part in parts for whole in sorted(MAIN_UNITS) if part != whole and is_part_of(part, whole)
    ]
