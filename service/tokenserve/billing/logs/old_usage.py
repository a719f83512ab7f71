"""Recorded usage, in any provider's or library's spelling, as genai-prices' units."""

import tomllib
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

from tokenserve.base.fields import Json
from tokenserve.base.records.fields import plain_name
from tokenserve.billing.logs.values import MOST_TOKENS, NULLS, count_of
from tokenserve.billing.pricing.list_prices import is_part_of, sellers, units
from tokenserve.errors import InvalidLog

# genai-prices' descriptions of the replies that each way of counting is used in. Its `extract_usage` follows them at a
# tenth of a millisecond a reply, takes one spelling of each field, and passes over the fields that it does not know.
GEMINI = (("google", "default"),)
CHAT = (("openai", "chat"),)
RESPONSES = (("openai", "responses"), ("openai", "realtime"), ("openai", "images"))
# In these the input leaves out the cached tokens.
MESSAGES = (("anthropic", "default"), ("aws", "default"))
MESSAGES_MARKER_KEYS = {"cachereadinputtokens", "cachecreationinputtokens", "cachewriteinputtokens"}
MODALITIES = ("text", "audio", "image", "video")
DEEPEST_FIELD = 4


class RecordedUsage(NamedTuple):
    usage: dict[str, int]
    unknown: list[str]  # What may be billed, but is no unit of the price list.


class UsageField(NamedTuple):
    adds_to: tuple[str, ...] = ()
    stands_for: str | None = None  # It gives this unit, unless another field has.
    is_unknown: bool = False


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("usage_fields.toml").read_text(encoding="utf-8"))


@cache
def _spellings(section: str = "spellings") -> dict[str, str]:
    return {plain_name(name): unit for unit, names in _table()[section].items() for name in names}


@cache
def _free_endings() -> tuple[str, ...]:
    return tuple(map(plain_name, _table()["free"]["fields"]))


@cache
def _providers_fields(replies: tuple[tuple[str, str], ...]) -> dict[str, tuple[str, ...]]:
    fields: dict[str, dict[str, None]] = {}
    for seller, flavor in replies:
        extractor = next(each for each in sellers()[seller].extractors if each.api_flavor == flavor)
        for mapping in extractor.mappings:
            steps = [mapping.path] if isinstance(mapping.path, str) else mapping.path
            path = ".".join(step if isinstance(step, str) else step.match.equals for step in steps)
            fields.setdefault(plain_name(path), {})[mapping.dest] = None
    return {path: tuple(adds_to) for path, adds_to in fields.items()}


def unit_spelled(name: str) -> str | None:
    return _spellings().get(plain_name(name))


def is_usage_column(name: str) -> bool:
    """Whether a field that stands among a row's others belongs to its usage."""
    plain = plain_name(name)
    is_about_tokens = plain.endswith(("tokens", "tokencount", "tokensdetails", "tokendetails"))
    return (is_about_tokens or plain in _spellings()) and not _is_limit(plain)


def _is_limit(plain: str) -> bool:
    return plain.startswith("max") or plain == "budgettokens"


def read_usage(given: Json, input_has_cached: bool = False) -> RecordedUsage | None:
    """None if it has no number. With `input_has_cached`, Anthropic's names do not mean Anthropic's way of counting.

    >>> read_usage({"input_tokens": 5, "cache_read_input_tokens": 20, "output_tokens": 0}).usage
    {'input_tokens': 25, 'cache_read_tokens': 20, 'output_tokens': 0}
    """
    numbers: Json = {}
    _gather(given, "", numbers, DEEPEST_FIELD)
    if "prompt_tokens" in numbers and "input_tokens" in numbers:
        # A table for several providers may fill the others' columns with zeros.
        numbers = {path: value for path, value in numbers.items() if _is_some_number(value)} or numbers
    usage: dict[str, int] = {}
    others, unknown = [], []
    for (path, value), field in zip(numbers.items(), _fields_for(tuple(numbers), input_has_cached), strict=True):
        if field.is_unknown:
            if _is_some_number(value):
                unknown.append(path)
        elif field.adds_to or (field.stands_for and not _is_a_flag(path, value)):
            count = value if type(value) is int and 0 <= value < MOST_TOKENS else count_of(value, path)
            for unit in field.adds_to:
                usage[unit] = usage.get(unit, 0) + count
            if field.stands_for:
                others.append((field.stands_for, count))
    for unit, count in others:
        usage[unit] = usage.get(unit) or count
    if not usage and not unknown:
        return None
    return RecordedUsage(_completed(usage, unknown), unknown)


def _gather(given: Json, prefix: str, numbers: Json, depth: int) -> None:
    for key, value in given.items():
        kind = type(value)
        if kind is dict and depth:
            _gather(value, f"{prefix}{key}.", numbers, depth - 1)
        elif kind is list and depth:
            # Gemini and Bedrock list their details, each under a modality or a lifetime.
            for item in value:
                if type(item) is dict and (label := item.get("modality") or item.get("ttl")):
                    _gather(item, f"{prefix}{key}.{label}.", numbers, 0)
        elif value is not None and not (kind is str and value in NULLS):
            numbers[prefix + key] = value


def _is_a_flag(path: str, value: object) -> bool:
    """A column named "cached" may hold a count, or only say whether there was a hit."""
    return path.lower() == "cached" and str(value).strip().lower() in ("true", "false", "yes", "no", "t", "f")


def _is_some_number(value: object) -> bool:
    if isinstance(value, str):
        return value.strip()[:1].isdigit() and bool(value.strip(" 0.,"))
    return type(value) in (int, float) and value != 0


@lru_cache(maxsize=1024)
def _fields_for(paths: tuple[str, ...], input_has_cached: bool) -> list[UsageField]:
    plain = list(map(plain_name, paths))
    if "prompttokencount" in plain:
        replies: tuple[tuple[str, str], ...] = GEMINI
    elif "prompttokens" in plain:
        replies = CHAT
    else:
        is_messages = "inputtokens" in plain and not input_has_cached and not MESSAGES_MARKER_KEYS.isdisjoint(plain)
        replies = MESSAGES if is_messages else RESPONSES
    own, spellings, fields = _providers_fields(replies), _spellings("short_spellings") | _spellings(), []
    for index, name in enumerate(plain):
        if name in own and name not in plain[:index]:
            fields.append(UsageField(adds_to=own[name]))
        else:
            unit = spellings.get(name)
            fields.append(UsageField(stands_for=unit, is_unknown=not unit and not name.endswith(_free_endings())))
    return fields


def _completed(usage: dict[str, int], unknown: list[str]) -> dict[str, int]:
    """The usage without its zeros, and checked against its own total."""
    total = usage.pop("total_tokens", None)
    if (uncached := usage.pop("uncached_input_tokens", None)) is not None:
        written = usage.get("cache_write_tokens") or _written_by_lifetime(usage)
        usage.setdefault("input_tokens", uncached + usage.get("cache_read_tokens", 0) + written)
    if "input_tokens" not in usage:
        raise InvalidLog("the usage has no count of input tokens, such as prompt_tokens or input_tokens")
    if len(usage) > 2:
        usage = {unit: count for unit, count in usage.items() if count or unit in ("input_tokens", "output_tokens")}
    if by_lifetime := _written_by_lifetime(usage):
        usage.setdefault("cache_write_tokens", by_lifetime)
    if total is not None:
        _reconcile(usage, total, unknown)
    if len(usage) > 2:
        _check_parts(usage)
    return usage


def _written_by_lifetime(usage: dict[str, int]) -> int:
    return usage.get("cache_write_5m_tokens", 0) + usage.get("cache_write_1h_tokens", 0)


def _reconcile(usage: dict[str, int], total: int, unknown: list[str]) -> None:
    """The total shows what a writer has left out of the input or the output."""
    surplus = total - usage["input_tokens"] - usage.get("output_tokens", 0)
    cached = usage.get("cache_read_tokens", 0) + usage.get("cache_write_tokens", 0)
    # If the total is short by the cached tokens, the input had them already, although it has Anthropic's names.
    if surplus == cached or (surplus == -cached and usage["input_tokens"] >= 2 * cached):
        usage["input_tokens"] += surplus
    elif surplus <= 0:
        return
    elif surplus == usage.get("output_reasoning_tokens") or "output_tokens" not in usage:
        usage["output_tokens"] = usage.get("output_tokens", 0) + surplus
    else:
        unknown.append("the part of total_tokens that is neither input nor output")


def _check_parts(usage: dict[str, int]) -> None:
    if usage.get("cache_read_tokens", 0) + usage.get("cache_write_tokens", 0) > usage["input_tokens"]:
        raise InvalidLog(
            "the usage has more cached tokens than input tokens",
            remedy="if its input leaves them out, name them cache_read_input_tokens and cache_creation_input_tokens",
        )
    for part, whole in _parts_and_wholes(tuple(usage)):
        if usage[part] > usage.get(whole, 0):
            raise InvalidLog(f"the usage has more {part} than {whole}, which should include them")
    # Gemini lists only those kinds of cached tokens that there are, and the library does not take the rest for 0.
    if "cache_read_tokens" in usage and any(f"cache_{kind}_read_tokens" in usage for kind in MODALITIES):
        for kind in MODALITIES:
            if f"input_{kind}_tokens" in usage:
                usage.setdefault(f"cache_{kind}_read_tokens", 0)


@lru_cache(maxsize=1024)
def _parts_and_wholes(used: tuple[str, ...]) -> list[tuple[str, str]]:
    wholes = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
    parts = [unit for unit in used if unit in units()]
    return [(part, whole) for part in parts for whole in wholes if part != whole and is_part_of(part, whole)]
