"""A model's tokenizer files from the Hugging Face hub, through its own cache and the user's token."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from tokenserve.catalog.downloads import CONNECT_SECONDS, not_fetched, unreachable
from tokenserve.catalog.receipts import Receipt
from tokenserve.errors import VocabularyUnavailable
from tokenserve.formats.chat_templates import TEMPLATE_FILES
from tokenserve.formats.context_length import MISTRAL_FILE, SENTENCE_FILES
from tokenserve.formats.model_config import CONFIG_FILES
from tokenserve.formats.reading import VOCABULARY_FILES
from tokenserve.formats.renderers import mistral_vocabulary

COMMIT = re.compile("[0-9a-f]{40}")

Answer = TypeVar("Answer")


@dataclass(frozen=True, slots=True)
class Download:
    path: Path
    # The names of all the repository's files, where they decide how it is read. Otherwise None.
    listing: tuple[str, ...] | None = None


def fetch_repository(repository: str, revision: str, offline: bool) -> Download:
    """Weights are never downloaded."""
    from huggingface_hub import constants

    # Others fill the hub's cache too, perhaps with only some files. A receipt says that none is missing.
    receipt = Receipt(repository, revision)
    kept = _gather(partial(_cached, repository, revision), receipt.listing)
    if kept and COMMIT.fullmatch(revision) and receipt.covers(kept.path):
        return kept
    try:
        if offline or constants.HF_HUB_OFFLINE:
            raise not_fetched()
        _check_reachable(constants.ENDPOINT)
    except VocabularyUnavailable:
        if kept:
            return kept
        raise
    if not (fetched := _gather(partial(_download, repository, revision), partial(_list, repository, revision))):
        raise VocabularyUnavailable(f"{repository} has no tokenizer files at {revision}, or does not exist")
    # A pickled model names the commit that a branch stood at.
    for name in {revision, fetched.path.name}:
        Receipt(repository, name).write(fetched.path, fetched.listing)
    return fetched


def _gather(fetch: Callable[[str], Path | None], list_files: Callable[[], tuple[str, ...] | None]) -> Download | None:
    # Mistral's own format is told by the names of the weights. Only a repository with its params.json can be in it.
    listing = list_files() if fetch(MISTRAL_FILE) else None
    own = mistral_vocabulary(listing or ())
    vocabulary = next(filter(None, map(fetch, [own] if own else VOCABULARY_FILES)), None)
    if vocabulary is None:
        return None
    for name in (*CONFIG_FILES, *SENTENCE_FILES, *TEMPLATE_FILES, *["merges.txt"] * (vocabulary.name == "vocab.json")):
        fetch(name)
    return Download(vocabulary.parent, listing if own else None)


def _cached(repository: str, revision: str, name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        found = try_to_load_from_cache(repository, name, revision=revision)
    except ValueError as error:
        raise VocabularyUnavailable(f"{repository} is not a repository's name ({error})") from None
    return Path(found) if isinstance(found, str) else None


def _check_reachable(endpoint: str) -> None:
    """The hub's client retries for minutes, so a quick request goes first."""
    import httpx

    try:
        httpx.head(endpoint, timeout=CONNECT_SECONDS)
    except httpx.HTTPError as error:
        raise unreachable(endpoint, error, "give the model's folder in place of its name") from None


def _download(repository: str, revision: str, name: str) -> Path | None:
    from huggingface_hub import hf_hub_download

    return _asking(repository, revision, lambda: Path(hf_hub_download(repository, name, revision=revision)))


def _list(repository: str, revision: str) -> tuple[str, ...] | None:
    from huggingface_hub import list_repo_tree

    entries = list_repo_tree(repository, revision=revision)
    if (names := _asking(repository, revision, lambda: tuple(entry.path for entry in entries))) is None:
        cause = f"the files of {repository} cannot be listed, and their names decide its chat format"
        raise VocabularyUnavailable(cause, remedy="give the model's folder in place of its name")
    return names


def _asking(repository: str, revision: str, ask: Callable[[], Answer]) -> Answer | None:
    """None if the hub does not have what is asked for."""
    from huggingface_hub import errors

    try:
        return ask()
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
