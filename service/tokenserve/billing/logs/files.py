"""The logs that a user's paths stand for."""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from tokenserve.base.plaintext import STANDARD_INPUT
from tokenserve.base.records.folders import Walk
from tokenserve.billing.logs.formats import table
from tokenserve.errors import InvalidField

NO_TRANSCRIPTS = (
    "left out, since only an agent's own logs are read from its folders, and this has none; name any other files"
    " themselves"
)


def logs_under(given: Path, warn: Callable[[str], None]) -> list[Path]:
    """Of an agent's folder, these are only its transcripts."""
    if given == STANDARD_INPUT or not given.is_dir():
        return [given]
    if (transcripts := table.logs_in(given)) is not None:
        if not transcripts:
            warn(f"{given}: {NO_TRANSCRIPTS}")
        return transcripts
    logs: dict[Path, None] = {}
    logs_in = cache(table.logs_in)
    # Logs are the very thing that git is told to ignore.
    for path in Walk(given, warn, skips_ignored=False).files():
        folders = (given / inner for inner in reversed(path.relative_to(given).parents[:-1]))
        if (agents := next((folder for folder in folders if logs_in(folder) is not None), None)) is None:
            logs[path] = None
        elif (transcripts := logs_in(agents)) and transcripts[0] not in logs:
            logs.update(dict.fromkeys(transcripts))
    return list(logs)


def check_each_is_named_once(paths: Iterable[Path]) -> None:
    seen: dict[str, Path] = {}
    for path in paths:
        if (name := str(path.resolve()).removesuffix(".gz").removesuffix(".zst")) in seen:
            raise InvalidField(f"{seen[name]} and {path} would bill the same requests twice", remedy="leave one out")
        seen[name] = path
