"""From a SOURCE (a name, a file, a folder, hf:ORG/REPO[/PATH][@REVISION] or ollama:NAME) to its files."""

import difflib
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from tokenserve.base.frozen import frozen
from tokenserve.catalog import ollama, published
from tokenserve.catalog.downloads import fetch_url, has_digest
from tokenserve.catalog.hub import ADAPTER_FILE, COMMIT, Download, fetch_repository
from tokenserve.catalog.model_names import LONGEST_NAME
from tokenserve.catalog.table_cache import read_through_cache
from tokenserve.errors import InvalidVocabulary, NoPublicVocabulary, UnknownModel, VocabularyUnavailable
from tokenserve.formats.detect import FILE_ENDINGS, VOCABULARY_FILES, holds_vocabulary
from tokenserve.formats.fields import get
from tokenserve.formats.file_set import errors_naming, peek_at_object
from tokenserve.formats.model_files import ModelFiles, ReadOptions

MOST_SUGGESTIONS = 3
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(/[^@]+)?(@.+)?")


@frozen
class Source:
    name: str
    path: Path | None = None
    entry: published.Entry | None = None
    repository: str | None = None
    revision: str = "main"
    inside: str = ""  # A folder or a file of the repository.
    stored: ollama.StoredModel | None = None
    is_base: bool = False  # Of an adapter.
    is_guessed: bool = False  # It came without hf:, so it may be a mistyped path or name instead.

    def fetch(self, offline: bool = False) -> Download:
        try:
            return self._fetch(offline)
        except VocabularyUnavailable as error:
            if not self.is_guessed:
                raise error.prefixed(f"{self.name} cannot be fetched: ") from None
            raise _unknown(self.name).prefixed(f"the hub did not supply {self.name} ({error}), and ") from None

    def _fetch(self, offline: bool) -> Download:
        entry = self.entry
        if self.path:
            return Download(self.path)
        if entry and entry.url and entry.sha256:
            return Download(fetch_url(entry.url, entry.sha256, offline))
        assert self.repository
        download = fetch_repository(self.repository, self.revision, offline, self.inside)
        folder = download.path
        if entry and entry.sha256 and not has_digest(folder / "tokenizer.json", entry.sha256):
            raise VocabularyUnavailable(
                "tokenizer.json does not match its checksum", remedy=f"delete {folder.parent.parent}"
            )
        return download

    def read(self, options: ReadOptions, offline: bool) -> tuple[ModelFiles, str]:
        """Also gives a source that means the same in any working folder and on any day."""
        if self.entry and self.entry.url and options.encoding is None:
            options = replace(options, encoding=self.entry.name)
        if self.entry and self.entry.file_wins:
            options = replace(options, file_wins=True)
        download = self.fetch(offline)
        if base := self.base(download):
            return base.read(options, offline)
        options = replace(options, may_lack_processor=download.may_lack_processor)
        options = replace(options, listing=download.listing, repository=self.repository)
        files = read_through_cache(download.path, options)
        if download.may_lack_generation_file:
            files = replace(files, sampling_defaults=None)
        return self.stored.applied_to(files) if self.stored else files, self._pinned(download)

    def base(self, download: Download) -> "Source | None":
        """The source of the base model, if this is an adapter that has no vocabulary."""
        if not download.path.is_dir() or not (name := _base_of_adapter(download.path)):
            return None
        beside = download.path / name
        try:
            # What an adapter from the hub says is no reason to read this machine's files.
            base = _on_hub(name) if self.repository else resolve(beside if beside.exists() else name)
        except VocabularyUnavailable as error:
            raise error.prefixed(f"{self.name} is an adapter, and its base model is missing: ") from None
        if self.is_base:
            raise VocabularyUnavailable(f"{self.name} is named as an adapter's base, but is an adapter itself")
        return replace(base, is_base=True)

    def _pinned(self, download: Download) -> str:
        if self.repository and not self.entry:
            return f"hf:{self.repository}{self.inside and '/'}{self.inside}@{download.commit or self.revision}"
        if self.stored:
            return ollama.PREFIX + self.name
        is_named = self.entry or self.path == published.bundled().get(self.name)
        return self.name if is_named else str(self.path)


def resolve(source: str | os.PathLike[str]) -> Source:
    """A name in the catalog wins over a file of that name in the working folder; ./NAME means the file."""
    if isinstance(source, str) and len(source) <= LONGEST_NAME:
        if source.startswith("hf:"):
            return _on_hub(source.removeprefix("hf:"))
        if source.startswith(ollama.PREFIX):
            stored = ollama.find(name := source.removeprefix(ollama.PREFIX))
            return Source(name, stored.gguf, stored=stored)
        if path := published.bundled().get(source.lower()):
            return Source(source.lower(), path)
        if entry := entry_for(source):
            return Source(entry.name, None, entry, entry.repository, entry.revision or "main")
    path = Path(os.path.abspath(os.path.expanduser(source)))  # noqa: PTH100, PTH111 (a link keeps its own name)
    if source and os.path.exists(path):  # noqa: PTH110 (this one is false for a name that is too long)
        return _on_disk(path)
    if (
        not isinstance(source, str)
        or source.startswith(("/", ".", "~"))
        or (source.count("/") == 1 and source.lower().endswith(FILE_ENDINGS))
        or (source and path.parent != Path.cwd() and path.parent.exists())
    ):
        raise VocabularyUnavailable(f"{source}: no such file or folder")
    if published.is_hosted_only(source):
        raise NoPublicVocabulary(source)
    if len(source) <= LONGEST_NAME and HUB_ID.fullmatch(source):
        return replace(_on_hub(source), is_guessed=True)
    raise _unknown(source)


def _unknown(source: str) -> UnknownModel:
    remedy = "a vocabulary is a name from `tokenserve models`, a file, a folder, hf:ORG/REPO or ollama:NAME"
    return UnknownModel(source, nearest=nearest_names(source, known_names()), remedy=remedy)


def _on_hub(address: str) -> Source:
    name, _, revision = address.partition("@")
    parts = name.rstrip("/").split("/")
    if not name or {"", ".", ".."} & set(parts[2:]):
        raise VocabularyUnavailable(f"hf:{name} is not a repository, or a path in one", remedy="write hf:ORG/REPO")
    return Source(name, repository="/".join(parts[:2]), revision=revision or "main", inside="/".join(parts[2:]))


def _on_disk(path: Path) -> Source:
    if not path.is_dir():
        return Source(path.parent.name if path.name in VOCABULARY_FILES else path.stem, path)
    if not holds_vocabulary(path) and (snapshot := _snapshot_in(path)):
        return Source(path.name.removeprefix("models--").replace("--", "/"), snapshot)
    return Source(path.name, path)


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
    """Those that the name may be a typing error for, or the start of.

    >>> nearest_names("gpt4o", ["gpt-4o", "curie"]), nearest_names("claude", ["gpt-4o", "curie"])
    (['gpt-4o'], [])
    """
    bare, known = name[:LONGEST_NAME].lower().rpartition("/")[2].strip(), sorted(set(names))
    close = difflib.get_close_matches(bare, known, n=MOST_SUGGESTIONS, cutoff=0.75)
    longer = sorted((each for each in known if len(bare) > 2 and each.startswith(bare)), key=len)
    return list(dict.fromkeys([*close, *longer]))[:MOST_SUGGESTIONS]


def _snapshot_in(folder: Path) -> Path | None:
    """The main branch's files, if this is one of the hub cache's models--ORG--REPO folders."""
    if not (snapshots := sorted(folder.glob("snapshots/*/"))):
        return None
    with errors_naming(main := folder / "refs" / "main"):
        commit = main.read_text().strip() if main.exists() else ""
    if COMMIT.fullmatch(commit) or len(snapshots) == 1:
        return folder / "snapshots" / commit if COMMIT.fullmatch(commit) else snapshots[0]
    raise InvalidVocabulary(f"{folder} has several snapshots and no main branch", remedy="give one of those folders")


def _base_of_adapter(folder: Path) -> str | None:
    """The model that a LoRA adapter was trained on. An adapter that has a vocabulary of its own uses that instead."""
    if not (config := folder / ADAPTER_FILE).exists() or holds_vocabulary(folder):
        return None
    with errors_naming(config):
        return get(peek_at_object(config), "base_model_name_or_path", str)
