"""A model's tokenizer files from the Hugging Face hub, through its own cache and the user's token."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from tokenserve.atomic import replacing
from tokenserve.catalog.downloads import CONNECT_SECONDS, cache_folder, not_fetched, unreachable
from tokenserve.errors import VocabularyUnavailable
from tokenserve.formats.chat_templates import TEMPLATE_FILES
from tokenserve.formats.model_config import CONFIG_FILES
from tokenserve.formats.reading import VOCABULARY_FILES

COMMIT = re.compile("[0-9a-f]{40}")


def fetch_repository(repository: str, revision: str, offline: bool) -> Path:
    """The folder that holds them. Weights are never downloaded."""
    from huggingface_hub import constants

    # Others fill the hub's cache too, perhaps with only some files. A receipt says that none is missing.
    kept = _gather(partial(_cached, repository, revision))
    receipt = cache_folder() / "receipts" / f"{repository.replace('/', '--')}@{revision}"
    pinned = COMMIT.fullmatch(revision)
    if kept and pinned and _is_complete(kept, receipt):
        return kept
    try:
        if offline or constants.HF_HUB_OFFLINE:
            raise not_fetched()
        _check_reachable(constants.ENDPOINT)
    except VocabularyUnavailable:
        if kept:
            return kept
        raise
    if not (folder := _gather(partial(_download, repository, revision))):
        raise VocabularyUnavailable(f"{repository} has no tokenizer files at {revision}, or does not exist")
    if pinned:
        with suppress(OSError), replacing(receipt) as draft:
            draft.write_text("\n".join(path.name for path in folder.iterdir()))
    return folder


def _is_complete(folder: Path, receipt: Path) -> bool:
    try:
        return all((folder / name).exists() for name in receipt.read_text().splitlines())
    except OSError:
        return False


def _gather(fetch: Callable[[str], Path | None]) -> Path | None:
    vocabulary = next(filter(None, map(fetch, VOCABULARY_FILES)), None)
    if vocabulary is None:
        return None
    for name in (*CONFIG_FILES, *TEMPLATE_FILES, *["merges.txt"] * (vocabulary.name == "vocab.json")):
        fetch(name)
    return vocabulary.parent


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
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(repository, name, revision=revision))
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
