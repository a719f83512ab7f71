"""Keeps what reading a vocabulary gave, with the engine's tables, so that the next process need not parse it.

An entry's key covers the path, the options and the code. The entry holds all that the disk told the reader, and is used
only if the disk still says the same. Whatever goes wrong with the cache, the vocabulary is just read from its files.
"""

import os
import pickle
import sys
from contextlib import suppress
from dataclasses import is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

import orjson
from blake3 import blake3

from tokenserve.base.code_digest import code_digest
from tokenserve.base.packing import unpack
from tokenserve.catalog.downloads import cache_folder
from tokenserve.catalog.table_files import TableFiles
from tokenserve.engine.compiled import derive_tables
from tokenserve.errors import InvalidSettings, VocabularyUnavailable, excerpt
from tokenserve.formats import detect, disk
from tokenserve.formats.file_set import errors_naming
from tokenserve.formats.model_files import ModelFiles, ReadOptions

BOUND_VARIABLE = "TOKENSERVE_TABLE_CACHE_BYTES"
DEFAULT_MAX_BYTES = 512 << 20
# A smaller vocabulary is read in a few milliseconds.
FEWEST_TOKENS = 4096
# All the code that decides what an entry holds, and how its tables are laid out.
PACKAGES = ("base", "engine", "formats", "catalog")
# What an entry may name, besides the engine's tables and the plain values of `engine` and `formats`.
OTHER_NAMES = {
    ("array", "array"),
    ("array", "_array_reconstructor"),
    (Path().__class__.__module__, "PosixPath"),
    ("tokenserve.engine.kernels.base.memory", "restored_pages"),
    # These make ModelFiles.as_written.
    ("functools", "partial"),
    ("dataclasses", "replace"),
    ("tokenserve.formats.tokenizer_json.pipeline", "rescored"),
}


def read_through_cache(path: Path, options: ReadOptions) -> ModelFiles:
    if not (max_bytes := _max_bytes()) or not (folder := _folder()) or not (version := _version()):
        return detect.read(path, options)
    store = TableFiles(folder, max_bytes)
    key = blake3(version + ascii((str(path.absolute()), str(path), options)).encode()).digest()
    with suppress(OSError, pickle.UnpicklingError):
        if packed := store.read(key):
            answers, kept = unpack(packed, _Unpickler)
            if answers.still_hold():
                return kept  # type: ignore[no-any-return]
    with disk.recording() as answers:
        files = detect.read(path, options)
    with suppress(OSError, RecursionError):  # A config file may be nested more deeply than pickle can go.
        if answers.are_complete and len(files.pipeline.model.vocabulary) >= FEWEST_TOKENS and store.can_write():
            with errors_naming(files.file):
                derive_tables(files.pipeline)
            store.write(key, (answers, files))
    return files


def _folder() -> Path | None:
    """None if the user has no home folder. Older versions of platformdirs then leave the "~" in the path."""
    try:
        folder = cache_folder() / "tables"
    except VocabularyUnavailable:
        return None
    return None if folder.parts[0] == "~" else folder


def _max_bytes() -> int:
    given = os.environ.get(BOUND_VARIABLE) or str(DEFAULT_MAX_BYTES)
    if not (given.isascii() and given.isdigit() and len(given) < 20):
        raise InvalidSettings(f"{BOUND_VARIABLE} is {excerpt(given)}", remedy="give a number of bytes, or 0 for none")
    return int(given)


@cache
def _version() -> bytes | None:
    """Python's version counts for its Unicode data, and the machine for its byte order and its hash functions."""
    try:
        code = code_digest(*PACKAGES)
    except OSError:
        return None
    return code and code + f"{sys.version} {os.uname().machine} {orjson.__version__}\n".encode()


class _Unpickler(pickle.Unpickler):
    """It builds values, and calls nothing that could do more."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in OTHER_NAMES:
            return super().find_class(module, name)
        if module.startswith(("tokenserve.engine.", "tokenserve.formats.")) and name.isidentifier():
            found = super().find_class(module, name)
            is_own_class = isinstance(found, type) and found.__module__ == module
            is_table = module.startswith("tokenserve.engine.kernels.")
            if is_own_class and (is_table or is_dataclass(found) or issubclass(found, tuple)):
                return found
        raise pickle.UnpicklingError(f"a cached vocabulary may not name {module}.{name}")
