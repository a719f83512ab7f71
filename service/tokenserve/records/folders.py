"""The files that a path stands for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tokenserve.errors import UnreadableText, listed
from tokenserve.plaintext import files_under

MOST_NAMED = 5


@dataclass
class Walk:
    """A file is always itself. A folder is its files, without those that are hidden, excluded or ignored by git."""

    given: Path
    warn: Callable[[str], None]
    exclude: Sequence[str] = ()  # Patterns, as in a .gitignore.
    asks_git: bool = True
    option: str = "--no-ignore"  # How the user turns `asks_git` off.
    _asked: set[Path] = field(default_factory=set)
    _ignored: set[Path] = field(default_factory=set)
    _left_out: list[Path] = field(default_factory=list)
    _links: list[Path] = field(default_factory=list)

    def files(self) -> list[Path]:
        is_excluded = _matcher(self.exclude, self.given)
        found = list(files_under(self.given, lambda folder: self._children(folder, is_excluded)))
        if self._left_out and not found:
            # Whoever names a folder of which git ignores everything, as with data/*, means what is in it.
            return Walk(self.given, self.warn, self.exclude, asks_git=False).files()
        if self._left_out:
            self._note(f"left out what git ignores, which {self.option} would read", self._left_out)
        if self._links:
            self._note("left out links that lead to a folder or to nothing", self._links)
        return found

    def _children(self, folder: Path, is_excluded: Callable[[Path], bool]) -> Iterator[Path]:
        children = sorted(folder.iterdir())
        if self.asks_git:
            try:
                self._ask_git(folder, {child.name for child in children})
            except UnreadableText as error:
                raise UnreadableText(error.cause, remedy=f"{self.option} reads every file") from None
        for child in children:
            if child.name.startswith(".") or is_excluded(child):
                continue
            if child in self._ignored:
                self._left_out.append(child)
            elif child.is_symlink() and not child.is_file():
                self._links.append(child)
            else:
                yield child

    def _ask_git(self, folder: Path, names: set[str]) -> None:
        """One answer covers all the folders below, but for those that are repositories of their own."""
        from tokenserve.records import git

        if folder == self.given and git.is_in_repository(folder):
            self._asked.add(folder)
            if not git.is_ignored(folder):
                self._ignored |= git.ignored_under(folder)
        elif (".git" in names and git.is_repository(folder)) or (
            ".gitignore" in names and self._asked.isdisjoint(folder.parents)
        ):
            self._asked.add(folder)
            self._ignored |= git.ignored_under(folder)

    def _note(self, what: str, paths: list[Path]) -> None:
        nearest = sorted(paths, key=lambda path: len(path.parts))[:MOST_NAMED]
        more = f" and {len(paths) - MOST_NAMED:,} more" * (len(paths) > MOST_NAMED)
        self.warn(f"{self.given}: {what}: {listed([str(path.relative_to(self.given)) for path in nearest])}{more}")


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
