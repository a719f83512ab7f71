"""encode_batch against the peers' batch calls, on all cores, and against itself on one.

Each run starts every library afresh, in turn, and gives it one batch of each corpus, none of which it has met.
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

from tokenserve.base.plaintext import decode_text
from tokenserve.base.records.folders import Walk

from load.library import OURS, contest, documents, fastest_peer, ratios
from load.measures import with_spread
from load.vocabularies import contests

ON_ONE_THREAD = "tokenserve-on-one-thread"
ROW_BYTES = (100, 4096)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="each text file of over a megabyte in it is one corpus")
    parser.add_argument("--vocabularies", nargs="+", default=["gpt2", "o200k_base", "bert-base-uncased", "t5-small"])
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--megabytes", type=float, default=6, help="of each corpus")
    arguments = parser.parse_args()
    paths = Walk(arguments.folder, print, skips_ignored=False).files()
    corpora = {path.stem: decode_text(path.read_bytes()).encode() for path in paths}
    corpora = {name: data[: int(arguments.megabytes * 1e6)] for name, data in corpora.items() if len(data) > 1e6}
    print("| Vocabulary | Row bytes | Corpus | MB/s | Fastest peer | Its MB/s | Times the peer | Times one thread |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, files, libraries in contests(arguments.vocabularies, None, Path(scratch)):
            for size in ROW_BYTES:
                print(f"timing {name} on rows of {size} bytes", file=sys.stderr)
                texts = {f"batch/{corpus}": documents(data, size) for corpus, data in corpora.items()}
                (path := Path(scratch, "texts.json")).write_text(json.dumps(texts))
                job = {"files": files, "texts": str(path), "all_cores": True}
                speeds = contest(job, [*libraries, ON_ONE_THREAD], list(texts), arguments.runs, [ON_ONE_THREAD])
                for label, row in speeds.items():
                    peer = str(fastest_peer({each: row[each] for each in row if each != ON_ONE_THREAD}))
                    ours, theirs = (f"{statistics.median(row[each]):.0f}" for each in (OURS, peer))
                    gains = (with_spread(ratios(row, each)) for each in (peer, ON_ONE_THREAD))
                    cells = [name, str(size), label.partition("/")[2], ours, peer, theirs, *gains]
                    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
