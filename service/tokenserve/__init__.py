"""Exact, fast tokenization for BPE, WordPiece and Unigram vocabularies."""

import os
from collections.abc import Mapping

from tokenserve.engine.cutting import Chunk, Truncation
from tokenserve.engine.streaming import StreamDecoder
from tokenserve.engine.template import Encoding
from tokenserve.engine.tokenizer import Sample, Tokenizer
from tokenserve.errors import TokenserveError
from tokenserve.version import VERSION as __version__

__all__ = [
    "Chunk",
    "Encoding",
    "Sample",
    "StreamDecoder",
    "Tokenizer",
    "TokenserveError",
    "Truncation",
    "__version__",
    "load",
]


def load(
    source: str | os.PathLike[str],
    *,
    offline: bool = False,
    encoding: str | None = None,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
    lowercase: bool | None = None,
) -> Tokenizer:
    """Loads a catalog or model name, a file, a model folder, or hf:ORG/REPO[@REVISION].

    A rank file that is not a published one needs `pattern` and `special_tokens`, or the name of an
    `encoding` that has them. `lowercase` is for a vocab.txt.
    """
    from tokenserve.catalog.sources import resolve
    from tokenserve.formats.description import ReadOptions

    return resolve(source).load(ReadOptions(encoding, pattern, special_tokens, lowercase), offline)[0]
