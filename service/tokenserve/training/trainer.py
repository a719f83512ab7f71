"""From texts to a trained vocabulary."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import orjson

from tokenserve.base.fields import Json
from tokenserve.base.plaintext import utf8_size
from tokenserve.engine import Encoder
from tokenserve.engine.planner import word_stages
from tokenserve.engine.tokenizer import Tokenizer
from tokenserve.errors import InvalidCorpus
from tokenserve.formats.tokenizer_json.pipeline import read_tokenizer_json
from tokenserve.training.alphabets import within_room
from tokenserve.training.corpus import TrainingWarning
from tokenserve.training.folder import write_folder
from tokenserve.training.kernels.counting import WordCounts
from tokenserve.training.merges import MAX_WORD_CHARS, train_bpe, train_wordpiece
from tokenserve.training.options import Progress, TrainingOptions
from tokenserve.training.pipeline_config import PipelineConfig, pipeline_config_for
from tokenserve.training.roles import tokenizer_config
from tokenserve.training.unigram import train_unigram

TRAINERS = {"bpe": train_bpe, "wordpiece": train_wordpiece, "unigram": train_unigram}
SAMPLE_CHARS = 2 << 20
SAMPLED_CHARS_PER_TEXT = 128 << 10
WORDPIECE_ADVICE = "The ratio score favours rare pairs. The default score usually needs fewer tokens for the same text."


@dataclass(frozen=True, slots=True)
class Report:
    """How well a vocabulary fits some text. `unknown_rate` is the share of tokens that are the unknown token."""

    vocab_size: int
    bytes_per_token: float
    unknown_rate: float
    advice: str | None = None  # Which option is likely to give a better vocabulary.


@dataclass(frozen=True, slots=True)
class Trained:
    """A trained vocabulary: its `tokenizer`, the `json` and `config` that `save` writes, and a `report` on it."""

    tokenizer: Tokenizer
    json: bytes
    report: Report  # On an even sample of the training text.
    config: Json

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Writes tokenizer.json and tokenizer_config.json into the folder, and returns the path of the first."""
        return write_folder(Path(folder), self.json, self.config)


class _EvenSample:
    """Every nth text, with n doubling whenever too much is held."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self._stride, self._seen, self._chars = 1, 0, 0

    def offer(self, text: str) -> None:
        if text and self._seen % self._stride == 0:
            self.texts.append(text[:SAMPLED_CHARS_PER_TEXT])
            self._chars += len(self.texts[-1])
        if self._chars > SAMPLE_CHARS:
            self.texts, self._stride = self.texts[::2], 2 * self._stride
            self._chars = sum(map(len, self.texts))
        self._seen += bool(text)


def train(texts: Iterable[str], options: TrainingOptions, progress: Progress | None = None) -> Trained:
    report = progress or (lambda stage, done, total: None)
    pipeline, sample, size, blank = pipeline_config_for(options), _EvenSample(), 0, True
    words = WordCounts(MAX_WORD_CHARS) if options.algorithm == "wordpiece" else WordCounts()
    counter = _counter(pipeline, words)
    for text in texts:
        counter.count(text, parse_special=True)
        sample.offer(text)
        blank = blank and not text.strip()
        report("Reading", size := size + len(text), None)
    if blank or not len(words):
        raise InvalidCorpus("the corpus is empty: it has no words to learn from")
    del counter  # It would keep the old words in memory beside the new.
    words = within_room(words, options, pipeline)
    json = orjson.dumps(pipeline.document(TRAINERS[options.algorithm](words, options, pipeline, report))) + b"\n"
    tokenizer = Tokenizer(read_tokenizer_json(orjson.loads(json)))
    if tokenizer.vocab_size < options.vocab_size:
        message = (
            f"the corpus is too small for {options.vocab_size:,} tokens; the vocabulary has {tokenizer.vocab_size:,}"
        )
        warnings.warn(message, TrainingWarning, stacklevel=3)
    advice = WORDPIECE_ADVICE if options.kind == "wordpiece" and options.score == "ratio" else None
    return Trained(tokenizer, json, measure(tokenizer, sample.texts, advice), tokenizer_config(options))


def measure(tokenizer: Tokenizer, texts: Iterable[str], advice: str | None = None) -> Report:
    size = tokens = unknown = 0
    unknown_id = tokenizer.compiled.pipeline.model.unknown_id
    for text in texts:
        ids = tokenizer.encode(text, parse_special_tokens=True)
        size, tokens = size + utf8_size(text), tokens + len(ids)
        unknown += 0 if unknown_id is None else ids.count(unknown_id)
    return Report(tokenizer.vocab_size, size / max(tokens, 1), unknown / max(tokens, 1), advice)


def _counter(pipeline: PipelineConfig, words: WordCounts) -> Encoder:
    """The pipeline's own stages, ending in a count of the words where the model will be."""
    return Encoder(word_stages(pipeline.without_model(), {}), words)
