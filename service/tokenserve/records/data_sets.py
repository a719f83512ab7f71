"""Walks the files and folders that a command is given, and reads each as one long text or as a column of texts."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from tokenserve.errors import BinaryFile, MissingField, UnreadableText, listed
from tokenserve.plaintext import files_under, text_blocks
from tokenserve.records import columns, parquet

MOST_REMEMBERED_HEADERS = 100


class Skipped(Exception):
    """A file in a folder is no part of the data. It is raised before any of the file is given."""


@dataclass(frozen=True, slots=True)
class DataFile:
    path: Path
    is_in_a_folder: bool


@dataclass
class DataReader:
    fields: Sequence[str]
    charset: str | None
    warn: Callable[[str], None]
    _headers_seen: set[tuple[str, ...]] = field(default_factory=set)

    def files(self, paths: Iterable[Path], skip: Collection[Path] = ()) -> Iterator[DataFile]:
        skipped = {path.resolve() for path in skip}
        for given in paths:
            for path in files_under(given):
                is_left_out = (skipped and path.resolve() in skipped) or (
                    self.fields and any(map(columns.BOOKKEEPING.fullmatch, path.relative_to(given).parts))
                )
                if path == given or not is_left_out:
                    yield DataFile(path, path != given)

    def blocks(self, file: DataFile, allow_binary: bool = False) -> Iterator[str]:
        """The file's own text, with a warning if it is a data set."""
        if parquet.is_parquet(file.path):
            cause = f"it is Parquet, with the columns {listed(parquet.column_names(file.path))}"
            raise UnreadableText(cause, remedy="name one with --field")
        if columns.ARROW_FILE.search(file.path.name):
            raise _unsupported()
        blocks = text_blocks(file.path, self.charset, allow_binary and not file.is_in_a_folder)
        try:
            start = next(blocks, "")
        except BinaryFile:
            if file.is_in_a_folder:
                raise Skipped("it is not text") from None
            raise
        names = tuple(columns.field_names(file.path, start))
        if names and names not in self._headers_seen and len(self._headers_seen) < MOST_REMEMBERED_HEADERS:
            self._headers_seen.add(names)
            advice = f"to read one of its fields, name it with --field: {listed(names)}"
            self.warn(f"{file.path}: it is read whole, with its keys and quotes, as is any file like it; {advice}")
        return chain([start], blocks)

    def columns(self, file: DataFile, fields: Sequence[str] = ()) -> Iterator[Any]:
        """Batches of texts, as `columns.text_columns` gives them."""
        name = file.path.name
        if columns.ARROW_FILE.search(name) or columns.OTHER_DATA_FILE.search(name):
            raise _unsupported()
        if file.is_in_a_folder and columns.DOCUMENT.fullmatch(name) and not columns.DATA_FILE.search(name):
            raise Skipped("it is a document, and not data")
        batches = columns.text_columns(file.path, fields or self.fields, self.charset)
        try:
            first: list[Any] = [next(batches, [])]
        except (MissingField, BinaryFile) as error:
            is_data = columns.DATA_FILE.search(name) or parquet.is_parquet(file.path)
            is_at_start = isinstance(error, BinaryFile) or error.is_at_start
            if file.is_in_a_folder and is_at_start and not is_data:
                raise Skipped(error.cause) from None
            raise
        return chain(first, batches)


def _unsupported() -> UnreadableText:
    return UnreadableText("it is data in a format that cannot be read", remedy="save it as Parquet, JSON Lines or CSV")
