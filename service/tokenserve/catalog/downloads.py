"""Brings vocabulary files to this machine. Downloads are checked, atomic and kept."""

import hashlib
import os
import sys
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

import platformdirs

from tokenserve.base.atomic_files import replacing
from tokenserve.catalog.network import TIMEOUTS, reaching
from tokenserve.errors import VocabularyUnavailable

MAX_DOWNLOAD_BYTES = 256 << 20


def cache_folder() -> Path:
    try:
        return Path(os.environ.get("TOKENSERVE_CACHE_DIR") or platformdirs.user_cache_path("tokenserve"))
    except RuntimeError:
        raise VocabularyUnavailable(
            "there is no home folder to keep it in", remedy="set TOKENSERVE_CACHE_DIR"
        ) from None


def fetch_url(url: str, sha256: str, offline: bool) -> Path:
    target = cache_folder() / "downloads" / f"{sha256[:16]}-{url.rsplit('/', 1)[-1]}"
    for path in (*_tiktoken_copies(url), target):
        if has_digest(path, sha256):
            return path
    if offline:
        raise not_fetched()
    try:
        with replacing(target) as partial:
            _download(url, partial)
            if not has_digest(partial, sha256):
                raise VocabularyUnavailable(f"what {url} sent does not match its published checksum")
    except OSError as error:
        raise VocabularyUnavailable(f"it cannot be saved ({error})", remedy="set TOKENSERVE_CACHE_DIR") from None
    return target


def has_digest(path: Path, sha256: str) -> bool:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == sha256
    except OSError:
        return False


def _tiktoken_copies(url: str) -> list[Path]:
    folders = [os.environ.get("TIKTOKEN_CACHE_DIR"), os.environ.get("DATA_GYM_CACHE_DIR")]
    name = hashlib.sha1(url.encode(), usedforsecurity=False).hexdigest()
    return [Path(folder) / name for folder in folders if folder]


def _download(url: str, target: Path) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress

    columns = ("{task.description}", BarColumn(), DownloadColumn())
    # Rich 13 prints an empty line even for a disabled bar, unless the console is quiet.
    console = Console(stderr=True, quiet=not sys.stderr.isatty())
    progress = Progress(*columns, console=console, transient=True, disable=console.quiet)
    with target.open("wb") as file, progress, closing(_blocks_of(url)) as blocks:
        task = progress.add_task(url.rsplit("/", 1)[-1], total=None)
        for block, total in blocks:
            progress.update(task, advance=file.write(block), total=total)
            if file.tell() > MAX_DOWNLOAD_BYTES:
                raise VocabularyUnavailable(f"{url} sent over {MAX_DOWNLOAD_BYTES:,} bytes")


def _blocks_of(url: str) -> Generator[tuple[bytes, int | None]]:
    """Each comes with the size of the whole. The caller writes them, so a full disk is not blamed on the network."""
    # The hub's client is built on this library too, so the two follow the same proxies and trust the same roots.
    import httpx2

    with (
        reaching(url, "copy a tiktoken cache here and set TIKTOKEN_CACHE_DIR"),
        httpx2.stream("GET", url, timeout=TIMEOUTS, follow_redirects=True) as reply,
    ):
        if reply.status_code != 200:
            raise VocabularyUnavailable(f"{url} answered {reply.status_code}")
        total = int(reply.headers.get("content-length", 0)) or None
        for block in reply.iter_bytes():
            yield block, total


def not_fetched() -> VocabularyUnavailable:
    cause = "it is not on this machine, and downloads are off"
    return VocabularyUnavailable(cause, remedy="run `tokenserve fetch` first")
