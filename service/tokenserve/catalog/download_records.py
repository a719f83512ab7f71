"""A record of what was fetched from a hub repository, so that it can be loaded again without asking the hub."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tokenserve.base.atomic_files import replacing
from tokenserve.catalog.downloads import cache_folder

# This goes up whenever more kinds of file are fetched, since an older record would hide that they are missing.
VERSION = 4


class DownloadRecord:
    def __init__(self, repository: str, revision: str) -> None:
        self._path = cache_folder() / f"receipts-{VERSION}" / quote(f"{repository}@{revision}", safe="@")

    def write(self, fetched: Path, listing: tuple[str, ...] | None) -> None:
        """`fetched` is a folder, or the one file that was asked for."""
        names = [path.name for path in fetched.glob("*")]
        with suppress(OSError), replacing(self._path) as draft:
            draft.write_text(json.dumps({"fetched": names, "listing": listing}))

    def lacking(self, folder: Path) -> set[str]:
        """The files that were fetched, and that the folder does not have."""
        return {name for name in self._fields().get("fetched") or () if not (folder / name).exists()}

    def covers(self, folder: Path) -> bool:
        """Whether the folder still has all that was fetched."""
        return "fetched" in self._fields() and not self.lacking(folder)

    def listing(self) -> tuple[str, ...] | None:
        return tuple(self._fields().get("listing") or ()) or None

    def _fields(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._path.read_bytes()))
        except (OSError, ValueError):
            return {}
