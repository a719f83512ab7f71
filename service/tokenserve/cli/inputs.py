"""What a command is given: a model, and texts in files, folders or standard input."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import tokenserve
from tokenserve.base.plaintext import STANDARD_INPUT
from tokenserve.base.records.columns import strings_in
from tokenserve.base.records.data_sets import DataFile, DataReader, ReadingOptions, Skipped
from tokenserve.cli.output import escaped, warn
from tokenserve.cli.remedies import REMEDIES
from tokenserve.errors import TokenserveError, UnreadableText


class Inputs:
    """Reports what it cannot read and goes on, as wc does; `finish` then sets the exit status."""

    def __init__(self, paths: Sequence[Path], options: ReadingOptions) -> None:
        self._paths = paths or [STANDARD_INPUT]
        self.reader = DataReader(options, lambda message: warn(escaped(message)))
        self._failed = False

    def __iter__(self) -> Iterator[tuple[str, str]]:
        """Each text with its file's name: a whole file, or one cell of a data set."""
        for file in self.files():
            with self.reading(file):
                is_column, parts = self.reader.content(file)
                yield from ((str(file.path), text) for text in (strings_in(parts) if is_column else ["".join(parts)]))

    def files(self) -> Iterator[DataFile]:
        return self.reader.files(self._paths)

    @contextmanager
    def reading(self, file: DataFile) -> Iterator[None]:
        try:
            yield
        except Skipped as reason:
            warn(escaped(f"{file.path}: skipped, as {reason}"))
        except UnreadableText as error:
            self.report(str(file.path), error)

    def report(self, name: str, error: TokenserveError) -> None:
        warn(escaped(f"{name}: {error.worded(REMEDIES)}"))
        self._failed = True

    def check_some(self, has_texts: bool) -> None:
        """A total of 0 would look like an answer."""
        if not has_texts:
            if not self._failed:
                warn("there is no text to count")
            sys.exit(1)

    def finish(self) -> None:
        if self._failed:
            sys.exit(1)


def load_source(source: str, config: Path | None, offline: bool) -> "tokenserve.Model":
    from tokenserve.catalog.vocabularies import spec_fields

    # Beside a config, a source may be written as it is there, NAME=SOURCE. The name has no use here.
    return tokenserve.load(spec_fields(source)["source"] if config else source, config=config, offline=offline)
