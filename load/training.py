"""The trainers against their peers, on one thread, with like pre-processing. Each run is a fresh process."""

import argparse
import statistics
import tempfile
from pathlib import Path
from typing import Any

from load.peers import run_job

AS_SENTENCEPIECE = {"nfkc": True, "collapse_whitespace": True}
CONTESTS: dict[str, tuple[dict[str, Any], str]] = {
    "BPE, GPT-2's split": ({"algorithm": "bpe", "split": "gpt2"}, "tokenizers"),
    "BPE, cl100k's split": ({"algorithm": "bpe"}, "rustbpe"),
    "BPE, SentencePiece style": ({"algorithm": "bpe", "style": "sentencepiece", **AS_SENTENCEPIECE}, "sentencepiece"),
    "WordPiece, ratio": ({"algorithm": "wordpiece", "score": "ratio"}, "tokenizers"),
    "WordPiece, ratio, minimum 2": ({"algorithm": "wordpiece", "score": "ratio", "min_frequency": 2}, "tokenizers"),
    "WordPiece, likelihood": ({"algorithm": "wordpiece", "score": "likelihood"}, "tokenizers"),
    "Unigram": ({"algorithm": "unigram", **AS_SENTENCEPIECE}, "sentencepiece"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="UTF-8 text; the megabyte after the training text is held out")
    parser.add_argument("--megabytes", type=float, default=10)
    parser.add_argument("--vocab-size", type=int, default=16_000)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    data, size = arguments.file.read_bytes(), int(arguments.megabytes * 1e6)
    if len(data) <= size:
        parser.error("the file leaves no text to hold out")
    print("| Trainer | Seconds | Peer | Peer's seconds | Bytes a token | Peer's |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        job: dict[str, Any] = {"size": arguments.vocab_size}
        for name, part in (("training", data[:size]), ("held_out", data[size : size + 1_000_000])):
            job[name] = str(Path(scratch, name))
            Path(job[name]).write_text(part.decode(errors="ignore"), encoding="utf-8")
        for name, (options, peer) in CONTESTS.items():
            jobs = [job | {"library": library, "options": options} for library in ("tokenserve", peer)]
            runs = [[run_job("training_job.py", each) for each in jobs] for _ in range(arguments.runs)]
            ours, theirs = (statistics.median(run[side]["seconds"] for run in runs) for side in (0, 1))
            compression = " | ".join(f"{result['bytes']:.3f}" for result in runs[0])
            print(f"| {name} | {ours:.2f} | {peer} | {theirs:.2f} | {compression} |", flush=True)


if __name__ == "__main__":
    main()
