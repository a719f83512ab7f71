"""Streams a corpus as texts of bounded size: files, folders, standard input, and columns of data sets."""

import warnings
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from tokenserve.base.plaintext import BLOCK_BYTES, between_words
from tokenserve.base.records.columns import strings_in
from tokenserve.base.records.data_sets import DataReader, ReadingOptions, Skipped
from tokenserve.errors import BinaryFile, InvalidCorpus, MissingCorpusField, MissingField, UnreadableText, WrongEncoding


class TrainingWarning(UserWarning):
    pass


def read_corpus(paths: Iterable[Path], options: ReadingOptions, skip: Collection[Path] = ()) -> Iterator[str]:
    # A corpus often lies beside the script that made it, and no one means to learn its keys.
    reader = DataReader(replace(options, usual_field="text"), _warn)
    try:
        files = list(reader.files(paths, skip))
    except UnreadableText as error:
        raise InvalidCorpus(error.cause, remedy=error.remedy) from None
    for file in files:
        try:
            is_column, parts = reader.content(file)
            yield from strings_in(parts) if is_column else between_words(parts, BLOCK_BYTES // 4)
        except Skipped as reason:
            _warn(f"{file.path} was skipped: {reason}")
        except MissingField as error:
            raise MissingCorpusField(f"{file.path}: {error.cause}", remedy="name the right one with field=") from None
        except (WrongEncoding, BinaryFile) as error:
            raise error.prefixed(f"{file.path}: ") from None
        except UnreadableText as error:
            raise InvalidCorpus(f"{file.path}: {error.cause}", remedy=error.remedy) from None


def _warn(message: str) -> None:
    warnings.warn(message, TrainingWarning, stacklevel=3)
