"""tokenserve encode."""

from array import array
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import click
import orjson

from tokenserve.base.atomic_files import naming_in_errors, replacing_together
from tokenserve.base.json.id_arrays import write_array
from tokenserve.base.records.chats import ChatCells
from tokenserve.base.records.columns import strings_in
from tokenserve.base.records.data_sets import DataFile, ReadingOptions
from tokenserve.cli import options
from tokenserve.cli.inputs import Inputs, load_source
from tokenserve.cli.output import escaped, printable, progress, warn, write, write_json
from tokenserve.datasets.documents import Documents
from tokenserve.datasets.encoding import DataEncoder, EncodeOptions, Totals, end_ids_for, id_bytes_for
from tokenserve.datasets.writers import WRITERS, Writer
from tokenserve.errors import InvalidField, listed
from tokenserve.model.model import Model
from tokenserve.version import VERSION

RECORD_START = b'{\n  "tokenserve": '


@click.command()
@options.files
@options.source
@click.option("--output", "-o", type=options.PATH, metavar="FILE", help="Write a .bin, .npy or .parquet file.")
@options.fields
@click.option("--append-eos", is_flag=True, help="End each text with the model's EOS.")
@click.option("--pieces", is_flag=True, help="Write the tokens' spellings.")
@options.add_special
@options.parse_special
@options.as_json
@options.plain
@options.quotes
@options.charset
@options.exclude
@options.no_ignore
@options.jobs
@options.config
@options.offline
def encode(
    files: tuple[Path, ...],
    vocabulary: str,
    output: Path | None,
    field: tuple[str, ...],
    append_eos: bool,
    pieces: bool,
    add_special_tokens: bool,
    parse_special_tokens: bool,
    as_json: bool,
    plain: bool,
    quotes: bool | None,
    charset: str | None,
    exclude: tuple[str, ...],
    no_ignore: bool,
    jobs: int | None,
    config: Path | None,
    offline: bool,
) -> None:
    """Prints one line for each file, which is read as it is, or with --field for each cell.

    With --output, it reads data sets as `count` does, and writes a file for training.

    \b
    Example: printf 'hello world' | tokenserve encode -v gpt2
    Example: tokenserve encode -v gpt2 --field text --append-eos --output train.bin data/
    """
    if output and output.suffix not in WRITERS:
        raise InvalidField(f"the name of --output must end in one of {', '.join(WRITERS)}")
    if output and pieces:
        raise InvalidField("--pieces and --output cannot be used together")
    reading = ReadingOptions(
        fields=field,
        plain=plain or not (field or output),
        chats=True,
        charset=charset,
        quotes=quotes,
        exclude=exclude,
        no_ignore=no_ignore,
    )
    model, inputs = load_source(vocabulary, config, offline), Inputs(files, reading)
    how = EncodeOptions(append_eos, add_special_tokens, parse_special_tokens)
    if output is None:
        _print_ids(model, how, inputs, pieces, as_json)
        return
    record = _write_files(model, how, inputs, output, jobs)
    if as_json:
        write_json(record)
    else:
        tokens, documents = _counted(record["tokens"], "token"), _counted(record["documents"], "document")
        write(f"Wrote {output}: {tokens} in {documents}, as {record['dtype']}.\n")


def _ids_of(model: Model, how: EncodeOptions, inputs: Inputs) -> Iterator[tuple[str, "array[int]"]]:
    """Those of each file, cell or chat, with its file's name."""
    text_end, chat_end = end_ids_for(model, how)

    def ended(ids: "array[int]", end_id: int | None) -> "array[int]":
        return ids if end_id is None else ids + array("I", [end_id])

    encode_text = partial(
        model.encode, add_special_tokens=how.add_special_tokens, parse_special_tokens=how.parse_special_tokens
    )
    for file in inputs.files():
        with inputs.reading(file):
            name, (is_column, parts) = str(file.path), inputs.reader.content(file)
            for cells in parts if is_column else [["".join(parts)]]:
                if isinstance(cells, ChatCells):
                    yield from ((name, ended(ids, chat_end)) for ids in model.encode_chat_batch(cells) if ids)
                else:
                    yield from ((name, ended(encode_text(text), text_end)) for text in strings_in([cells]))


def _print_ids(model: Model, how: EncodeOptions, inputs: Inputs, pieces: bool, as_json: bool) -> None:
    for name, ids in _ids_of(model, how, inputs):
        if as_json:
            fields = {"file": printable(name), "ids": orjson.Fragment(write_array(ids)), "count": len(ids)}
            write_json(fields | ({"pieces": model.pieces(ids)} if pieces else {}))
        else:
            write(" ".join(model.pieces(ids)) if pieces else write_array(ids)[1:-1].replace(b",", b" "))
            write("\n")
    inputs.finish()


def _write_files(model: Model, how: EncodeOptions, inputs: Inputs, output: Path, jobs: int | None) -> dict[str, Any]:
    """Returns the record that it leaves beside the output."""
    kind = WRITERS[output.suffix]
    targets = _files_written_as(output)
    files = _files_to_read(inputs, targets)
    with naming_in_errors(output), replacing_together(targets) as drafts, ExitStack() as stack:
        writer = kind(drafts, id_bytes_for(model), stack)
        totals, read = _encode_into(writer, model, how, inputs, files, jobs)
        if not totals.documents:
            raise InvalidField("there is no text to encode")
        writer.finish()
        reading = inputs.reader.options
        record = {
            "tokenserve": VERSION,
            "model": printable(model.name),
            "vocabulary": printable(model.vocabulary),
            "fingerprint": model.fingerprint,
            "vocab_size": model.vocab_size,
            "eos_id": model.eos_id,
            "dtype": writer.dtype,
            **asdict(totals),
            "options": asdict(how)
            | {"fields": list(map(printable, reading.fields)), "plain": reading.plain}
            | {"charset": reading.charset, "quotes": reading.quotes},
            "files": read,
        }
        drafts[-1].write_bytes(orjson.dumps(record, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
    if totals.skipped_nulls:
        warn(f"skipped {_counted(totals.skipped_nulls, 'null cell')}")
    if totals.chats and not kind.keeps_masks:
        warn(escaped(f"{output} has no assistant's masks; a .parquet file would have them"))
    return record


def _files_written_as(output: Path) -> list[Path]:
    """The record is the last."""
    others = map(output.with_suffix, WRITERS[output.suffix].other_suffixes)
    return [output, *others, output.with_name(f"{output.name}.json")]


def _is_record(path: Path) -> bool:
    if path.suffix != ".json" or Path(path.stem).suffix not in WRITERS:
        return False
    with path.open("rb") as file:
        return file.read(len(RECORD_START)) == RECORD_START


def _files_to_read(inputs: Inputs, targets: list[Path]) -> list[DataFile]:
    """Earlier runs' files are left out of a folder. Any other input would be lost if it were written over."""
    files, written = list(inputs.files()), {target.resolve() for target in targets}
    outputs = [file.path.with_suffix("") for file in files if file.is_in_a_folder and _is_record(file.path)]
    earlier = {path for output in outputs for path in _files_written_as(output)}
    if others := [output.name for output in outputs if output.resolve() not in written]:
        warn(escaped(f"left out what an earlier run wrote: {listed(others)}"))
    kept = [file for file in files if not (file.is_in_a_folder and file.path in earlier)]
    for file in kept:
        if file.path.resolve() in written:
            raise InvalidField(escaped(f"{file.path} is an input, and --output would write over it"))
    return kept


def _encode_into(
    writer: Writer, model: Model, how: EncodeOptions, inputs: Inputs, files: list[DataFile], jobs: int | None
) -> tuple[Totals, list[str]]:
    """Also returns the names of the files that were not skipped. It stops at the first that cannot be read."""
    read: list[str] = []
    with progress() as show:

        def take(documents: Documents) -> None:
            writer.write(documents)
            so_far = f"{encoder.totals.tokens:,} tokens in {encoder.totals.documents:,} documents"
            show(so_far, len(read), len(files) if len(files) > 1 else None)

        with DataEncoder(model, how, inputs.reader, take, with_masks=writer.keeps_masks, threads=jobs) as encoder:
            for file in files:
                with inputs.reading(file):
                    encoder.add(file)
                    read.append(printable(str(file.path)))
                inputs.finish()
    return encoder.totals, read


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
