"""What --whitespace-pieces and WordPiece's --score do to compression, in bytes a token on text that was held out."""

import argparse
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from load.peers import run_job

HELD_OUT_CHARS = 500_000
SPACE_MARKING: dict[str, dict[str, Any]] = {
    "Unigram": {"algorithm": "unigram", "byte_fallback": True},
    "BPE, SentencePiece style": {"algorithm": "bpe", "style": "sentencepiece"},
}
# Characters to train on, and tokens to learn.
ALIGNED_SIZE = (2_000_000, 8_000)
WORDPIECE_SIZES = ((1_000_000, 2_000), (1_000_000, 8_000), (10_000_000, 2_000), (10_000_000, 16_000))


def table_of(words: list[str], chars: int) -> str:
    """Rows of two words and a number, in columns that are padded with spaces."""
    seeded = random.Random(0)
    rows = (
        f"{seeded.choice(words):<24}{seeded.choice(words):<20}{seeded.randrange(10 ** seeded.randrange(1, 6)):>12}\n"
        for _ in range(chars // 56)
    )
    return "".join(rows)


def compression(text: str, chars: int, size: int, runs: list[tuple[str, dict[str, Any]]]) -> Iterator[float]:
    """Trains each library, with its options, on the start of the text, and measures it on what follows."""
    if len(text) <= chars:
        raise SystemExit(f"a text of {len(text):,} characters leaves none to hold out after {chars:,}")
    with tempfile.TemporaryDirectory() as scratch:
        job: dict[str, Any] = {"size": size}
        for name, part in (("training", text[:chars]), ("held_out", text[chars : chars + HELD_OUT_CHARS])):
            job[name] = str(Path(scratch, name))
            Path(job[name]).write_text(part, encoding="utf-8")
        for library, options in runs:
            yield run_job("training_job.py", job | {"library": library, "options": options})["bytes"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("code", type=Path, help="over 2 million characters of source code, in UTF-8")
    parser.add_argument("prose", type=Path, help="over 10 million characters of prose, in UTF-8")
    arguments = parser.parse_args()
    code, prose = (path.read_text(encoding="utf-8") for path in (arguments.code, arguments.prose))
    table = table_of(prose[:1_000_000].split(), ALIGNED_SIZE[0] + HELD_OUT_CHARS)
    print("| Text | Trainer | Default | `--whitespace-pieces` | sentencepiece |\n" + "|---" * 5 + "|")
    for text_name, text in (("Code", code), ("Table", table)):
        for name, options in SPACE_MARKING.items():
            with_runs = options | {"whitespace_pieces": True}
            runs = [("tokenserve", options), ("tokenserve", with_runs), ("sentencepiece", with_runs)]
            figures = " | ".join(f"{figure:.2f}" for figure in compression(text, *ALIGNED_SIZE, runs))
            print(f"| {text_name} | {name} | {figures} |", flush=True)
    print("\n| Characters | Tokens | `--score ratio` | Default | Extra tokens with the ratio |\n" + "|---" * 5 + "|")
    for chars, size in WORDPIECE_SIZES:
        runs = [("tokenserve", {"algorithm": "wordpiece", "score": score}) for score in ("ratio", "likelihood")]
        ratio, likelihood = compression(prose, chars, size, runs)
        print(f"| {chars:,} | {size:,} | {ratio:.2f} | {likelihood:.2f} | {likelihood / ratio - 1:.0%} |", flush=True)


if __name__ == "__main__":
    main()
