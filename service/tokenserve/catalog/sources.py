"""From a SOURCE (a name, a file, a folder or hf:ORG/REPO[@REVISION]) to its files."""

import difflib
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from tokenserve.catalog import published
from tokenserve.catalog.downloads import fetch_url, has_digest
from tokenserve.catalog.hub import Download, fetch_repository
from tokenserve.errors import NoPublicVocabulary, UnknownModel, VocabularyUnavailable
from tokenserve.formats.model_files import ModelFiles, ReadOptions
from tokenserve.formats.reading import VOCABULARY_FILES, read

LONGEST_NAME = 256


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    path: Path | None = None
    entry: published.Entry | None = None
    repository: str | None = None
    revision: str = "main"

    def fetch(self, offline: bool = False) -> Download:
        try:
            return self._fetch(offline)
        except VocabularyUnavailable as error:
            raise error.prefixed(f"{self.name} cannot be fetched: ") from None

    def _fetch(self, offline: bool) -> Download:
        entry = self.entry
        if self.path:
            return Download(self.path)
        if entry and entry.url and entry.sha256:
            return Download(fetch_url(entry.url, entry.sha256, offline))
        assert self.repository
        download = fetch_repository(self.repository, self.revision, offline)
        folder = download.path
        if entry and entry.sha256 and not has_digest(folder / "tokenizer.json", entry.sha256):
            raise VocabularyUnavailable(
                "tokenizer.json does not match its checksum", remedy=f"delete {folder.parent.parent}"
            )
        return download

    def read(self, options: ReadOptions, offline: bool) -> ModelFiles:
        if self.entry and self.entry.url and options.encoding is None:
            options = replace(options, encoding=self.entry.name)
        if self.entry and self.entry.file_wins:
            options = replace(options, file_wins=True)
        download = self.fetch(offline)
        return read(download.path, replace(options, listing=download.listing))


def resolve(source: str | os.PathLike[str]) -> Source:
    """A name in the catalog wins over a file of that name in the working folder; ./NAME means the file."""
    if isinstance(source, str) and len(source) <= LONGEST_NAME:
        if source.startswith("hf:"):
            repository, _, revision = source.removeprefix("hf:").partition("@")
            return Source(repository, repository=repository, revision=revision or "main")
        if path := published.bundled().get(source.lower()):
            return Source(source.lower(), path)
        if entry := entry_for(source):
            return Source(entry.name, None, entry, entry.repository, entry.revision or "main")
    path = Path(os.path.abspath(os.path.expanduser(source)))  # noqa: PTH100, PTH111 (a link keeps its own name)
    if source and os.path.exists(path):  # noqa: PTH110 (this one is false for a name that is too long)
        return Source(
            path.parent.name if path.name in VOCABULARY_FILES else path.name if path.is_dir() else path.stem, path
        )
    if (
        not isinstance(source, str)
        or source.startswith(("/", ".", "~"))
        or (source and path.parent != Path.cwd() and path.parent.exists())
    ):
        raise VocabularyUnavailable(f"{source}: no such file or folder")
    if published.is_hosted_only(source):
        raise NoPublicVocabulary(source)
    raise UnknownModel(
        source,
        nearest=nearest_names(source, known_names()),
        remedy="a vocabulary is a name from `tokenserve models`, a file, a folder, or hf:ORG/REPO",
    )


def entry_for(source: str) -> published.Entry | None:
    """The catalog's vocabulary that a source means, if it means one."""
    match = published.find(source)
    # A family is open-ended, so gpt-4o-vocabulary.json would otherwise be taken for a model.
    if match and (source.lower() in published.names() or not os.path.exists(source)):  # noqa: PTH110
        return match.entry
    return None


def known_names() -> list[str]:
    return [*published.bundled(), *published.names()]


def nearest_names(name: str, names: Iterable[str]) -> list[str]:
    return difflib.get_close_matches(name[:LONGEST_NAME].lower(), sorted(set(names)), n=3, cutoff=0.3)
