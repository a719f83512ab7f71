"""Streams a corpus as texts of bounded size: files, folders, standard input, and columns of data sets."""

import re
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from tokenserve.errors import (
    InvalidCorpus,
    MissingCorpusField,
    MissingField,
    UnreadableText,
    WrongCorpusEncoding,
    WrongEncoding,
)
from tokenserve.plaintext import BLOCK_BYTES
from tokenserve.records.columns import JSON_LINES, strings_in
from tokenserve.records.data_sets import DataReader, Skipped

# Where a block may end without changing its words, in order of preference.
CUTS = (re.compile(r".*\S\r?\n(?=\S)", re.DOTALL), re.compile(r".*\S(?=\s)", re.DOTALL))


class TrainingWarning(UserWarning):
    pass


def read_corpus(
    paths: Iterable[Path],
    field: str | Sequence[str] | None = None,
    charset: str | None = None,
    skip: Collection[Path] = (),
) -> Iterator[str]:
    """With `field`, one dotted path or several, each file is a data set. Without it, a .jsonl is read for "text"."""
    reader = DataReader([field] if isinstance(field, str) else field or (), charset, _warn)
    for file in reader.files(paths, skip):
        try:
            if reader.fields or JSON_LINES.search(file.path.name):
                yield from strings_in(reader.columns(file, reader.fields or ["text"]))
            else:
                yield from _between_words(reader.blocks(file))
        except Skipped as reason:
            _warn(f"{file.path} was skipped: {reason}")
        except MissingField as error:
            raise MissingCorpusField(f"{file.path}: {error.cause}", remedy="name the right one with field=") from None
        except UnreadableText as error:
            kind = WrongCorpusEncoding if isinstance(error, WrongEncoding) else InvalidCorpus
            raise kind(f"{file.path}: {error.cause}", remedy=error.remedy) from None


def _warn(message: str) -> None:
    warnings.warn(message, TrainingWarning, stacklevel=3)


def _between_words(blocks: Iterable[str]) -> Iterator[str]:
    held = ""
    for block in blocks:
        held += block
        if len(held) > BLOCK_BYTES // 4:
            cut = next((found.end() for pattern in CUTS if (found := pattern.match(held))), len(held))
            yield held[:cut]
            held = held[cut:]
    yield held
