"""A model's tokenizer files from the Hugging Face hub, through its own cache and the user's token."""

import logging
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from tokenserve.base.frozen import frozen
from tokenserve.catalog import hub_gguf
from tokenserve.catalog.download_records import DownloadRecord
from tokenserve.catalog.downloads import not_fetched
from tokenserve.catalog.network import CONNECT_SECONDS, reaching
from tokenserve.errors import VocabularyError, VocabularyUnavailable
from tokenserve.formats import kimi
from tokenserve.formats.chat_templates import TEMPLATE_FILES
from tokenserve.formats.context_length import MISTRAL_FILE
from tokenserve.formats.detect import FILE_ENDINGS, VOCABULARY_FILES, has_vision_in, versioned_file_in
from tokenserve.formats.generation_config import GENERATION_FILE
from tokenserve.formats.gguf.loader import first_part, model_among
from tokenserve.formats.image_settings import PROCESSOR_FILES
from tokenserve.formats.mistral import VERSIONED_NAME, mistral_vocabulary
from tokenserve.formats.model_config import CONFIG_FILES
from tokenserve.formats.pooling import MODULES_FILE
from tokenserve.formats.sentence_config import PROMPTS_FILE, SENTENCE_FILES

COMMIT = re.compile("[0-9a-f]{40}")
ADAPTER_FILE = "adapter_config.json"
# Most repositories lack most of these, and each takes a request to find out.
SETTINGS_FILES = (*CONFIG_FILES, *SENTENCE_FILES, PROMPTS_FILE, MODULES_FILE)
FETCHING_THREADS = 4
BUSY_STATUSES = {408, 429, *range(500, 600)}

Answer = TypeVar("Answer")

logger = logging.getLogger("tokenserve")


@frozen
class Download:
    path: Path
    # The names of all the repository's files, where they decide how it is read. Otherwise None.
    listing: tuple[str, ...] | None = None
    commit: str | None = None
    # Whether it is from a cache that neither has generation_config.json nor knows that there is none.
    may_lack_generation_file: bool = False
    may_lack_processor: bool = False  # The same, of the files that say how images become tokens.


def fetch_repository(repository: str, revision: str, offline: bool, inside: str = "") -> Download:
    """`inside` is a folder or a file of the repository, if not its root. Weights are never downloaded."""
    from huggingface_hub import constants

    # Others fill the hub's cache too, perhaps with only some files. A record says that none is missing.
    source = f"{repository}/{inside}".rstrip("/")
    record = DownloadRecord(source, revision)
    kept = _gather(cache := _Cached(repository, revision, record), inside)
    if kept and COMMIT.fullmatch(revision) and record.covers(kept.path):
        return kept
    fallback = kept if kept and cache.is_whole(kept.path, inside) else None
    if fallback and not cache.knows_of(GENERATION_FILE, fallback.path, inside):
        fallback = replace(fallback, may_lack_generation_file=True)
    if fallback and not all(cache.knows_of(name, fallback.path, inside) for name in PROCESSOR_FILES):
        fallback = replace(fallback, may_lack_processor=True)
    if offline or constants.HF_HUB_OFFLINE:
        if fallback:
            return fallback
        raise not_fetched()
    try:
        # With nothing to fall back on, the client's retries may outlast a busy spell.
        if (status := _probe(repository, revision)) in BUSY_STATUSES and fallback:
            raise VocabularyUnavailable(f"the hub answered {status}")
        fetched = _gather(_Remote(repository, revision), inside)
    except VocabularyUnavailable as error:
        if not fallback:
            raise
        logger.warning("%s is loaded from this machine's cache, since %s", source, error.cause)
        return fallback
    if not fetched:
        what = inside or "tokenizer files"
        raise VocabularyUnavailable(f"{repository} has no {what} at {revision}, or does not exist")
    # A pickled model names the commit that a branch stood at.
    for name in {revision, fetched.commit or revision}:
        DownloadRecord(source, name).write(fetched.path, fetched.listing)
    return fetched


@frozen
class _Cached:
    """A repository as far as this machine has it."""

    repository: str
    revision: str
    record: DownloadRecord

    def file(self, name: str) -> Path | None:
        if name.lower().endswith(".gguf") and (header := hub_gguf.kept_header(self.repository, self.revision, name)):
            return header
        if snapshot := self._snapshot():
            return path if os.path.isfile(path := snapshot / name) else None  # noqa: PTH113 (a name may be too long)
        from huggingface_hub import try_to_load_from_cache

        try:
            found = try_to_load_from_cache(self.repository, name, revision=self.revision)
        except ValueError as error:
            raise VocabularyUnavailable(f"{self.repository} is not a repository's name ({error})") from None
        return Path(found) if isinstance(found, str) else None

    def _snapshot(self) -> Path | None:
        """The folder of a commit that the cache has. Importing the client's own lookup takes a tenth of a second."""
        from huggingface_hub import constants

        folder = Path(constants.HF_HUB_CACHE, f"models--{self.repository.replace('/', '--')}", "snapshots")
        is_sound = COMMIT.fullmatch(self.revision) and "--" not in self.repository
        return folder / self.revision if is_sound and os.path.isdir(folder / self.revision) else None  # noqa: PTH112

    def fetch_all(self, names: Iterable[str]) -> None:
        """The cache has whichever of them it has."""

    def is_whole(self, path: Path, inside: str) -> bool:
        """Another program may have fetched the vocabulary alone, which gives other ids than its folder does."""
        if path.is_dir() and not self.record.lacking(path).isdisjoint((*SETTINGS_FILES, *TEMPLATE_FILES)):
            return False
        return self.knows_of(CONFIG_FILES[0], path, inside)

    def knows_of(self, name: str, path: Path, inside: str) -> bool:
        """Whether it has this file of the folder at `path`, or knows that the repository does not."""
        from huggingface_hub import try_to_load_from_cache

        if path.is_file() or self.record.covers(path):
            return True
        return (
            try_to_load_from_cache(self.repository, f"{inside}/{name}".lstrip("/"), revision=self.revision) is not None
        )

    def names_in(self, folder: str) -> tuple[str, ...] | None:
        return self.record.listing()

    def gguf_in(self, folder: str) -> str | None:
        return hub_gguf.kept_name(self.repository, self.revision, folder)


@frozen
class _Remote:
    repository: str
    revision: str

    def file(self, name: str) -> Path | None:
        fetch = hub_gguf.fetch_header if name.lower().endswith(".gguf") else _download
        return _asking(self.repository, self.revision, partial(fetch, self.repository, self.revision, name))

    def fetch_all(self, names: Iterable[str]) -> None:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(FETCHING_THREADS) as pool:
            list(pool.map(self.file, names))

    def names_in(self, folder: str) -> tuple[str, ...]:
        if (names := _list(self.repository, self.revision, folder)) is None:
            cause = f"the files of {self.repository} cannot be listed, and their names decide its chat format"
            raise VocabularyUnavailable(cause, remedy="give the model's folder in place of its name")
        return names

    def gguf_in(self, folder: str) -> str | None:
        return model_among(_list(self.repository, self.revision, folder) or ())


def _gather(source: _Cached | _Remote, inside: str) -> Download | None:
    if not inside.lower().endswith(FILE_ENDINGS) and not VERSIONED_NAME.fullmatch(inside):
        return _gather_folder(source, f"{inside}/" if inside else "")
    if (path := source.file(first_part(inside))) is None:
        return None
    # A list of tokens is always read with the files beside it.
    if path.name in ("vocab.txt", "vocab.json", "merges.txt", kimi.FILE_NAME):
        source.fetch_all(
            inside.removesuffix(path.name) + name for name in (*SETTINGS_FILES, "vocab.json", "merges.txt")
        )
    return Download(path, commit=_commit_of(path, inside))


def _gather_folder(source: _Cached | _Remote, folder: str) -> Download | None:
    def fetch(name: str) -> Path | None:
        return source.file(folder + name)

    # Mistral's own format is told by the names of the weights. Only a repository with its params.json can be in it.
    listing = source.names_in(folder) if fetch(MISTRAL_FILE) else None
    own = mistral_vocabulary(listing or ())
    found = next(filter(None, map(fetch, [own] if own else (*VOCABULARY_FILES, ADAPTER_FILE))), None)
    if found is None:
        return _gather(source, folder + name) if (name := source.gguf_in(folder)) else None
    names = (*SETTINGS_FILES, GENERATION_FILE, *TEMPLATE_FILES, *["merges.txt"] * (found.name == "vocab.json"))
    source.fetch_all(folder + name for name in names)
    if has_vision_in(found.parent):
        source.fetch_all(folder + name for name in PROCESSOR_FILES)
    if versioned := versioned_file_in(found.parent):
        fetch(versioned)
    return Download(found.parent, listing if own else None, _commit_of(found, folder))


def _commit_of(path: Path, inside: str) -> str | None:
    """Both caches keep each commit's files in a folder of that name."""
    name = path.parents[inside.count("/")].name
    return name if COMMIT.fullmatch(name) else None


def _probe(repository: str, revision: str) -> int:
    """The hub's client retries for minutes, so a quick request goes first, by the same proxy and the same roots.

    It asks for a file, with the user's token, because the hub limits the rate of those requests on their own.
    """
    from huggingface_hub import get_session, hf_hub_url
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    url = hf_hub_url(repository, CONFIG_FILES[0], revision=revision)
    with reaching(url, "give the model's folder in place of its name"):
        reply = get_session().head(url, headers=build_hf_headers(), timeout=CONNECT_SECONDS, follow_redirects=False)
    return reply.status_code


def _download(repository: str, revision: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, name, revision=revision))


def _list(repository: str, revision: str, folder: str) -> tuple[str, ...] | None:
    from huggingface_hub import list_repo_tree

    entries = list_repo_tree(repository, folder.rstrip("/") or None, revision=revision)
    return _asking(repository, revision, lambda: tuple(entry.path.removeprefix(folder) for entry in entries))


def _asking(repository: str, revision: str, ask: Callable[[], Answer]) -> Answer | None:
    """None if the hub does not have what is asked for."""
    from huggingface_hub import errors

    try:
        return ask()
    except VocabularyError:
        raise
    except errors.GatedRepoError:
        reason, remedy = "is gated", "accept its terms on the hub, and set HF_TOKEN or run `hf auth login`"
    except errors.RevisionNotFoundError:
        reason, remedy = f"has no revision {revision}", None
    except errors.RepositoryNotFoundError:
        reason, remedy = "does not exist, or is private", "check its name, or set HF_TOKEN"
    except Exception as error:  # The client lets its HTTP library's errors through.
        original = error.__cause__ or error
        # A mirror may leave out the header by which the client tells a missing file from other faults.
        if any(isinstance(e, errors.HfHubHTTPError) and e.response.status_code == 404 for e in (error, original)):
            return None
        cause = " ".join(str(original).split())
        reason, remedy = f"cannot be downloaded ({cause[:160]})", "if it is gated or private, set HF_TOKEN"
    raise VocabularyUnavailable(f"{repository} {reason}", remedy=remedy)
