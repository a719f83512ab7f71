"""tokenserve count."""

from typing import Annotated, Any

import typer

from tokenserve.catalog.published import is_hosted_only
from tokenserve.cli.inputs import Inputs
from tokenserve.cli.loading import load_source
from tokenserve.cli.options import (
    DEFAULT_SOURCE,
    AddSpecial,
    AsJson,
    Charset,
    Config,
    Files,
    Offline,
    ParseSpecial,
    Source,
)
from tokenserve.cli.output import dollars, printable, warn, write, write_json

Row = dict[str, Any]


def count(
    files: Files = None,
    vocabulary: Source = DEFAULT_SOURCE,
    cost: Annotated[bool, typer.Option("--cost", help="Also price the tokens, as input to --model.")] = False,
    config: Config = None,
    add_special_tokens: AddSpecial = False,
    parse_special_tokens: ParseSpecial = False,
    as_json: AsJson = False,
    charset: Charset = None,
    offline: Offline = False,
) -> None:
    """Claude's and Gemini's counts are estimates.

    \b
    Example: tokenserve count --model gpt-4o --cost docs/
    """
    inputs, add, parse = Inputs(files, charset), add_special_tokens, parse_special_tokens
    rows: list[Row]
    totals: Row = {"accuracy": "exact"}
    if cost or config or is_hosted_only(vocabulary):
        from tokenserve.billing.prices import money, sum_of
        from tokenserve.library.comparison import TextPricer
        from tokenserve.library.on_demand import ModelsOnDemand

        models = ModelsOnDemand(config, offline)
        model, pricer = models.countable(name := models.add(vocabulary)), TextPricer(models.snapshot.prices, add, parse)
        priced = [(file, pricer.price(model, text)) for file, text in inputs]
        rows = [_row(file, text.count) | ({"cost": money(text.cost)} if cost else {}) for file, text in priced]
        totals = {"accuracy": model.accuracy} | ({"cost": money(sum_of(t.cost for _, t in priced))} if cost else {})
        if model.note:
            warn(f"an estimate: {model.note}")
        if cost and totals["cost"] is None:
            warn(f"{name} has no price; name a model, such as --model gpt-4o, or add one under [prices] in --config")
    else:
        tokenizer = load_source(vocabulary, config, offline)
        rows = [
            _row(file, tokenizer.count(text, add_special_tokens=add, parse_special_tokens=parse))
            for file, text in inputs
        ]
    total = sum(row["count"] for row in rows)
    if as_json:
        write_json({"model": vocabulary, "files": rows, "total": total} | totals)
    else:
        _write_rows(rows if len(rows) == 1 else [*rows, _row("total", total) | totals], named=bool(files))
    inputs.finish()


def _row(file: str, tokens: int) -> Row:
    return {"file": printable(file), "count": tokens}


def _write_rows(rows: list[Row], named: bool) -> None:
    costs = [f" {dollars(row['cost'])}" if "cost" in row else "" for row in rows]
    count_width, cost_width = len(str(rows[-1]["count"])), max(map(len, costs))
    for row, cost in zip(rows, costs, strict=True):
        write(f"{row['count']:>{count_width}}{cost:<{cost_width}}" + (f" {row['file']}\n" if named else "\n"))
