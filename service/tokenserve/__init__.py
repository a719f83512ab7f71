"""Exact, fast tokenization for BPE, WordPiece and Unigram vocabularies."""

import os
from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokenserve.errors import TokenserveError
from tokenserve.version import VERSION as __version__

if TYPE_CHECKING:
    from tokenserve.engine.cutting import Chunk, Truncation
    from tokenserve.engine.streaming import StreamDecoder
    from tokenserve.engine.template import Encoding
    from tokenserve.engine.tokenizer import Sample, Tokenizer
    from tokenserve.training.trainer import Trained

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
    "train",
]
# The engine is imported on first use, which spares `tokenserve --help` a tenth of a second.
_ENGINE_MODULES = {
    "Chunk": "cutting",
    "Truncation": "cutting",
    "StreamDecoder": "streaming",
    "Encoding": "template",
    "Sample": "tokenizer",
    "Tokenizer": "tokenizer",
}


def __getattr__(name: str) -> Any:
    if name not in _ENGINE_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.engine.{_ENGINE_MODULES[name]}"), name)


def load(
    source: str | os.PathLike[str],
    *,
    offline: bool = False,
    encoding: str | None = None,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
    lowercase: bool | None = None,
) -> "Tokenizer":
    """Loads a catalog or model name, a file, a model folder, or hf:ORG/REPO[@REVISION].

    A rank file that is not a published one needs `pattern` and `special_tokens`, or the name of an
    `encoding` that has them. `lowercase` is for a vocab.txt.
    """
    from tokenserve.catalog.sources import resolve
    from tokenserve.formats.description import ReadOptions

    return resolve(source).load(ReadOptions(encoding, pattern, special_tokens, lowercase), offline)[0]


def train(
    files: Iterable[str | os.PathLike[str]] | str | os.PathLike[str] = (),
    *,
    texts: Iterable[str] = (),
    field: str | None = None,
    **options: Any,
) -> "Trained":
    """Learns a vocabulary from files and folders, from `texts`, or both.

    The options are those of `tokenserve train`; `algorithm` and `vocab_size` are required. The result has
    the `tokenizer`, a `report`, and `save(folder)`.
    """
    from itertools import chain

    from tokenserve.training import trainer
    from tokenserve.training.corpus import read_corpus
    from tokenserve.training.options import TrainingOptions

    paths = map(Path, [files] if isinstance(files, str | os.PathLike) else files)
    corpus = chain(read_corpus(paths, field), [texts] if isinstance(texts, str) else texts)
    return trainer.train(corpus, TrainingOptions(**options))
