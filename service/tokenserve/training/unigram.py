"""Unigram: start from many substrings, fit their probabilities by EM, and drop those that matter least."""

import math
from array import array
from collections.abc import Sequence

from tokenserve.base.fields import Json
from tokenserve.engine import Vocabulary
from tokenserve.training.kernels.counting import Spelled, WordCounts
from tokenserve.training.kernels.lattice import Lattice
from tokenserve.training.kernels.substrings import frequent_substrings
from tokenserve.training.options import Progress, TrainingOptions
from tokenserve.training.pipeline_config import PipelineConfig

# More seeds than this let rare whole words crowd out the common parts: slower, and worse on other text.
SEEDS_PER_PIECE = 6
MIN_SEEDS, MAX_SEEDS = 10_000, 1_200_000
# Each round starts from the last one's fit, so one step keeps up with the pruning.
EM_STEPS, FIRST_AND_LAST_EM_STEPS = 1, 3
# A character that longer pieces always cover is still needed for other text.
LEAST_FINAL_COUNT = 0.5
# Few enough digits that every JSON parser reads the same number.
SCORE_DIGITS = 6


def train_unigram(words: WordCounts, options: TrainingOptions, pipeline: PipelineConfig, progress: Progress) -> Json:
    reserved, alphabet = pipeline.reserved, words.alphabet()
    wanted = options.vocab_size - len(reserved)
    progress("Finding substrings", 0, None)
    seeds = _seeds(words, alphabet, set(reserved), wanted, options.max_piece_chars)
    pieces, counts = list(seeds), array("d", seeds.values())
    while True:
        progress("Pruning", round(100 * math.log(len(seeds) / len(pieces))), round(100 * math.log(len(seeds) / wanted)))
        lattice = Lattice(Vocabulary(piece.encode() for piece in pieces))
        for _ in range(EM_STEPS if wanted < len(pieces) < len(seeds) else FIRST_AND_LAST_EM_STEPS):
            counts, _ = lattice.expected_counts(words, counts)
        if len(pieces) <= wanted:
            break
        kept = most_costly(
            lattice.losses(counts), max(wanted, min(int(len(pieces) * (1 - options.drop_share)), len(pieces) - 1))
        )
        pieces, counts = [pieces[id] for id in kept], array("d", [counts[id] for id in kept])
    return {
        "type": "Unigram",
        "unk_id": 0,
        "vocab": _scored(reserved, pieces, counts),
        "byte_fallback": pipeline.byte_fallback,
    }


def most_costly(losses: Sequence[float], count: int) -> list[int]:
    """Of equal losses, the earlier seed is kept.

    >>> most_costly([math.inf, 1.0, 5.0, 1.0], 3)
    [0, 1, 2]
    """
    return sorted(sorted(range(len(losses)), key=losses.__getitem__, reverse=True)[:count])


def _seeds(
    words: WordCounts, alphabet: dict[str, int], reserved: set[str], wanted: int, longest: int
) -> dict[str, int]:
    code_points = {char: ord(char) for char in alphabet}
    spelled = Spelled(words, code_points, code_points, in_bytes=False)
    most = min(max(SEEDS_PER_PIECE * wanted, MIN_SEEDS), MAX_SEEDS)
    found = frequent_substrings(spelled, longest, most, min_count=2)
    if len(alphabet) + len(found) < wanted:
        found = frequent_substrings(spelled, longest, most, min_count=1)
    return alphabet | {piece: count for piece, count in found.items() if piece not in reserved}


def _scored(reserved: list[str], pieces: list[str], counts: Sequence[float]) -> list[tuple[str, float]]:
    floored = [max(count, LEAST_FINAL_COUNT) for count in counts]
    total = sum(floored)
    scored = [
        (piece, round(math.log(count / total), SCORE_DIGITS)) for piece, count in zip(pieces, floored, strict=True)
    ]
    scored.sort(key=lambda entry: (-entry[1], entry[0]))
    # Text that spells a reserved token must do better as its own characters.
    shunned = math.floor(scored[-1][1] - 1) * max(map(len, reserved))
    return [(token, float(shunned)) for token in reserved] + scored
