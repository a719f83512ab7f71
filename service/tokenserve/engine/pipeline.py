"""What a vocabulary file describes, whatever its format.

Text goes through added tokens, normalizers, splitters, the model and the post-processor. Ids come back
through the decoders.
"""

import struct
from collections.abc import Callable, Sequence
from dataclasses import field
from typing import Any, ClassVar, TypeVar

from tokenserve.base.frozen import frozen
from tokenserve.engine import byte_level
from tokenserve.engine.batches.padding import Padding, Side
from tokenserve.engine.decoders import Decoder
from tokenserve.engine.kernels.models.bpe.merges import Merges
from tokenserve.engine.kernels.tables.vocabulary import Vocabulary
from tokenserve.engine.post_processor import PostProcessor
from tokenserve.engine.preprocessing import Normalizer, Splitter

Table = TypeVar("Table")


def to_float32(value: float) -> float:
    rounded: float = struct.unpack("f", struct.pack("f", max(min(value, 3e38), -3e38)))[0]
    return rounded


@frozen
class AddedToken:
    content: str
    id: int
    special: bool = True
    normalized: bool = False  # Looked for after normalizing, in its own normalized form.
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    verbatim: bool = False  # With `normalized`: the content is that form already.
    strips_only_ascii: bool = False  # With `lstrip` or `rstrip`.
    unparsed: bool = False  # Its spelling stays text even when special tokens are parsed.
    refused: bool = False  # A text in which it is found cannot be encoded.
    round: int = 0  # The tokens of one round are taken out of the whole text before those of the next.


@frozen
class _Model:
    _derived: dict[str, tuple[object, Any]] = field(default_factory=dict, init=False, compare=False, repr=False)

    def derived(self, name: str, build: Callable[[], Table], inputs: object = None) -> Table:
        """A table that is slow to build from the model and `inputs`. The latest of each name is pickled with the model.

        So the table cache, and a reload, hand it on ready made.
        """
        kept = self._derived.get(name)
        if kept is None or kept[0] != inputs:
            kept = self._derived[name] = inputs, build()
        return kept[1]


@frozen
class Bpe(_Model):
    algorithm: ClassVar = "bpe"

    vocabulary: Vocabulary
    merges: Merges
    raw_bytes: bool = False  # The tokens are bytes, not text that spells them.
    whole_words: bool = False  # A word that is a token is taken without merging.
    unknown_id: int | None = None
    fuse_unknown: bool = False
    byte_fallback: bool = False
    prefix: str = ""
    suffix: str = ""


@frozen
class WordPiece(_Model):
    algorithm: ClassVar = "wordpiece"

    vocabulary: Vocabulary
    unknown_id: int
    prefix: str = "##"
    max_word_chars: int = 100


@frozen
class Unigram(_Model):
    algorithm: ClassVar = "unigram"
    UNKNOWN_PENALTY: ClassVar = 10.0

    vocabulary: Vocabulary
    scores: Sequence[float]
    unknown_id: int | None
    unknown_score: float
    byte_fallback: bool = False
    sentencepiece: bool = False  # Sums are float32 and run across words.
    unmatchable: frozenset[int] = frozenset()


Algorithm = Bpe | WordPiece | Unigram


def unspelled_vocabulary(model: Algorithm) -> Vocabulary:
    """The raw bytes of a byte-level model's tokens, where "Ġthe" is b" the"."""
    return model.derived("unspelled", lambda: model.vocabulary.unspelled(byte_level.ALPHABET))


@frozen
class Pipeline:
    model: Algorithm
    added_tokens: tuple[AddedToken, ...] = ()
    normalizers: tuple[Normalizer, ...] = ()
    splitters: tuple[Splitter, ...] = ()
    post_processor: PostProcessor = PostProcessor()
    decoders: tuple[Decoder, ...] = ()
    first_cuts: tuple[Splitter, ...] = ()  # Made before even the added tokens are looked for.
    # Neither changes the ids of a whole text, so pipelines that differ only in these are equal.
    padding: Padding = field(default=Padding(), compare=False)
    truncation_side: Side = field(default="right", compare=False)
