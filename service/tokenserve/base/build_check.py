"""Stops a clone whose compiled modules were built from other sources than it has now.

Python prefers a compiled module to the .py file beside it, and imports one whose source is gone, so an edit would
otherwise be ignored. setup.py writes the record that this reads. An installed package never imports this module.
"""

import json
import os
import sys
import zlib
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
# For each compiled module: {"sources": {a path under SOURCE: its checksum}}. Each Python has its own modules.
RECORD = SOURCE / f".compiled.{sys.implementation.cache_tag}.json"
REMEDY = "Run `make compile` to rebuild, or `pip install --editable .` in an environment of your own."


def checksum(path: str | Path) -> int:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123  Path objects would double the time of the check.
        return zlib.crc32(file.read())


def check_compiled_modules() -> None:
    if not (SOURCE.parent / "setup.py").exists():
        return
    try:
        record = json.loads(RECORD.read_bytes())
    except (FileNotFoundError, ValueError):
        raise ImportError(f"tokenserve has not been compiled in {SOURCE.parent} for this Python. {REMEDY}") from None
    for name, built_from in {source for module in record.values() for source in module["sources"].items()}:
        path = f"{SOURCE}{os.sep}{name}"
        if built_from is None:
            raise ImportError(f"The last build in {SOURCE.parent} did not finish. {REMEDY}")
        try:
            if checksum(path) != built_from:
                raise ImportError(f"{path} has changed since it was compiled. {REMEDY}")
        except FileNotFoundError:
            raise ImportError(f"{path} has been moved or deleted since it was compiled. {REMEDY}") from None
