"""tokenserve count, encode and decode. They need no server."""

import re
import sys
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

import orjson
import typer

import tokenserve
from tokenserve.catalog.published import is_hosted_only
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
Config = Annotated[
    Path | None, typer.Option(envvar="TOKENSERVE_CONFIG", help="A config file, for its vocabularies and prices.")
]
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
    cost: Annotated[bool, typer.Option("--cost", help="Also price the tokens, as input.")] = False,
    config: Config = None,
    add_special_tokens: AddSpecial = False,
    parse_special_tokens: ParseSpecial = False,
    as_json: AsJson = False,
    charset: Charset = None,
    offline: Offline = False,
) -> None:
    """Count tokens, as wc counts words. Claude's and Gemini's counts are estimates."""
    priced = None
    if cost or config or is_hosted_only(vocabulary):
        from tokenserve.billing.prices import Usage, money
        from tokenserve.cli.billing import local_estimator

        estimator, (name,), _ = local_estimator([vocabulary], config, offline)
        priced = estimator.target(name)
        tokenizer = priced.model.vocabulary.tokenizer if priced.model else None
    else:
        tokenizer = tokenserve.load(vocabulary, offline=offline)

    def tokens_in(text: str) -> int:
        if tokenizer is None:
            return estimator.target(name).counter.count(text)
        return tokenizer.count(text, add_special_tokens=add_special_tokens, parse_special_tokens=parse_special_tokens)

    inputs = Inputs(files, charset)
    rows: list[dict[str, Any]] = [{"file": printable(file), "count": tokens_in(text)} for file, text in inputs]
    total: dict[str, Any] = {"file": "total", "count": sum(row["count"] for row in rows)}
    if cost and priced:
        # Each file is priced as a request of its own, since a long one can have a higher rate.
        costs = [estimator.cost(priced, Usage(row["count"])).total for row in rows]
        whole = None if None in costs else sum(filter(None, costs), Decimal(0))
        for row, amount in zip([*rows, total], [*costs, whole], strict=True):
            row["cost"] = money(amount)
    if priced and priced.counter.note:
        print(f"tokenserve: an estimate: {priced.counter.note}", file=sys.stderr)
    if as_json:
        summary = {
            "model": vocabulary,
            "files": rows,
            "total": total["count"],
            "accuracy": "exact" if tokenizer else "estimate",
        }
        write_json(summary | ({"cost": total["cost"]} if cost else {}))
    else:
        for row in rows if len(rows) == 1 else [*rows, total]:
            price = "" if not cost else " unpriced" if row["cost"] is None else f" ${row['cost']}"
            write(f"{row['count']:>{len(str(total['count']))}}{price}" + (f" {row['file']}\n" if files else "\n"))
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
