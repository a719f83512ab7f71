"""tiktoken and transformers through their own calls: plain, accelerated, and with other libraries' drop-ins.

Each contender has a process of its own, and all are pinned to one core. In each run they take turns on the same text,
which none has seen, and their results are compared with the original's. It needs Linux.
"""

import argparse
import json
import multiprocessing
import os
import random
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from load import drop_in_job as job
from load.drop_in_job import ORIGINAL, OURS, ROWS, Row
from load.peers import ONE_THREAD, python_for

VOCABULARIES = {
    **dict.fromkeys(("o200k_base", "cl100k_base", "o200k_harmony"), "tiktoken"),
    **dict.fromkeys(("gpt2", "bert-base-uncased", "t5-small"), "transformers"),
}
# fastokens has no drop-in for tiktoken.
PEERS = {"tiktoken": ["gigatoken"], "transformers": ["gigatoken", "fastokens"]}
SMALLEST_CORPUS = 100_000


@dataclass
class Results:
    start: dict[str, list[tuple[float, float]]] = field(default_factory=dict)  # By contender, seconds and MB.
    seconds: dict[str, dict[str, list[float]]] = field(default_factory=dict)  # By row and contender, in each run.
    faults: dict[str, dict[str, str]] = field(default_factory=dict)  # By row and contender.


class Corpus:
    def __init__(self, name: str, text: str) -> None:
        self.name, self._text, self._used = name, text, 0

    def inputs(self, row: Row) -> list[Any]:
        if row.batch:
            return [[self._take(row.chars) for _ in range(row.batch)] for _ in range(row.calls)]
        return [self._take(row.chars) for _ in range(row.calls)]

    def _take(self, chars: int) -> str:
        self._used += chars
        if self._used > len(self._text):
            sys.exit(f"{self.name} has too little text; ask for fewer runs or rows")
        return self._text[self._used - chars : self._used]


# Each contender's process imports this module, and must not import tokenserve with it.
def read_texts(folder: Path) -> dict[str, str]:
    """The longest comes first, and is the one for the rows that take only one."""
    from tokenserve.base.plaintext import decode_text
    from tokenserve.base.records.folders import Walk

    texts = {path.stem: decode_text(path.read_bytes()) for path in Walk(folder, print, skips_ignored=False).files()}
    names = [name for name in sorted(texts, key=lambda name: -len(texts[name])) if len(texts[name]) >= SMALLEST_CORPUS]
    if not names:
        sys.exit(f"{folder} needs a text file of at least {SMALLEST_CORPUS:,} characters")
    return {name: texts[name] for name in names}


def files_of(name: str) -> dict[str, Any]:
    from tokenserve.catalog import published
    from tokenserve.catalog.sources import resolve
    from tokenserve.formats.encodings import ENCODINGS

    if VOCABULARIES[name] == "transformers":
        entry = published.entries()[name]
        return {"repository": entry.repository, "revision": entry.revision}
    return {"name": name, "ranks": str(resolve(name).fetch().path), "special_tokens": ENCODINGS[name].special_tokens()}


def started(name: str, contenders: list[str], stack: ExitStack, results: Results) -> dict[str, ProcessPoolExecutor]:
    """Leaves out a peer that cannot load the vocabulary."""
    processes, files, core = {}, files_of(name), max(os.sched_getaffinity(0))
    for contender in contenders:
        is_peer = contender not in (ORIGINAL, OURS)
        packages = python_for(contender).parents[1].glob("lib/*/site-packages") if is_peer else ()
        process = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
        start = process.submit(job.start, contender, VOCABULARIES[name], files, list(map(str, packages)), core)
        if is_peer and (error := start.exception()):
            print(f"{contender} cannot load {name}: {str(error)[:200]}", file=sys.stderr)
            continue
        results.start.setdefault(contender, []).append(start.result())
        processes[contender] = process
    return processes


def contest(name: str, texts: dict[str, str], arguments: argparse.Namespace) -> Results:
    library, results = VOCABULARIES[name], Results()
    contenders = [ORIGINAL, OURS, *([] if arguments.no_peers else PEERS[library])]
    corpora = [Corpus(*each) for each in texts.items()]
    for _ in range(arguments.starts - 1):
        with ExitStack() as stack:
            contenders = list(started(name, contenders, stack, results))
    with ExitStack() as stack:
        processes = started(name, contenders, stack, results)
        for label, row in ROWS[library].items():
            for corpus in corpora[: row.corpora] if any(part in label for part in arguments.rows) else ():
                key = f"{label}, {corpus.name}" if row.corpora is job.EVERY_CORPUS else label
                runs = (corpus.inputs(row) for _ in range(arguments.runs))
                results.seconds[key], results.faults[key] = timed(processes, library, label, runs)
    return results


def timed(
    processes: dict[str, ProcessPoolExecutor], library: str, label: str, runs: Iterator[list[Any]]
) -> tuple[dict[str, list[float]], dict[str, str]]:
    seconds: dict[str, list[float]] = defaultdict(list)
    faults = {}
    for run, inputs in enumerate(runs):
        checksums = {}
        for contender in random.Random(run).sample(list(processes), len(processes)):
            turn = processes[contender].submit(job.measure, library, label, inputs)
            if turn.exception() and contender not in (ORIGINAL, OURS):
                faults[contender] = "fails"
                continue
            taken, checksums[contender] = turn.result()
            seconds[contender].append(taken)
        faults |= {contender: "differs" for contender, found in checksums.items() if found != checksums[ORIGINAL]}
        if OURS in faults:
            sys.exit(f"{OURS} differs from {library} in run {run} of {label!r}")
    return dict(seconds), faults


def speed_table(library: str, results: dict[str, Results]) -> str:
    from load.measures import with_spread

    columns = [OURS, *PEERS[library]]
    lines = [f"| Vocabulary | Call | {library}, µs | {' | '.join(columns)} |", "|---" * (3 + len(columns)) + "|"]
    for name, result in results.items():
        for label, row in result.seconds.items():
            cells = [
                result.faults[label].get(contender)
                or (contender in row and with_spread(a / b for a, b in zip(row[ORIGINAL], row[contender], strict=True)))
                or ""
                for contender in columns
            ]
            lines.append(f"| {name} | {label} | {1e6 * statistics.median(row[ORIGINAL]):,.1f} | {' | '.join(cells)} |")
    return "\n".join(lines)


def start_table(results: dict[str, Results]) -> str:
    def cell(starts: list[tuple[float, float]]) -> str:
        seconds, megabytes = map(statistics.median, zip(*starts, strict=True))
        return f"{seconds:.2f} s, {megabytes:.0f} MB"

    columns = [ORIGINAL, OURS, *PEERS["transformers"]]
    lines = [f"| Vocabulary | {' | '.join(columns)} |", "|---" * (1 + len(columns)) + "|"]
    for name, result in results.items():
        cells = [cell(result.start[contender]) if contender in result.start else "" for contender in columns]
        lines.append(f"| {name} | {' | '.join(cells)} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="each text file in it is one corpus")
    parser.add_argument("--vocabularies", nargs="+", choices=VOCABULARIES, default=list(VOCABULARIES))
    parser.add_argument("--rows", nargs="+", default=[""], help="only the rows whose names hold one of these")
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--starts", type=int, default=1, help="how many times to measure each start")
    parser.add_argument("--no-peers", action="store_true", help="leave out gigatoken and fastokens")
    parser.add_argument("--json", type=Path, help="also write every measurement here")
    arguments = parser.parse_args()
    os.environ.update(ONE_THREAD, TRANSFORMERS_VERBOSITY="error")
    texts, results = read_texts(arguments.folder), {}
    for name in arguments.vocabularies:
        print(f"timing {name}", file=sys.stderr)
        results[name] = contest(name, texts, arguments)
    if arguments.json:
        arguments.json.write_text(json.dumps({name: asdict(result) for name, result in results.items()}))
    for library in ROWS:
        if its_results := {name: result for name, result in results.items() if VOCABULARIES[name] == library}:
            print(speed_table(library, its_results), end="\n\n")
    print(start_table(results))


if __name__ == "__main__":
    main()
