"""Walks the files and folders that a command is given, and reads each as one long text or as a column of texts."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from tokenserve.base.frozen import frozen
from tokenserve.base.plaintext import text_blocks
from tokenserve.base.records import arrow_columns, arrow_files, columns, file_names
from tokenserve.base.records.detection import RowSample, sampled
from tokenserve.base.records.folders import Walk, with_saved_shards
from tokenserve.base.records.quoting import UnclearQuotes
from tokenserve.errors import BinaryFile, InvalidField, MissingField, UnreadableText, WrongEncoding, excerpt, listed

MOST_NOTED_HEADERS = 100


class Skipped(Exception):
    """A file in a folder is no part of the data. It is raised before any of the file is given."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadingOptions:
    fields: Sequence[str] = ()
    plain: bool = False  # Read a data set as it is, with its keys and quotes.
    charset: str | None = None
    quotes: bool | None = None
    exclude: Sequence[str] = ()
    no_ignore: bool = False
    usual_field: str | None = None  # With it, JSON Lines are data even among code, and this field needs no note.
    in_python: bool = False
    chats: bool = False  # Whether a column may hold chats, whose batches are then ChatCells.

    def __post_init__(self) -> None:
        if self.fields and self.plain:
            raise InvalidField(f"{self.spelled('field')} and {self.spelled('plain')} cannot be used together")

    def spelled(self, option: str) -> str:
        """An option as the user would write it."""
        if not self.in_python:
            return "--" + option.replace("_", "-")
        return {"field": "field=", "no_quotes": "quotes=False"}.get(option, f"{option}=True")


@frozen
class DataFile:
    path: Path
    is_in_a_folder: bool
    is_among_code: bool


class Content(NamedTuple):
    is_column: bool
    parts: Iterator[Any]  # A column's batches, which are lists, Arrow arrays or ChatCells, or one text's blocks.


@dataclass
class DataReader:
    options: ReadingOptions
    warn: Callable[[str], None]
    _noted_headers: set[tuple[str, ...]] = field(default_factory=set)

    def files(self, paths: Iterable[Path], skip: Collection[Path] = ()) -> Iterator[DataFile]:
        options, skipped = self.options, {path.resolve() for path in skip}
        for given in paths:
            walk = Walk(given, self.warn, options.exclude, not options.no_ignore, options.spelled("no_ignore"))
            found = walk.files(_goes_with_data) if options.fields else walk.files()
            if found == [given]:
                yield DataFile(given, False, False)
                continue
            found = [path for path in found if not (skipped and path.resolve() in skipped)]
            is_code = not options.fields and any(file_names.SOURCE_CODE.search(path.name) for path in found)
            data = [path.name for path in found if _is_named_as_rows(path.name)]
            if options.fields or not (is_code or options.plain):
                found = with_saved_shards([path for path in found if not _is_bookkeeping(path.relative_to(given))])
            elif not options.plain and (whole := [name for name in data if not self._may_have_usual_field(name)]):
                advice = f"to read their texts, name them or add {options.spelled('field')}"
                self.warn(f"{given}: it holds code, so files like {excerpt(whole[0])} are not taken as data; {advice}")
            yield from (DataFile(path, True, is_code) for path in found)

    def content(self, file: DataFile) -> Content:
        name, options = file.path.name, self.options
        if options.fields:
            return Content(True, self._named_columns(file))
        is_plain = options.plain or file.is_among_code
        if not is_plain and arrow_files.format_of(file.path):
            return Content(True, arrow_columns.cells_in(file.path, (), partial(self._field_of, file), options.chats))
        blocks = self._blocks(file)
        is_prose_or_code = file_names.SOURCE_CODE.search(name) or _is_document(name)
        if options.plain or is_prose_or_code or (file.is_among_code and not self._may_have_usual_field(name)):
            return Content(False, blocks)
        return self._detected(file, blocks)

    def _detected(self, file: DataFile, blocks: Iterator[str]) -> Content:
        as_it_is = f"{self.options.spelled('plain')} reads the file as it is"
        with _advising(as_it_is):
            sample, blocks = sampled(file.path.name, blocks)
        if sample is None:
            return Content(False, blocks)
        if not sample.names and not sample.rows:
            return Content(True, iter(()))
        return Content(True, self._columns(file, blocks, [self._field_of(file, sample)], as_it_is))

    def _field_of(self, file: DataFile, sample: RowSample) -> str:
        other, plain = map(self.options.spelled, ("field", "plain"))
        usual = self.options.usual_field if self._may_have_usual_field(file.path.name) else None
        if usual and usual in sample.names and not sample.has_much_more_than(usual):
            return usual
        if (chosen := sample.text_field()) is None and self.options.chats:
            chosen = sample.chat_field()
        if chosen is None:
            has = f"it has the fields {listed(sample.names)}" if sample.names else "its rows are not texts or objects"
            remedy = f"name the text with {other}, or read the file as it is with {plain}"
            raise UnreadableText(f"it looks like a data set, and {has}", remedy=remedy)
        if (header := tuple(sample.names)) not in self._noted_headers and len(self._noted_headers) < MOST_NOTED_HEADERS:
            self._noted_headers.add(header)
            what = f"the field {excerpt(chosen)} of {listed(header)}" if header else "the strings"
            self.warn(f"{file.path}: read only {what}, as in any file like it; {other} or {plain} changes that")
        return chosen

    def _named_columns(self, file: DataFile) -> Iterator[Any]:
        name, fields = file.path.name, columns.each_once(self.options.fields)
        if file_names.OTHER_DATA_FILE.search(name):
            raise _unsupported()
        if file.is_in_a_folder and _is_document(name):
            raise Skipped("it is a document, and not data")
        if arrow_files.format_of(file.path):
            return arrow_columns.cells_in(file.path, fields, partial(self._field_of, file), self.options.chats)
        batches = self._columns(file, self._blocks(file), fields, None)
        try:
            return chain([next(batches, [])], batches)
        except MissingField as error:
            if file.is_in_a_folder and error.is_at_start and not file_names.DATA_FILE.search(name):
                raise Skipped(error.cause) from None
            raise

    def _columns(self, file: DataFile, blocks: Iterator[str], fields: list[str], advice: str | None) -> Iterator[Any]:
        try:
            with _advising(advice):
                yield from columns.cells_in(file.path.name, blocks, fields, self.options.quotes, self.options.chats)
        except UnclearQuotes as error:
            text, enclose = map(self.options.spelled, ("no_quotes", "quotes"))
            raise UnclearQuotes(error.cause, remedy=f"say which with {text} or {enclose}") from None

    def _blocks(self, file: DataFile) -> Iterator[str]:
        """A file that is meant to be text is an error if it seems not to be, as in UTF-16 with no byte-order mark."""
        is_meant = not file.is_in_a_folder or bool(file_names.TEXT_FILE.search(file.path.name))
        blocks = text_blocks(file.path, self.options.charset, allow_binary=is_meant and bool(self.options.charset))
        try:
            return chain([next(blocks, "")], blocks)
        except BinaryFile:
            if is_meant:
                raise
            raise Skipped("it is not text") from None

    def _may_have_usual_field(self, name: str) -> bool:
        return bool(self.options.usual_field and file_names.JSON_LINES.search(name))


@contextmanager
def _advising(remedy: str | None) -> Iterator[None]:
    try:
        yield
    except (WrongEncoding, UnclearQuotes, MissingField):
        raise
    except UnreadableText as error:
        raise UnreadableText(error.cause, remedy=error.remedy or remedy) from None


def _is_named_as_rows(name: str) -> bool:
    return bool(file_names.DATA_FILE.search(name)) and not file_names.JSON.search(name)


def _is_document(name: str) -> bool:
    return bool(file_names.DOCUMENT.fullmatch(name)) and not file_names.DATA_FILE.search(name)


def _goes_with_data(name: str) -> bool:
    return _is_document(name) or bool(file_names.SOURCE_CODE.search(name) or file_names.BOOKKEEPING.fullmatch(name))


def _is_bookkeeping(within_folder: Path) -> bool:
    return any(map(file_names.BOOKKEEPING.fullmatch, within_folder.parts))


def _unsupported() -> UnreadableText:
    return UnreadableText("it is data in a format that cannot be read", remedy="save it as Parquet, JSON Lines or CSV")
