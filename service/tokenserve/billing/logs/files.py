"""The logs that a user's paths stand for."""

from collections.abc import Callable, Iterable
from pathlib import Path

from tokenserve.base.plaintext import STANDARD_INPUT
from tokenserve.base.records.folders import Walk
from tokenserve.billing.logs.formats import table
from tokenserve.errors import InvalidField


def logs_under(given: Path, warn: Callable[[str], None]) -> list[Path]:
    """Of an agent's folder, these are only its transcripts."""
    if given != STANDARD_INPUT and given.is_dir() and (found := table.logs_in(given)) is not None:
        return found
    # Logs are the very thing that git is told to ignore.
    return Walk(given, warn, skips_ignored=False).files()


def check_each_is_named_once(paths: Iterable[Path]) -> None:
    seen: dict[str, Path] = {}
    for path in paths:
        if (name := str(path.resolve()).removesuffix(".gz")) in seen:
            raise InvalidField(f"{seen[name]} and {path} would bill the same requests twice", remedy="leave one out")
        seen[name] = path
