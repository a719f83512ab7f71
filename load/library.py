"""tokenserve against its peers, in process, on one thread.

Each run starts every library afresh, in turn. Ids are checked first, on text that is not timed.
A library that is far behind on a row after one run is left out of that row's later runs.
"""

import argparse
import json
import os
import random
import statistics
import string
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from tokenserve.base.plaintext import decode_text
from tokenserve.base.records.folders import Walk

from load import other_patterns
from load.measures import with_spread
from load.peers import run_job
from load.vocabularies import contests

OURS, RELEASE = "tokenserve", "release"
DOCUMENT, SHORT_DOCUMENT, CHECKED_DOCUMENTS = 4096, 200, 20
KINDS = ("first", "second", "short", "decode", "offsets", "worst")
WORST_CASES = {"letter": "z", "spaces": " ", "digits": string.digits, "random letters": string.ascii_lowercase}
FAR_BEHIND = 2

Speeds = dict[str, dict[str, list[float]]]  # By row and library, MB/s in each run.


def documents(data: bytes, size: int) -> list[str]:
    return [data[at : at + size].decode(errors="ignore") for at in range(0, len(data), size)]


def cut_texts(folder: Path, megabytes: float) -> dict[str, list[str]]:
    """Each file gives three parts that share no text: to check, for 4 KB documents, and for short ones."""
    texts: dict[str, list[str]] = {"check": []}
    for path in Walk(folder, print, skips_ignored=False).files():
        data = decode_text(path.read_bytes()).encode()
        checked = CHECKED_DOCUMENTS * DOCUMENT
        if len(data) > 3 * checked:
            size = min(int(megabytes * 1e6), (len(data) - checked) * 2 // 3)
            texts["check"] += documents(data[:checked], DOCUMENT)
            texts[f"first/{path.stem}"] = documents(data[checked : checked + size], DOCUMENT)
            texts[f"short/{path.stem}"] = documents(data[checked + size :][: size // 2], SHORT_DOCUMENT)
    if not texts["check"]:
        sys.exit(f"{folder} needs a text file of at least {3 * CHECKED_DOCUMENTS * DOCUMENT:,} bytes")
    for name, alphabet in WORST_CASES.items():
        texts[f"worst/{name}"] = ["".join(random.Random(0).choices(alphabet, k=1_000_000))]
    return texts


def rows_for(texts: dict[str, list[str]], kinds: list[str]) -> list[str]:
    corpora = [key.partition("/")[2] for key in texts if key.startswith("first/")]
    return [
        f"{kind}/{name}" for kind in KINDS if kind in kinds for name in (WORST_CASES if kind == "worst" else corpora)
    ]


def peers_for(job: dict[str, Any], libraries: list[str], only_exact: bool) -> list[str]:
    """Those that can load the vocabulary. The first is the reference for ids."""
    checks = {}
    for library in [OURS, *libraries]:
        try:
            checks[library] = run_job("library_job.py", job | {"library": library, "check": True})["ids"]
        except RuntimeError as error:
            if library in (OURS, libraries[0]):
                raise
            print(f"{library} cannot run it: {str(error).splitlines()[-1][:200]}", file=sys.stderr)
    peers = []
    for library, found in checks.items():
        if wrong := sum(a != b for a, b in zip(found, checks[libraries[0]], strict=True)):
            print(f"{library} differs from {libraries[0]} on {wrong} of {len(found)} documents", file=sys.stderr)
            if library == OURS:
                sys.exit(1)
        if library != OURS and not (wrong and only_exact):
            peers.append(library)
    return peers


def contest(job: dict[str, Any], libraries: list[str], rows: list[str], runs: int, keep: list[str]) -> Speeds:
    speeds: Speeds = {row: defaultdict(list) for row in rows}
    wanted = dict.fromkeys([OURS, *libraries], rows)
    for run in range(runs):
        for library in random.Random(run).sample(list(wanted), len(wanted)):
            for row, speed in run_job("library_job.py", job | {"library": library, "rows": wanted[library]}).items():
                speeds[row][library].append(speed)
        for library in set(wanted) - {OURS, *keep} if run == 0 else ():
            close = {row for row in rows if _is_close(speeds[row], library)}
            # A pass that warms the library's caches is kept for the rows after it.
            warming = any(row.startswith(("first", "second", "short")) for row in close)
            wanted[library] = [row for row in rows if row in close or (warming and row.startswith("first"))]
            if not close:
                del wanted[library]
    return speeds


def _is_close(row: dict[str, list[float]], library: str) -> bool:
    best = max((speeds[0] for peer, speeds in row.items() if not peer.startswith(OURS)), default=0)
    return library in row and FAR_BEHIND * row[library][0] >= best


def ratios(row: dict[str, list[float]], peer: str) -> list[float]:
    return sorted(ours / theirs for ours, theirs in zip(row[OURS], row[peer], strict=False))


def fastest_peer(row: dict[str, list[float]]) -> str | None:
    complete = [peer for peer in row if peer != OURS and len(row[peer]) == len(row[OURS])]
    return max(complete, key=lambda peer: statistics.median(row[peer]), default=None)


def table(results: dict[str, Speeds], against: list[str]) -> str:
    lines = ["| Vocabulary | Row | tokenserve MB/s | Peer | Peer MB/s | Ratio (least to most) |", "|---" * 6 + "|"]
    for name, speeds in results.items():
        for label, row in speeds.items():
            for peer in [peer for peer in against if peer in row] if against else filter(None, [fastest_peer(row)]):
                ours, theirs = statistics.median(row[OURS]), statistics.median(row[peer])
                spread = with_spread(ratios(row, peer))
                lines.append(f"| {name} | {label} | {ours:.0f} | {peer} | {theirs:.1f} | {spread} |")
    return "\n".join(lines)


def summary(results: dict[str, Speeds]) -> str:
    """For each kind of row, the geometric mean of its texts' ratios to the fastest peer, and their range."""
    lines = ["| Vocabulary | " + " | ".join(KINDS) + " |", "|---" * (len(KINDS) + 1) + "|"]
    for name, speeds in results.items():
        by_kind: dict[str, list[float]] = {kind: [] for kind in KINDS}
        for _, kind, ratio in medians({name: speeds}):
            by_kind[kind].append(ratio)
        cells = [
            f"{statistics.geometric_mean(found):.2f} ({min(found):.2f} to {max(found):.2f})" if found else ""
            for found in by_kind.values()
        ]
        lines.append(f"| {name} | " + " | ".join(cells) + " |")
    return "\n".join(lines)


def medians(results: dict[str, Speeds]) -> list[tuple[str, str, float]]:
    """Each row's vocabulary, kind, and median ratio to the fastest peer."""
    return [
        (name, label.partition("/")[0], statistics.median(ratios(row, peer)))
        for name, speeds in results.items()
        for label, row in speeds.items()
        if (peer := fastest_peer(row))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="each text file in it is one corpus")
    parser.add_argument("--vocabularies", nargs="+", help="default: all that can be found")
    parser.add_argument("--rows", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--against", nargs="+", default=[], help=f"these peers, or {RELEASE}, not the fastest")
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--megabytes", type=float, default=3, help="of each corpus")
    parser.add_argument("--json", type=Path, help="also write every measurement here")
    parser.add_argument("--chart", type=Path, help="also draw the ratios, as PNG or SVG")
    arguments = parser.parse_args()
    texts, results = cut_texts(arguments.folder, arguments.megabytes), {}
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, "texts.json")).write_text(json.dumps(texts))
        data = os.environ.get("TOKENSERVE_TEST_DATA")
        for name, files, libraries in contests(arguments.vocabularies, Path(data) if data else None, Path(scratch)):
            print(f"timing {name}", file=sys.stderr)
            if arguments.against:
                libraries = [libraries[0], *(peer for peer in [*libraries[1:], RELEASE] if peer in arguments.against)]
            rows = rows_for(texts, arguments.rows)
            job = {"files": files, "texts": str(path)}
            peers = peers_for(job, libraries, only_exact=name in other_patterns.NAMES)
            results[name] = contest(job, peers, rows, arguments.runs, arguments.against)
    if arguments.json:
        arguments.json.write_text(json.dumps(results))
    print(table(results, arguments.against), summary(results), sep="\n\n")
    if arguments.chart:
        run_job("chart_job.py", {"library": "matplotlib", "dots": medians(results), "path": str(arguments.chart)})


if __name__ == "__main__":
    main()
