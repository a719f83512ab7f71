"""tokenserve count, encode and decode. They need no server."""

import re
from pathlib import Path
from typing import Annotated, Any

import orjson
import typer

import tokenserve
from tokenserve.cli.inputs import Inputs, write
from tokenserve.engine.kernels.json import write_array
from tokenserve.errors import InvalidField, excerpt

Files = Annotated[list[Path] | None, typer.Argument(help="Files or folders. Left out, or `-`: standard input.")]
Source = Annotated[
    str,
    typer.Option(
        "--vocabulary", "--model", "-v", "-m", help="A model or catalog name, a file, a folder, or hf:ORG/REPO."
    ),
]
Offline = Annotated[bool, typer.Option("--offline", envvar="TOKENSERVE_OFFLINE", help="Never download.")]
AddSpecial = Annotated[bool, typer.Option("--add-special-tokens", help="Add the model's own tokens, such as [CLS].")]
ParseSpecial = Annotated[bool, typer.Option("--parse-special-tokens", help="Let special-token text become its token.")]
Charset = Annotated[str | None, typer.Option(help="For files that are not UTF-8 or UTF-16, such as cp1252.")]
AsJson = Annotated[bool, typer.Option("--json", help="Write JSON.")]

DEFAULT_SOURCE = "o200k_base"


def write_json(value: Any) -> None:
    write(orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE))


def printable(name: str) -> str:
    """A file's name need not be UTF-8, but JSON must be."""
    return name.encode(errors="replace").decode()


def count(
    files: Files = None,
    vocabulary: Source = DEFAULT_SOURCE,
    add_special_tokens: AddSpecial = False,
    parse_special_tokens: ParseSpecial = False,
    as_json: AsJson = False,
    charset: Charset = None,
    offline: Offline = False,
) -> None:
    """Count tokens, as wc counts words."""
    tokenizer, inputs = tokenserve.load(vocabulary, offline=offline), Inputs(files, charset)
    options = {"add_special_tokens": add_special_tokens, "parse_special_tokens": parse_special_tokens}
    counts = [(name, tokenizer.count(text, budget=None, **options)) for name, text in inputs]
    total = sum(counted for _, counted in counts)
    if as_json:
        listed = [{"file": printable(name), "count": counted} for name, counted in counts]
        write_json({"model": vocabulary, "files": listed, "total": total, "accuracy": "exact"})
    else:
        for name, counted in counts if len(counts) == 1 else [*counts, ("total", total)]:
            write(f"{counted:>{len(str(total))}}" + (f" {name}\n" if files else "\n"))
    inputs.finish()


def encode(
    files: Files = None,
    vocabulary: Source = DEFAULT_SOURCE,
    pieces: Annotated[bool, typer.Option("--pieces", help="Write the tokens' spellings.")] = False,
    add_special_tokens: AddSpecial = False,
    parse_special_tokens: ParseSpecial = False,
    as_json: AsJson = False,
    charset: Charset = None,
    offline: Offline = False,
) -> None:
    """Turn text into ids: one line for each file."""
    tokenizer, inputs = tokenserve.load(vocabulary, offline=offline), Inputs(files, charset)
    for name, text in inputs:
        ids = tokenizer.encode(text, add_special_tokens=add_special_tokens, parse_special_tokens=parse_special_tokens)
        if as_json:
            fields = {"file": printable(name), "ids": orjson.Fragment(write_array(ids)), "count": len(ids)}
            write_json(fields | ({"pieces": tokenizer.pieces(ids)} if pieces else {}))
        else:
            write(" ".join(tokenizer.pieces(ids)) if pieces else write_array(ids)[1:-1].replace(b",", b" "))
            write("\n")
    inputs.finish()


def decode(
    files: Files = None,
    vocabulary: Source = DEFAULT_SOURCE,
    skip_special_tokens: Annotated[bool, typer.Option("--skip-special-tokens", help="Leave them out.")] = False,
    as_json: AsJson = False,
    offline: Offline = False,
) -> None:
    """Turn ids into text, adding nothing. Takes numbers, a JSON array, or what `encode --json` writes."""
    tokenizer, inputs = tokenserve.load(vocabulary, offline=offline), Inputs(files)
    for name, listed in inputs:
        try:
            for ids in _sequences(listed):
                text = tokenizer.decode(ids, skip_special_tokens=skip_special_tokens)
                write_json({"file": printable(name), "text": text}) if as_json else write(text)
        except InvalidField as error:
            inputs.report(name, error)
    inputs.finish()


def _sequences(listed: str) -> list[list[int]]:
    if listed.lstrip().startswith("{"):
        lists = re.findall(r'"ids"\s*:\s*\[([^\]]*)\]', listed)
        if not lists:
            raise InvalidField("the JSON has no list named ids")
        return [ids for found in lists for ids in _sequences(found)]
    words = re.findall(r"[^\s,\[\]]+", listed)
    if bad := next((word for word in words if not re.fullmatch("-?[0-9]{1,20}", word)), None):
        raise InvalidField(f"{excerpt(bad)} is not an id")
    return [list(map(int, words))]
