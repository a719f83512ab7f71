"""The catalog of published vocabularies, and which of them a model's name means."""

import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from functools import cache
from pathlib import Path

from tokenserve.base.frozen import frozen
from tokenserve.catalog.model_names import parse_name, shipped_folder, unpublished_maker

DATE = re.compile(r"-(?:\d{4}-\d\d-\d\d|[01]\d[0-3]\d)$")


@frozen
class Entry:
    name: str
    licence: str
    url: str | None = None
    repository: str | None = None
    revision: str | None = None
    sha256: str | None = None
    gated: bool = False
    file_wins: bool = False
    models: Mapping[str, int] = field(default_factory=dict)
    families: Sequence[str] = ()

    @property
    def aliases(self) -> list[str]:
        return [*self.models, *([self.repository] if self.repository else [])]

    def __reduce__(self) -> tuple[Callable[[str], "Entry"], tuple[str]]:
        """Entries are compared by identity, so another process must use its own."""
        return _entry_named, (self.name,)


@frozen
class Match:
    entry: Entry
    max_model_len: int | None = None


@cache
def bundled() -> dict[str, Path]:
    """The small vocabularies that ship with the package."""
    return {path.parent.name: path for path in sorted(shipped_folder().glob("*/tokenizer.json"))}


@cache
def entries() -> dict[str, Entry]:
    table = tomllib.loads((shipped_folder() / "catalog.toml").read_text(encoding="utf-8"))
    return {name: Entry(name, **fields) for name, fields in table.items()}


def _entry_named(name: str) -> Entry:
    return entries()[name]


@cache
def names() -> dict[str, Match]:
    return {
        name.lower(): Match(entry, entry.models.get(name) or None)
        for entry in entries().values()
        for name in (entry.name, *entry.aliases)
    }


def is_hosted_only(name: str) -> bool:
    """Whether it is a model such as Claude or Gemini, which can be counted but whose ids are not published."""
    return unpublished_maker(name) is not None and find(name) is None


def find(name: str) -> Match | None:
    if match := _find(name.lower().removeprefix("openai/")):
        return match
    # Only OpenAI's models are known through a seller's name. Others' names, such as google/flan-t5-base, are the hub's.
    match = _find(parse_name(name).model)
    return match if match and match.entry.url else None


def _find(name: str) -> Match | None:
    if match := names().get(name) or names().get(DATE.sub("", name)):
        return match
    if ".ft-" in name:
        return None
    for entry in entries().values():
        if any(f"{name}-".startswith((f"{family}-", f"{family}.")) for family in entry.families):
            return Match(entry)
    return None
