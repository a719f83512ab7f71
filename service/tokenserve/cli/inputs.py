"""The texts that a command is given: files, folders, or standard input."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import typer

from tokenserve.cli.output import escaped, warn
from tokenserve.cli.remedies import REMEDIES
from tokenserve.errors import TokenserveError, UnreadableText
from tokenserve.plaintext import STANDARD_INPUT
from tokenserve.records.columns import strings_in
from tokenserve.records.data_sets import DataFile, DataReader, Skipped


class Inputs:
    """Reports what it cannot read and goes on, as wc does; `finish` then sets the exit status."""

    def __init__(self, paths: Sequence[Path] | None, charset: str | None = None, fields: Sequence[str] | None = None):
        self._paths = paths or [STANDARD_INPUT]
        self.reader = DataReader(fields or (), charset, lambda message: warn(escaped(message)))
        self._failed = False

    def __iter__(self) -> Iterator[tuple[str, str]]:
        """Each text with its file's name: a whole file, or with fields, one of its cells."""
        for file in self.files():
            with self.reading(file):
                if self.reader.fields:
                    yield from ((str(file.path), text) for text in strings_in(self.reader.columns(file)))
                else:
                    yield str(file.path), "".join(self.blocks(file))

    def files(self) -> Iterator[DataFile]:
        return self.reader.files(self._paths)

    def blocks(self, file: DataFile) -> Iterator[str]:
        return self._watching_for_nuls(file, self.reader.blocks(file, allow_binary=True))

    @contextmanager
    def reading(self, file: DataFile) -> Iterator[None]:
        try:
            yield
        except Skipped as reason:
            warn(f"{file.path}: skipped, as {reason}")
        except UnreadableText as error:
            self.report(str(file.path), error)

    def report(self, name: str, error: TokenserveError) -> None:
        warn(f"{name}: {error.worded(REMEDIES)}")
        self._failed = True

    def check_some(self, has_texts: bool) -> None:
        """A total of 0 would look like an answer."""
        if not has_texts:
            if not self._failed:
                warn("there is no text to count")
            raise typer.Exit(1)

    def finish(self) -> None:
        if self._failed:
            raise typer.Exit(1)

    def _watching_for_nuls(self, file: DataFile, blocks: Iterable[str]) -> Iterator[str]:
        has_nuls = False
        for block in blocks:
            has_nuls = has_nuls or "\0" in block
            yield block
        if has_nuls and self.reader.charset is None:
            warn(f"{file.path}: it was read with NUL characters in it; if it is UTF-16, add --charset utf-16")
