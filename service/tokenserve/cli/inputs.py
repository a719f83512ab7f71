"""The texts that a command is given: files, folders, or standard input."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import typer

from tokenserve.cli.output import warn
from tokenserve.cli.remedies import REMEDIES
from tokenserve.errors import BinaryFile, TokenserveError, UnreadableText
from tokenserve.plaintext import STANDARD_INPUT, files_under, text_blocks


class Inputs:
    """Reports what it cannot read and goes on, as wc does; `finish` then sets the exit status."""

    def __init__(self, paths: Sequence[Path] | None, charset: str | None = None) -> None:
        self._paths = paths or [STANDARD_INPUT]
        self._charset = charset
        self._failed = False

    def __iter__(self) -> Iterator[tuple[str, str]]:
        for given in self._paths:
            for path in files_under(given):
                try:
                    text = "".join(text_blocks(path, self._charset, allow_binary=path == given))
                except BinaryFile:
                    warn(f"{path}: skipped, as it is not text")
                except UnreadableText as error:
                    self.report(str(path), error)
                else:
                    if "\0" in text and self._charset is None:
                        warn(f"{path}: it was read with NUL characters in it; if it is UTF-16, add --charset utf-16")
                    yield str(path), text

    def report(self, name: str, error: TokenserveError) -> None:
        warn(f"{name}: {error.worded(REMEDIES)}")
        self._failed = True

    def finish(self) -> None:
        if self._failed:
            raise typer.Exit(1)
