"""The table cache's folder: files that are private, checked, written atomically, and bounded in their total size.

    A file:   [ a value, as base/packing.py writes it | the BLAKE3 digest of that, keyed by the file's key: 32 bytes ]

The kernels trust their tables, so a file is read only if nobody but this user or root can have written it.
"""

import mmap
import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from blake3 import blake3

from tokenserve.base.packing import pack

DIGEST_BYTES = 32
HUGE_PAGE_BYTES = 2 << 20
OUR_NAMES = re.compile(r"[0-9a-f]{64}(\.[0-9a-f]+\.partial)?")


class TableFiles:
    """Every method raises OSError if the disk refuses it."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder, self._max_bytes = folder, max_bytes

    def read(self, key: bytes) -> memoryview | None:
        """The packed value, in memory of its own. None if the file is damaged, or cannot be trusted.

        Mapping the file itself would spare a copy. But a change to the file after it had been checked would then give
        wrong ids, and cutting it short would kill the process.
        """
        if not _is_trusted(self._folder.stat()):
            return None
        descriptor = os.open(self._folder / key.hex(), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            status = os.fstat(descriptor)
            is_plausible = stat.S_ISREG(status.st_mode) and DIGEST_BYTES < status.st_size <= self._max_bytes
            if not (is_plausible and _is_trusted(status)):
                return None
            content = _huge_pages(status.st_size)
            os.readv(descriptor, [content])
            with suppress(OSError):
                os.utime(descriptor)  # The file that has gone unused for longest is the first to be removed.
        finally:
            os.close(descriptor)
        packed, digest = content[:-DIGEST_BYTES], content[-DIGEST_BYTES:]
        return packed if blake3(packed, key=key).digest() == digest else None

    def can_write(self) -> bool:
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        return _is_trusted(self._folder.stat()) and os.access(self._folder, os.W_OK)

    def write(self, key: bytes, value: object) -> None:
        """It does not wait for the disk. A file that a power cut has spoilt fails its check, and is written again."""
        draft, digest = self._folder / f"{key.hex()}.{os.urandom(8).hex()}.partial", blake3(key=key)
        try:
            with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                pack(value, lambda data: (file.write(data), digest.update(data)))
                file.write(digest.digest())
                size = file.tell()
            if size <= self._max_bytes:
                draft.replace(self._folder / key.hex())
        finally:
            draft.unlink(missing_ok=True)
            self._remove_excess()

    def _remove_excess(self) -> None:
        """The drafts of processes that were killed count too, and so go in their turn."""
        files = []
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):  # Another process may be doing the same.
                if OUR_NAMES.fullmatch(path.name):
                    files.append(((status := path.lstat()).st_mtime_ns, status.st_size, path))
        total = 0
        for _, size, path in sorted(files, reverse=True):
            if (total := total + size) > self._max_bytes:
                path.unlink(missing_ok=True)


def _is_trusted(status: os.stat_result) -> bool:
    return status.st_uid in (os.geteuid(), 0) and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _huge_pages(size: int) -> memoryview:
    # Linux aligns a mapping to a huge page only if its size is a multiple of one.
    pages = mmap.mmap(-1, size + -size % HUGE_PAGE_BYTES, flags=mmap.MAP_PRIVATE)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        with suppress(OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(pages)[:size]
