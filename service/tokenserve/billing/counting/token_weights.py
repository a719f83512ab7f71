"""Estimates a count in a vocabulary that is not at hand, as a sum of weights over the text's o200k_base tokens.

`python -m load.fit_token_weights --write` makes the table, which has the weights and their measured errors.
"""

from array import array
from bisect import bisect
from collections import Counter, defaultdict
from functools import cache, lru_cache
from math import isnan, nan
from pathlib import Path
from typing import TypedDict
from weakref import WeakKeyDictionary

import orjson

from tokenserve.base.budget import Budget
from tokenserve.billing.counting.token_features import features_of, script_of
from tokenserve.engine.tokenizer import Tokenizer

CLAUDE, NEWER_CLAUDE, GEMINI = TARGETS = ("claude", "claude-4.7", "gemini")
# A few tokens, such as vowel signs, weigh less than nothing, and a text might be made of those alone.
LEAST_MEAN_WEIGHT = 0.2
# Errors are measured apart for texts under each of these numbers of tokens, since in a long text they cancel out.
SIZES = (8, 32, 128, 512)
# A text is encoded in slices, to bound both the memory for its ids and the time for which a sum holds the GIL.
SLICE_CHARS = 1 << 15
# About this many characters of each text are looked at to tell which scripts it is in.
SAMPLED_CHARS = 128
MOST_UNMEASURED_SHARE = 0.05


class Table(TypedDict):
    weights: dict[str, list[int]]  # By feature, in hundredths of a token, for each of TARGETS.
    errors: dict[str, dict[str, list[float]]]  # By target and script, the mean relative error at each of the sizes.


@cache
def table() -> Table:
    found: Table = orjson.loads(Path(__file__).with_name("token_weights.json").read_bytes())
    return found


class TokenWeights:
    """Each id's weight. Working all of them out takes seconds, so each is done when it is first met."""

    def __init__(self, fitted: Table, target: str, vocab_size: int) -> None:
        self._by_feature, self._column = fitted["weights"], TARGETS.index(target)
        self.errors = fitted["errors"].get(target, {})
        self._by_id = array("f", [nan]) * vocab_size

    def total(self, ids: "array[int]", o200k: Tokenizer) -> float:
        if not isnan(total := sum(map(self._by_id.__getitem__, ids))):
            return total
        for id in set(ids):
            if isnan(self._by_id[id]):
                rows = filter(None, map(self._by_feature.get, features_of(id, o200k.token_bytes(id))))
                self._by_id[id] = 1 + sum(row[self._column] for row in rows) / 100
        return sum(map(self._by_id.__getitem__, ids))


_weights: WeakKeyDictionary[Tokenizer, dict[str, TokenWeights]] = WeakKeyDictionary()


def weights_for(target: str, o200k: Tokenizer) -> TokenWeights:
    by_target = _weights.setdefault(o200k, {})
    if target not in by_target:
        by_target[target] = TokenWeights(table(), target, o200k.vocab_size)
    return by_target[target]


class WeightedCounter:
    """Counts the texts of one request, and keeps track of how far off counts of such texts tend to be."""

    def __init__(self, weights: TokenWeights, o200k: Tokenizer, budget: Budget | None) -> None:
        self._weights, self._o200k, self._budget = weights, o200k, budget
        self.counted = 0
        self._samples: defaultdict[int, Counter[str]] = defaultdict(Counter)  # By the step between characters.

    def __call__(self, text: str) -> int:
        # This takes the text from the budget. Encoding would also take its ids, which are not returned to anyone.
        if not (tokens := self._o200k.count(text, budget=self._budget)):
            return 0
        total = 0.0
        for start in range(0, len(text), SLICE_CHARS):
            if self._budget is not None:
                self._budget.checkpoint()
            total += self._weights.total(self._o200k.encode(text[start : start + SLICE_CHARS]), self._o200k)
        # An odd step does not keep time with text of a fixed width.
        step = (1 << (len(text) // SAMPLED_CHARS).bit_length()) - 1 or 1
        self._samples[step].update(text[::step])
        count = round(max(total, LEAST_MEAN_WEIGHT * tokens, 1))
        self.counted += count
        return count

    def script_shares(self) -> dict[str, float]:
        """Each script's share of the bytes counted so far."""
        sizes: Counter[str] = Counter()
        for step, sample in self._samples.items():
            for char, seen in sample.items():
                script, size = _script_and_size(char)
                sizes[script] += step * seen * size
        total = sizes.total()
        return {script: size / total for script, size in sizes.items()}

    def typical_error(self) -> float | None:
        """The mean relative error for text of the length and scripts counted so far, if that was measured."""
        errors, shares, size = self._weights.errors, self.script_shares(), bisect(SIZES, self.counted)
        if sum(share for script, share in shares.items() if script not in errors) > MOST_UNMEASURED_SHARE:
            return None
        return sum(errors[script][size] * share for script, share in shares.items() if script in errors)


@lru_cache(maxsize=4096)
def _script_and_size(char: str) -> tuple[str, int]:
    encoded = char.encode(errors="replace")
    return script_of(encoded), len(encoded)
