"""Tells that a file has changed, without reading it."""

from pathlib import Path
from typing import NamedTuple


class Stamp(NamedTuple):
    inode: int
    size: int
    changed_at_ns: int


def stamp_of(path: Path) -> Stamp | None:
    """It follows links, so it also changes when one on the way to the file is swapped. None if there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return Stamp(status.st_ino, status.st_size, status.st_ctime_ns)
