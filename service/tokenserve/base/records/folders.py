"""The files that a path stands for."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tokenserve.base.plaintext import STANDARD_INPUT
from tokenserve.base.records.file_names import ABOUT_A_FOLDER
from tokenserve.base.records.git import IgnoreRules
from tokenserve.errors import UnreadableText, listed

MOST_NAMED = 5
SAVED_STATE = "state.json"


@dataclass
class Walk:
    """A file is always itself. A folder is its files, without those that are hidden, excluded or ignored by git."""

    given: Path
    warn: Callable[[str], None]
    exclude: Sequence[str] = ()  # Patterns, as in a .gitignore.
    skips_ignored: bool = True
    option: str = "--no-ignore"  # How the user turns `skips_ignored` off.
    _left_out: list[Path] = field(default_factory=list)
    _links: list[Path] = field(default_factory=list)

    def files(self, is_incidental: Callable[[str], object] = ABOUT_A_FOLDER.fullmatch) -> list[Path]:
        """`is_incidental` tells by its name a file that no one would name the folder for."""
        is_excluded = _matcher(self.exclude, self.given)
        if self.given == STANDARD_INPUT or not self.given.is_dir():
            return [self.given]
        rules = IgnoreRules.of(self.given, self.warn) if self.skips_ignored else None
        found = list(self._files_in(self.given, rules, is_excluded))
        if self._left_out and all(is_incidental(path.name) for path in found):
            # Whoever names a folder of which git ignores all but a README, as with data/*.txt, means what is in it.
            return Walk(self.given, self.warn, self.exclude, skips_ignored=False).files()
        if self._left_out:
            self._note(f"left out what git ignores, which {self.option} would read", self._left_out)
        if self._links:
            self._note("left out links that lead to a folder or to nothing", self._links)
        return found

    def _files_in(self, folder: Path, rules: IgnoreRules | None, is_excluded: Callable[[Path], bool]) -> Iterator[Path]:
        for child in sorted(folder.iterdir()):
            if child.name.startswith(".") or is_excluded(child):
                continue
            if rules and rules.ignores(child.name, child.is_dir() and not child.is_symlink()):
                self._left_out.append(child)
            elif child.is_symlink() and not child.is_file():
                self._links.append(child)
            elif child.is_dir():
                yield from self._files_in(child, rules and rules.inside(child.name), is_excluded)
            elif child.is_file():
                yield child

    def _note(self, what: str, paths: list[Path]) -> None:
        nearest = sorted(paths, key=lambda path: len(path.parts))[:MOST_NAMED]
        more = f" and {len(paths) - MOST_NAMED:,} more" * (len(paths) > MOST_NAMED)
        self.warn(f"{self.given}: {what}: {listed([str(path.relative_to(self.given)) for path in nearest])}{more}")


def with_saved_shards(found: list[Path]) -> list[Path]:
    """A folder that `datasets` saved lists its shards. The list is no data, and a shard that is gone is an error."""
    files = set(found)
    for state in (path for path in found if path.name == SAVED_STATE):
        try:
            shards = [state.with_name(each["filename"]) for each in json.loads(state.read_bytes())["_data_files"]]
        except (OSError, ValueError, LookupError, TypeError, RecursionError):
            continue
        files = files - {state} | {shard for shard in shards if not shard.exists()}
    return sorted(files)


def _matcher(patterns: Sequence[str], root: Path) -> Callable[[Path], bool]:
    """A pattern may start from the folder, or may spell the path as the user would type it."""
    if not patterns:
        return lambda path: False
    from pathspec import GitIgnoreSpec

    try:
        spec = GitIgnoreSpec.from_lines(each[1:] if each.startswith("./") else each for each in patterns)
    except ValueError as error:
        raise UnreadableText(f"a pattern to exclude is wrong ({error})") from None
    typed = GitIgnoreSpec.from_lines(
        "/" + each.removeprefix("./").removeprefix(f"{root}/")
        for each in patterns
        if each.removeprefix("./").startswith(f"{root}/")
    )

    def is_excluded(path: Path) -> bool:
        name = path.relative_to(root).as_posix() + "/" * path.is_dir()
        return spec.match_file(name) or typed.match_file(name)

    return is_excluded
