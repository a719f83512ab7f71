"""Fits the weights by which Claude's and Gemini's counts are estimated from o200k_base, and prints their errors.

The references are ctok, which must be installed, and Gemma 3's vocabulary. Every error is measured on held-out text.
"""

import argparse
import json
import random
import statistics
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import tokenserve
from numpy.typing import NDArray
from tokenserve.billing.counting import token_weights
from tokenserve.billing.counting.approximations import claude_by_ctok
from tokenserve.billing.counting.token_features import features_of
from tokenserve.billing.counting.token_weights import SIZES, TARGETS, Table, TokenWeights, WeightedCounter
from tokenserve.engine.tokenizer import Tokenizer

from load.weight_samples import TRANSLATIONS, Sample, pieces, samples

Vector = NDArray[np.float64]
Reference = Callable[[str], int]

# How strongly each weight is pulled towards 0, and how many steps the solver takes.
RIDGE, STEPS = 0.15, 250
# A feature needs to be in this many texts to get a weight, and a script this many texts' worth to get an error.
FEWEST_TEXTS, FEWEST_MEASURED = 25, 0.5


class Sparse:
    """A matrix with a row for each of the counters, whose keys are columns."""

    def __init__(self, rows: list[Counter[int]], width: int) -> None:
        self.rows = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
        self.columns = np.array([column for row in rows for column in row])
        self.values = np.array([value for row in rows for value in row.values()], float)
        self.height, self.width = len(rows), width

    def times(self, vector: Vector) -> Vector:
        return np.bincount(self.rows, self.values * vector[self.columns], self.height).astype(float)

    def transposed_times(self, vector: Vector) -> Vector:
        return np.bincount(self.columns, self.values * vector[self.rows], self.width).astype(float)


def fit(texts: list[str], o200k: Tokenizer, references: list[Reference]) -> dict[str, list[int]]:
    """Ridge regression of the texts' counts on their features."""
    tokens = Sparse([Counter(o200k.encode(text)) for text in texts], o200k.vocab_size)
    texts_with = np.bincount(tokens.columns, minlength=tokens.width)
    features = [features_of(id, o200k.token_bytes(id)) if seen else [] for id, seen in enumerate(texts_with)]
    uses: Counter[str] = Counter()
    for id, own in enumerate(features):
        for name in set(own):
            uses[name] += texts_with[id]
    # Few texts start a character of a rare script, but each of them does so many times.
    names = sorted(name for name, count in uses.items() if count >= FEWEST_TEXTS or name.startswith("starts"))
    column = {name: at for at, name in enumerate(names)}
    by_token = Sparse([Counter(column[name] for name in own if name in column) for own in features], len(names))
    sizes = tokens.times(np.ones(tokens.width))
    # A count's variance grows with its size.
    trust = 1 / (sizes + 4)

    def gathered(by_text: Vector) -> Vector:
        return by_token.transposed_times(tokens.transposed_times(trust * by_text))

    def normal(weights: Vector) -> Vector:
        return gathered(tokens.times(by_token.times(weights))) + RIDGE * weights

    scale = gathered(np.sqrt(sizes)) + RIDGE
    fitted = [_solved(normal, gathered(np.array(list(map(count, texts))) - sizes), scale) for count in references]
    rows = np.rint(100 * np.array(fitted).T).astype(int).tolist()
    return {name: row for name, row in zip(names, rows, strict=True) if max(map(abs, row)) > 2}


def _solved(matrix: Callable[[Vector], Vector], target: Vector, scale: Vector) -> Vector:
    """The conjugate gradient method, with `scale` as its preconditioner."""
    found, rest = np.zeros_like(target), target
    direction = rest / scale
    size = rest @ direction
    for _ in range(STEPS):
        moved = matrix(direction)
        step = size / (direction @ moved)
        found, rest = found + step * direction, rest - step * moved
        size, last = rest @ (rest / scale), size
        direction = rest / scale + size / last * direction
    return found


def errors_by_script(
    texts: list[str], weights: TokenWeights, o200k: Tokenizer, reference: Reference
) -> dict[str, list[float]]:
    """A text's error counts towards each script by that script's share of it."""
    shares: dict[str, Vector] = defaultdict(lambda: np.zeros(len(SIZES) + 1))
    sums: dict[str, Vector] = defaultdict(lambda: np.zeros(len(SIZES) + 1))
    for text in texts:
        count = WeightedCounter(weights, o200k, None)
        error, size = abs(count(text) / max(reference(text), 1) - 1), bisect(SIZES, count.counted)
        for script, part in count.script_shares().items():
            shares[script][size] += part
            sums[script][size] += error * part
    found = {}
    for script, share in sorted(shares.items()):
        if share[-1] >= FEWEST_MEASURED:
            # One text's worth of the mean over all scripts keeps a few lucky texts from claiming too much.
            means = (sums[script] + sum(sums.values()) / np.maximum(sum(shares.values()), 1)) / (share + 1)
            found[script] = np.maximum.accumulate(means[::-1])[::-1].round(3).tolist()
    return found


def report(held_out: list[Sample], weights: TokenWeights, o200k: Tokenizer, reference: Reference) -> None:
    groups = defaultdict(list)
    for sample in held_out:
        count = WeightedCounter(weights, o200k, None)
        groups[sample.group].append((count(sample.text), reference(sample.text), count.typical_error()))
    kinds = defaultdict(list)
    for group, rows in groups.items():
        kinds[group.partition(":")[0]].append((sum(row[0] for row in rows) / sum(row[1] for row in rows) - 1, group))
    for kind, errors in kinds.items():
        rows = [row for _, group in errors for row in groups[group]]
        worst, where = max(errors, key=lambda each: abs(each[0]))
        mean = statistics.mean(abs(ours / theirs - 1) for ours, theirs, _ in rows)
        stated = statistics.mean(row[2] for row in rows if row[2] is not None)
        close = sum(abs(error) <= 0.08 for error, _ in errors)
        print(
            f"| {kind} | {len(errors)} | {close} | {worst:+.1%}{where[len(kind) + 1 :]} | {mean:.1%} | {stated:.1%} |"
        )


def claude_reference(model: str) -> Reference:
    if (ctok := claude_by_ctok(model)) is None:
        raise SystemExit("ctok is not installed")
    return cache(lambda text: ctok.counter(None)(text))


def written(table: Table) -> str:
    """JSON with a line for each feature and script."""
    compact = json.dumps(table, separators=(",", ":"))
    return compact.replace('],"', '],\n"').replace('":{"', '":{\n"') + "\n"


def run(found: list[Sample], o200k: Tokenizer, references: list[Reference]) -> Table:
    """The errors come from a trial fit that leaves some languages out, since users' languages may be as new to it."""
    chance, held_out = random.Random(0), [sample for sample in found if sample.is_held_out]
    cut = [(sample, piece) for sample in found if not sample.is_held_out for piece in pieces(sample.text, chance)]
    table = Table(weights=fit([piece for _, piece in cut], o200k, references), errors={})
    trial = Table(weights=fit([piece for sample, piece in cut if not sample.is_unseen], o200k, references), errors={})
    unseen = [replace(sample, group=f"Left out of a trial fit, {sample.group}") for sample in found if sample.is_unseen]
    measured = [sample.text for sample in held_out]
    prose = [sample.text for sample in held_out if not sample.group.startswith(TRANSLATIONS)]
    measured += [piece for sample in held_out for piece in pieces(sample.text[:1200], chance)]
    for target, reference in zip(TARGETS, references, strict=True):
        weights = TokenWeights(trial, target, o200k.vocab_size)
        errors = errors_by_script(measured, weights, o200k, reference)
        # Programs' messages are so alike that their error says little about prose in the same script.
        in_prose = errors_by_script(prose, weights, o200k, reference)
        weights.errors = table["errors"][target] = {script: errors[script] for script in in_prose}
        print(
            f"\n{target}\n\n| Text | Groups | Within 8% | Worst | Mean error of a passage | Stated |\n"
            + "|---" * 6
            + "|"
        )
        report(held_out, TokenWeights(table, target, o200k.vocab_size), o200k, reference)
        report(unseen, weights, o200k, reference)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with english.txt, code.txt and multilingual.txt")
    parser.add_argument("gemma_3", help="Gemma 3's vocabulary")
    parser.add_argument("--locales", type=Path, default=Path("/usr/share/locale"), help="gettext's catalogs")
    parser.add_argument("--write", action="store_true", help="update the table that the service goes by")
    arguments = parser.parse_args()
    references = [
        *map(claude_reference, ("claude-opus-4-5", "claude-opus-4-7")),
        tokenserve.load(arguments.gemma_3).count,
    ]
    table = run(samples(arguments.corpus, arguments.locales), tokenserve.load("o200k_base"), references)
    if arguments.write:
        Path(token_weights.__file__).with_suffix(".json").write_text(written(table))


if __name__ == "__main__":
    main()
