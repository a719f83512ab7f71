"""Encodes texts in a process whose instructions qemu counts. load/neon.py starts it."""

import json
import sys
import zlib
from pathlib import Path
from typing import Any

import tokenserve

WARM_UP = "a " * 500


def count_passes(source: str, texts: dict[str, list[str]], counter: Path) -> dict[str, Any]:
    def instructions() -> int:
        return int.from_bytes(counter.read_bytes(), "little")

    encode, results = tokenserve.load(source).encode, {}
    encode(WARM_UP)
    for name, documents in texts.items():
        size, result = sum(len(document.encode()) for document in documents), {}
        for which in ("first", "second"):
            before = instructions()
            ids = list(map(encode, documents))
            result[which] = (instructions() - before) / size
        results[name] = result | {"checksums": list(map(zlib.crc32, ids))}
    return results


if __name__ == "__main__":
    job = json.load(sys.stdin)
    print(json.dumps({source: count_passes(source, job["texts"], Path(job["counter"])) for source in job["sources"]}))
