"""Reads a usage that no named format has around it, by the names of its fields."""

import tomllib
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from tokenserve.base.fields import Json
from tokenserve.base.records.fields import plain_name
from tokenserve.billing.logs.formats import anthropic, bedrock, gemini, langchain, openai, vercel
from tokenserve.billing.logs.usage import RecordedUsage, UsageFields, flattened, is_some_number

# Of those that know equally many of a usage's fields, the first reads it.
PRODUCERS = (
    openai.CHAT_USAGE,
    openai.RESPONSES_USAGE,
    anthropic.USAGE,
    bedrock.CONVERSE_USAGE,
    gemini.USAGE,
    langchain.USAGE,
    vercel.USAGE,
)
NO_PRODUCER = UsageFields({})
FLAGS = ("true", "false", "yes", "no", "t", "f")


def read_usage(given: Json) -> RecordedUsage | None:
    """A producer's names mean what they do in its own logs, and other names what columns.toml says.

    >>> read_usage({"input_tokens": 5, "cache_read_input_tokens": 20, "tokens_out": 0}).usage
    {'input_tokens': 25, 'cache_read_tokens': 20, 'output_tokens': 0}
    """
    values = flattened(given)
    if "prompt_tokens" in values and "input_tokens" in values:
        # A table for several providers may fill the others' columns with zeros.
        values = {path: value for path, value in values.items() if is_some_number(value)} or values
    for key in ("cached", "Cached"):  # It may only say whether there was a hit.
        if key in values and str(values[key]).strip().lower() in FLAGS:
            del values[key]
    return _fields_for(tuple(values)).read_flat(values)


def unit_spelled(name: str) -> str | None:
    return _spellings().get(plain_name(name))


def is_usage_column(name: str) -> bool:
    """Whether a field that stands among a row's others belongs to its usage."""
    plain = plain_name(name)
    is_about_tokens = plain.endswith(("tokens", "tokencount", "tokensdetails", "tokendetails"))
    return is_about_tokens or plain in _spellings() or plain in ("cachecreation", "servertooluse")


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("columns.toml").read_text(encoding="utf-8"))


@cache
def _spellings(section: str = "spellings") -> dict[str, str]:
    return {plain_name(name): unit for unit, names in _table()[section].items() for name in names}


@cache
def _with_spellings(producer: UsageFields) -> UsageFields:
    spellings = _spellings("short_spellings") | _spellings()
    return UsageFields(producer.adds, {**spellings, **producer.repeats}, [*producer.free, *_table()["free"]["fields"]])


@lru_cache(maxsize=1024)
def _fields_for(paths: tuple[str, ...]) -> UsageFields:
    """The table of the producer that has this name for the input, and knows most of the other fields."""
    best, most_known = NO_PRODUCER, 0
    for producer in PRODUCERS:
        adding, repeating, _ = producer.meanings(paths)
        if any(units == ["input_tokens"] for _, units in adding) and len(adding) + len(repeating) > most_known:
            best, most_known = producer, len(adding) + len(repeating)
    return _with_spellings(best)
