"""ARM instructions a byte, with NEON and with the portable code. Run it as `scripts/aarch64 -m load.neon FOLDER`.

Emulation says nothing about time, but it can count instructions. All those of the calls to `encode` are counted,
including Python's. The second pass is over the same text, whose words are then in the word cache.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from tokenserve.base.records.folders import Walk

from load.library import DOCUMENT, documents

PLUGIN = os.environ.get("INSTRUCTION_COUNTER")  # scripts/aarch64 sets this.


def count_instructions(sources: list[str], texts: dict[str, list[str]], *, portable: bool) -> dict[str, Any]:
    """By source and text: the instructions a byte of each pass, and a checksum of each document's ids."""
    with NamedTemporaryFile() as counter:
        counter.truncate(8)
        variables = {"QEMU_PLUGIN": f"{PLUGIN},counter={counter.name}", "TOKENSERVE_PORTABLE": "1" if portable else ""}
        done = subprocess.run(
            [sys.executable, "-m", "load.neon_job"],
            input=json.dumps({"sources": sources, "texts": texts, "counter": counter.name}).encode(),
            stdout=subprocess.PIPE,
            cwd=Path(__file__).parents[1],
            env=os.environ | variables,
            check=True,
        )
    return json.loads(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of text files; those under the sample's size are left out")
    parser.add_argument("--vocabularies", nargs="+", default=["gpt2", "o200k_base", "bert-base-uncased", "t5-small"])
    parser.add_argument("--megabytes", type=float, default=2, help="the size of the sample from each file")
    arguments = parser.parse_args()
    if not PLUGIN:
        parser.error("this must run under scripts/aarch64")
    size = int(arguments.megabytes * 1e6)
    files = [path for path in Walk(arguments.folder, print, skips_ignored=False).files() if path.stat().st_size >= size]
    if not files:
        parser.error(f"{arguments.folder} has no file of at least {size:,} bytes")
    texts = {path.stem: documents(path.read_bytes()[:size], DOCUMENT) for path in files}
    neon, portable = (count_instructions(arguments.vocabularies, texts, portable=forced) for forced in (False, True))
    print("NEON / portable", "| Vocabulary | Pass | " + " | ".join(texts) + " |", sep="\n")
    for source in arguments.vocabularies:
        pairs = [(neon[source][name], portable[source][name]) for name in texts]
        if any(one["checksums"] != other["checksums"] for one, other in pairs):
            sys.exit(f"NEON and the portable code gave different ids for {source}")
        for which in ("first", "second"):
            cells = " | ".join(f"{one[which]:.1f} / {other[which]:.1f}" for one, other in pairs)
            print(f"| {source} | {which} | {cells} |")


if __name__ == "__main__":
    main()
