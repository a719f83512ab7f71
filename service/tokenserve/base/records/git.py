"""What git's ignore files leave out. Neither git nor its index is needed, so every machine gives the same answer."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from tokenserve.base.frozen import frozen


class Rule(NamedTuple):
    base: str  # The folder that the pattern starts from, with its last slash.
    matches: Callable[[str], object]
    ignores: bool
    is_for_folders: bool


@frozen
class IgnoreRules:
    """Those that hold in one folder. The last that matches a name decides."""

    folder: Path
    warn: Callable[[str], None]
    rules: tuple[Rule, ...] = ()

    @classmethod
    def of(cls, folder: Path, warn: Callable[[str], None]) -> Self:
        """The folders above count as far as the top of the repository, unless they ignore this very folder."""
        real = folder.resolve()
        top = next(filter(_is_repository, (real, *real.parents)), real)
        rules = cls(top, warn)._with_own_files()
        for name in real.relative_to(top).parts:
            if rules.ignores(name, is_folder=True):
                return cls(real, warn)._with_own_files()
            rules = rules.inside(name)
        return rules

    def inside(self, name: str) -> Self:
        return replace(self, folder=self.folder / name)._with_own_files()

    def ignores(self, name: str, is_folder: bool) -> bool:
        path = os.path.join(self.folder, name)  # noqa: PTH118 (This runs for every file.)
        for rule in reversed(self.rules):
            if (is_folder or not rule.is_for_folders) and rule.matches(path.removeprefix(rule.base)):
                return rule.ignores
        return False

    def _with_own_files(self) -> Self:
        rules = tuple(self._read(_exclude_file(self.folder))) if _is_repository(self.folder) else self.rules
        return replace(self, rules=(*rules, *self._read(self.folder / ".gitignore")))

    def _read(self, file: Path) -> Iterator[Rule]:
        if not _is_file(file):
            return
        from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

        try:
            lines = os.fsdecode(file.read_bytes()).removeprefix("\ufeff").split("\n")
        except OSError as error:
            self.warn(f"{file}: its patterns are not applied ({error.strerror})")
            return
        for line in lines:
            is_for_folders = line.rstrip().endswith("/")
            glob = line.rstrip().removesuffix("/") if is_for_folders else line.removesuffix("\r")
            with suppress(ValueError, re.error):  # To git, a malformed pattern matches nothing.
                if (regex := (pattern := GitIgnoreSpecPattern(glob)).regex) is not None:
                    # pathspec also matches all that is under a match, but to git, !docs says nothing of what is in it.
                    is_whole = regex.pattern.startswith("^") and not glob.rstrip().endswith("/**")
                    matches = regex.fullmatch if is_whole else regex.search
                    yield Rule(str(self.folder).rstrip("/") + "/", matches, bool(pattern.include), is_for_folders)


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (Path's can raise.)


def _is_repository(folder: Path) -> bool:
    return _is_file(folder / ".git/HEAD") or _is_file(folder / ".git")


def _exclude_file(repository: Path) -> Path:
    """In a submodule, .git is a file that names the real folder. In a linked work tree, that one names a third."""
    folder = repository / ".git"
    with suppress(OSError):
        folder = repository / os.fsdecode(folder.read_bytes()).removeprefix("gitdir:").strip()
        folder /= os.fsdecode((folder / "commondir").read_bytes()).strip()
    return folder / "info/exclude"
