"""Finds the logs in a coding agent's folder by their names alone, since its other files hold credentials."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

# Agents check out the user's own repositories here.
CHECKOUTS = "worktrees"


class AgentFolder(NamedTuple):
    """A setting may give the folder another name. It is then known by a log, and by what else it has."""

    name: str
    log_folders: tuple[str, ...]
    log_names: tuple[str, ...]
    usual_log: str  # A pattern, from one of the log folders, that only this agent's logs fit.
    other_entries: tuple[str, ...]
    not_logs: frozenset[str] = frozenset()  # Names of files and folders among the logs.

    def logs_in(self, folder: Path) -> list[Path] | None:
        """None unless the folder is the agent's, or inside it."""
        real = folder.resolve()
        homes = (each for each in (real, *real.parents) if self._is_home(each))
        if (home := real if folder.name == self.name else next(homes, None)) is None:
            return None
        inside = real.relative_to(home).parts
        if inside[:1] == (CHECKOUTS,):
            return None
        roots = [folder] * (inside[0] in self.log_folders) if inside else [folder / name for name in self.log_folders]
        found = (path for root in roots for name in self.log_names for path in root.rglob(name))
        return sorted(
            path for path in found if path.is_file() and self.not_logs.isdisjoint(path.relative_to(folder).parts)
        )

    def _is_home(self, folder: Path) -> bool:
        if folder.name == self.name:
            return True
        try:
            if not any(any((folder / name).glob(self.usual_log)) for name in self.log_folders):
                return False
            entries = {each.name for each in folder.iterdir()}
        except OSError:
            return False
        return entries <= set(self.log_folders) or not entries.isdisjoint(self.other_entries)


def logs_within(folder: Path, is_home: Callable[[Path], bool], patterns: Iterable[str]) -> list[Path] | None:
    """As `AgentFolder.logs_in`, for an agent that keeps other files among its logs. The patterns start at its home."""
    # Either may be the one with the agent's name, if there is a link on the way.
    for whole in (Path(os.path.normpath(folder.absolute())), folder.resolve()):
        if home := next(filter(is_home, (whole, *whole.parents)), None):
            found = (path for pattern in patterns for path in home.glob(pattern) if path.is_relative_to(whole))
            return sorted(folder / path.relative_to(whole) for path in found)
    return None
