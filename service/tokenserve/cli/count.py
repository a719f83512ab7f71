"""tokenserve count."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from tokenserve.base.records.data_sets import ReadingOptions
from tokenserve.billing.models import AnyModel, ModelWithIds
from tokenserve.billing.pricing.prices import money, sum_of
from tokenserve.billing.pricing.text_prices import InputPricer
from tokenserve.catalog.published import is_hosted_only
from tokenserve.cli import options
from tokenserve.cli.inputs import Inputs, load_source
from tokenserve.cli.output import dollars, printable, progress, warn, write, write_json
from tokenserve.datasets.counting import CountOptions, DataCounter, FileCount
from tokenserve.errors import NoPublicVocabulary

Row = dict[str, Any]


def count(
    files: options.Files = None,
    vocabulary: options.Source = options.DEFAULT_SOURCE,
    field: options.Fields = None,
    plain: options.Plain = False,
    quotes: options.Quotes = None,
    exclude: options.Exclude = None,
    no_ignore: options.NoIgnore = False,
    cost: Annotated[bool, typer.Option("--cost", help="Also price the tokens, as input to --model.")] = False,
    tier: Annotated[str | None, typer.Option(help="Price them on this tier, such as batch.")] = None,
    jobs: Annotated[int | None, typer.Option("--jobs", "-j", min=1, help="Threads. Left out: all cores.")] = None,
    config: options.Config = None,
    add_special_tokens: options.AddSpecial = False,
    parse_special_tokens: options.ParseSpecial = False,
    as_json: options.AsJson = False,
    charset: options.Charset = None,
    offline: options.Offline = False,
) -> None:
    """Claude's and Gemini's counts are estimates.

    \b
    Example: tokenserve count --model text-embedding-3-small --cost --field text data/
    """
    model, pricer = _model_and_pricer(vocabulary, config, offline, cost or bool(tier), tier, add_special_tokens)
    reading = ReadingOptions(
        fields=field or (), plain=plain, charset=charset, quotes=quotes, exclude=exclude or (), no_ignore=no_ignore
    )
    inputs = Inputs(files, reading)
    counted = _count_files(inputs, model, CountOptions(add_special_tokens, parse_special_tokens, jobs))
    inputs.check_some(any(file.texts_by_count for file in counted))
    rows = [{"file": printable(file.name), "count": file.tokens} | _details([file], pricer) for file in counted]
    total, totals = sum(file.tokens for file in counted), {"accuracy": model.accuracy} | _details(counted, pricer)
    if model.note:
        warn(f"an estimate: {model.note}")
    if pricer and totals["cost"] is None:
        warn(f"{model.name} has no price; name a model, such as --model gpt-4o, or add one under [prices] in --config")
    if pricer and (over := totals["over_limit"]):
        texts = f"{over:,} of the {sum(file.texts_by_count.total() for file in counted):,} {_unit_of(counted)}"
        warn(f"{texts} {'is' if over == 1 else 'are'} over {model.name}'s limit of {pricer.limit:,} tokens")
    if as_json:
        write_json({"model": vocabulary, "files": rows, "total": total} | totals)
    else:
        _write_rows(rows if len(rows) == 1 else [*rows, {"file": "total", "count": total} | totals], named=bool(files))
    inputs.finish()


def _model_and_pricer(
    source: str, config: Path | None, offline: bool, is_priced: bool, tier: str | None, add_special_tokens: bool
) -> tuple[AnyModel, InputPricer | None]:
    if not is_priced and not is_hosted_only(source):
        try:
            own = load_source(source, config, offline)
            return ModelWithIds(own.loaded, own.name), None
        except NoPublicVocabulary:  # It is an alias of a hosted model.
            pass
    # Reading the settings takes longer than counting a small file does.
    from tokenserve.billing.lazy_resolver import LazyResolver

    models = LazyResolver(config, offline)
    model = models.any_model(models.add(source))
    return model, InputPricer(model, models.resolver.prices, tier, add_special_tokens) if is_priced else None


def _count_files(inputs: Inputs, model: AnyModel, how: CountOptions) -> list[FileCount]:
    counted = []
    with progress() as show, DataCounter(model, how, warn) as counter:
        read = _Progress(show)
        for file in inputs.files():
            with inputs.reading(file):
                own = FileCount(str(file.path))
                is_column, parts = inputs.reader.content(file)
                if is_column:
                    counter.add_column(own, read.through(parts, "rows"))
                else:
                    counter.add_text(own, read.through(parts, "characters"))
                counted.append(own)
    return counted


class _Progress:
    def __init__(self, show: Callable[[str, int, int | None], None]) -> None:
        self._show, self._done = show, 0

    def through(self, parts: Iterable[Any], unit: str) -> Iterator[Any]:
        for part in parts:
            yield part
            self._done += len(part)
            self._show(f"{self._done:,} {unit}", 0, None)


def _unit_of(files: list[FileCount]) -> str:
    return " and ".join(sorted({"files" if file.rows is None else "rows" for file in files}))


def _details(files: list[FileCount], pricer: InputPricer | None) -> Row:
    columns = [file.rows for file in files if file.rows is not None]
    details: Row = {"rows": sum(rows.total() for rows in columns)} if columns else {}
    if pricer:
        details["cost"] = money(sum_of(pricer.cost(file.texts_by_count) for file in files))
        details["over_limit"] = pricer.limit and sum(pricer.over_limit(file.texts_by_count) for file in files)
    return details


def _write_rows(rows: list[Row], named: bool) -> None:
    costs = [f" {dollars(row['cost'])}" if "cost" in row else "" for row in rows]
    count_width, cost_width = len(str(rows[-1]["count"])), max(map(len, costs))
    for row, cost in zip(rows, costs, strict=True):
        write(f"{row['count']:>{count_width}}{cost:<{cost_width}}" + (f" {row['file']}\n" if named else "\n"))
