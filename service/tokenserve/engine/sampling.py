"""The options for a random split, and which of them each algorithm takes."""

import os
from dataclasses import dataclass, replace
from operator import index as as_integer

from tokenserve.engine.pipeline import Bpe, Pipeline, Unigram
from tokenserve.errors import InvalidField

MAX_NBEST = 1024
MAX_ALPHA = 1000


@dataclass(frozen=True, slots=True)
class Sample:
    """A random split: `alpha` and optionally `nbest` for Unigram, or `dropout` for BPE. A seed repeats it."""

    alpha: float | None = None
    nbest: int | None = None
    dropout: float | None = None
    seed: int | None = None

    def for_row(self, row: int) -> "Sample":
        """In a batch, equal texts should not all get the same split."""
        return self if self.seed is None else replace(self, seed=self.seed + row)


def check_sample_type(sample: object) -> None:
    if sample is not None and not isinstance(sample, Sample):
        raise TypeError(f"sample must be a tokenserve.Sample, not {type(sample).__name__}")


def seeded(sample: Sample, pipeline: Pipeline, text_index: int) -> Sample | None:
    """The sample with a seed for one text of a pair, or None if it asks for no randomness."""
    _check_options(sample, pipeline)
    if sample.dropout == 0 or sample.nbest == 1:
        return None
    seed = int.from_bytes(os.urandom(8)) if sample.seed is None else as_integer(sample.seed) + (text_index << 63)
    return replace(sample, seed=seed % (1 << 64))


def _check_options(sample: Sample, pipeline: Pipeline) -> None:
    if isinstance(pipeline.model, Unigram):
        if sample.alpha is None or sample.dropout is not None or not 0 <= sample.alpha <= MAX_ALPHA:
            raise InvalidField(f"a Unigram sample takes alpha (0 to {MAX_ALPHA}), nbest and seed", param="sample")
        if sample.nbest is not None and not 1 <= sample.nbest <= MAX_NBEST:
            raise InvalidField(f"nbest must be from 1 to {MAX_NBEST}, or left out", param="sample.nbest")
    elif not isinstance(pipeline.model, Bpe):
        raise InvalidField("WordPiece has one split for each word, so it cannot be sampled", param="sample")
    elif (sample.alpha, sample.nbest) != (None, None) or sample.dropout is None or not 0 <= sample.dropout <= 1:
        raise InvalidField("a BPE sample takes dropout (0 to 1) and seed", param="sample")
