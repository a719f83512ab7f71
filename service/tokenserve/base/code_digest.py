"""A digest of our own code and data, as the version of what only the same code may read."""

import os
from collections.abc import Iterator

from blake3 import blake3

from tokenserve.version import IMPORTED_AT_NS, VERSION

PACKAGE = os.path.dirname(os.path.dirname(__file__))  # noqa: PTH120  Path objects would treble the time of a digest.
# An installed package has the sources of its compiled modules too. In a clone, build_check.py holds the two together.
SOURCE_SUFFIXES = (".py", ".pyx", ".pxd", ".h", ".json", ".toml")


def code_digest(*packages: str) -> bytes | None:
    """None if a file has changed since tokenserve was imported, so that the running code may not be that on disk."""
    digest = blake3(VERSION.encode())
    for package in packages:
        for path in _sources_in(f"{PACKAGE}/{package}"):
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123
                content = file.read()
                if os.fstat(file.fileno()).st_ctime_ns > IMPORTED_AT_NS:
                    return None
            digest.update(f"{path.removeprefix(PACKAGE)} {len(content)}\n".encode(errors="replace") + content)
    return digest.digest()


def _sources_in(folder: str) -> Iterator[str]:
    with os.scandir(folder) as listed:
        entries = sorted(listed, key=lambda entry: entry.name)
    for entry in entries:
        if entry.name.endswith(SOURCE_SUFFIXES):
            yield entry.path
        elif entry.is_dir() and entry.name != "__pycache__":
            yield from _sources_in(entry.path)
