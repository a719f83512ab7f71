"""Times `tokenserve encode` from JSON Lines to .bin against each peer's way from that file to ids, on all cores.

The first documents are a folder's text. For more, its lines are shuffled, and one letter in 200 is changed, so that no
document repeats and new words keep coming. Each time is that of a whole process. Only tokenserve's includes writing
the ids and waiting for the disk.
"""

import argparse
import json
import random
import resource
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy
import orjson

from load.measures import run_command, text_of, with_spread
from load.peers import python_for, run_job
from load.vocabularies import contests

PEERS = ("gigatoken", "fastokens")
CHANGED_SHARE = 1 / 200
LINES_IN_A_DOCUMENT = (5, 150)


def documents(text: str) -> Iterator[str]:
    chance, numbers = random.Random(0), numpy.random.default_rng(0)
    original = numpy.frombuffer(text.encode(), numpy.uint8)
    letters = numpy.flatnonzero((original >= ord("a")) & (original <= ord("z")))
    for copy in count():
        data = original.copy()
        places = numbers.choice(letters, int(len(letters) * CHANGED_SHARE) if copy else 0)
        data[places] = numbers.integers(ord("a"), ord("z") + 1, len(places))
        lines, start = data.tobytes().split(b"\n"), 0
        while start < len(lines):
            own = lines[start : (start := start + chance.randint(*LINES_IN_A_DOCUMENT))]
            if copy:
                chance.shuffle(own)
            yield b"\n".join(own).decode()


def write_lines(path: Path, text: str, size: float) -> None:
    with path.open("wb") as file:
        for number, document in enumerate(documents(text)):
            file.write(orjson.dumps({"id": number, "text": document, "meta": {"source": "corpus"}}) + b"\n")
            if file.tell() >= size:
                return


def cpu_seconds_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def compare(file: Path, vocabulary: str, files: dict[str, str], peers: list[str], runs: int) -> None:
    job = {"file": str(file), "vocabulary": vocabulary, "all_cores": True} | files
    seconds, cpu, peaks = defaultdict(list), defaultdict(list), []
    for _ in range(runs):
        before, output = cpu_seconds_of_children(), file.with_suffix(".bin")
        printed, taken, peak = run_command("encode", "-v", vocabulary, "--field", "text", "--json", "-o", output, file)
        seconds["tokenserve"].append(taken)
        cpu["tokenserve"].append(cpu_seconds_of_children() - before)
        peaks.append(peak)
        tokens = json.loads(printed)["tokens"]
        output.unlink()
        for peer in peers:
            before, started = cpu_seconds_of_children(), time.perf_counter()
            result = run_job("encode_files_job.py", job | {"library": peer})
            seconds[peer].append(time.perf_counter() - started)
            cpu[peer].append(cpu_seconds_of_children() - before)
            if result["tokens"] != tokens:
                print(f"{peer} has {result['tokens']:,} tokens, and tokenserve has {tokens:,}")
    print(f"{vocabulary}: {tokens:,} tokens in {with_spread(seconds['tokenserve'])} s and {max(peaks):.0f} MB")
    for peer in peers:
        by_clock, by_cpu = (
            with_spread(theirs / ours for theirs, ours in zip(times[peer], times["tokenserve"], strict=True))
            for times in (seconds, cpu)
        )
        print(f"  {peer}: {with_spread(seconds[peer])} s, which is {by_clock} times as long; in CPU time, {by_cpu}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of text")
    parser.add_argument("--megabytes", type=float, default=2000)
    parser.add_argument("--vocabularies", nargs="+", default=["gpt2", "o200k_base"])
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--runs", type=int, default=1)
    arguments = parser.parse_args()
    for peer in arguments.peers:
        python_for(peer)
    with TemporaryDirectory() as scratch:
        write_lines(file := Path(scratch, "rows.jsonl"), text_of(arguments.folder), arguments.megabytes * 1e6)
        for vocabulary, files, _ in contests(arguments.vocabularies, None, Path(scratch)):
            compare(file, vocabulary, files, arguments.peers, arguments.runs)


if __name__ == "__main__":
    main()
