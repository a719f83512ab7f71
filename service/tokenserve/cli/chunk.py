"""tokenserve chunk."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click

from tokenserve.base.records.columns import strings_and_nulls_in
from tokenserve.base.records.data_sets import DataFile, ReadingOptions
from tokenserve.cli import options
from tokenserve.cli.inputs import Inputs, load_source
from tokenserve.cli.output import printable, write_json
from tokenserve.errors import InvalidField, TextTooLong

# JSON can spell half of a UTF-16 pair. UTF-8 cannot, and it is counted as U+FFFD.
SURROGATE = re.compile(r"[\ud800-\udfff]")


@click.command()
@click.option("--max-tokens", type=click.IntRange(min=1), required=True, help="The most tokens in a chunk.")
@options.files
@click.option(
    "--overlap", type=click.IntRange(min=0), default=0, help="The most tokens to repeat from the chunk before."
)
@options.source
@click.option("--field", help="The field or column of a data set that has the text.")
@options.plain
@options.quotes
@options.exclude
@options.no_ignore
@click.option(
    "--add-special-tokens/--no-add-special-tokens", default=True, help="Leave room for tokens such as [CLS] and [SEP]."
)
@options.parse_special
@options.charset
@options.config
@options.offline
def chunk(
    max_tokens: int,
    files: tuple[Path, ...],
    overlap: int,
    vocabulary: str,
    field: str | None,
    plain: bool,
    quotes: bool | None,
    exclude: tuple[str, ...],
    no_ignore: bool,
    add_special_tokens: bool,
    parse_special_tokens: bool,
    charset: str | None,
    config: Path | None,
    offline: bool,
) -> None:
    """Writes a line of JSON for each chunk, with its file, start, end, count and text.

    \b
    Example: tokenserve chunk -v bert-base-uncased --max-tokens 256 --overlap 32 docs/
    """
    model = load_source(vocabulary, config, offline)
    switches: dict[str, Any] = {"add_special_tokens": add_special_tokens, "parse_special_tokens": parse_special_tokens}
    split = partial(model.chunks, max_tokens=max_tokens, overlap=overlap, **switches)
    split(text="")  # Sizes that cannot work are refused before any file is read.
    fields = [field] if field else []
    reading = ReadingOptions(
        fields=fields, plain=plain, charset=charset, quotes=quotes, exclude=exclude, no_ignore=no_ignore
    )
    inputs = Inputs(files, reading)
    for file in inputs.files():
        with inputs.reading(file):
            for row, text in _texts(inputs, file):
                place = {"file": printable(str(file.path))} | ({} if row is None else {"row": row})
                try:
                    for each in split(text=text):
                        write_json(
                            place | {"start": each.start, "end": each.end, "count": each.count, "text": each.text}
                        )
                except (InvalidField, TextTooLong) as error:
                    inputs.report(str(file.path) if row is None else f"{file.path}: the row with index {row}", error)
    inputs.finish()


def _texts(inputs: Inputs, file: DataFile) -> Iterator[tuple[int | None, str]]:
    """A whole file, or each text of a data set with the index of its row. A null has an index too."""
    is_column, parts = inputs.reader.content(file)
    if is_column:
        for row, text in enumerate(strings_and_nulls_in(parts)):
            if text is not None:
                yield row, text if text.isascii() else SURROGATE.sub("\ufffd", text)
    else:
        yield None, "".join(parts)
