"""tokenserve count."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tokenserve.base.records.data_sets import ReadingOptions
from tokenserve.billing.models import AnyModel, ModelWithIds
from tokenserve.catalog.published import is_hosted_only
from tokenserve.cli import options
from tokenserve.cli.inputs import Inputs, load_source
from tokenserve.cli.output import dollars, printable, progress, warn, write, write_json
from tokenserve.datasets.counting import CountOptions, DataCounter, FileCount
from tokenserve.datasets.lengths import length_percentiles
from tokenserve.errors import NoPublicVocabulary

if TYPE_CHECKING:
    from tokenserve.billing.pricing.text_prices import InputPricer

Row = dict[str, Any]
STATS_LABELS = {
    "min": "least",
    "median": "median",
    "p95": "95th percentile",
    "p99": "99th percentile",
    "max": "greatest",
}


@click.command()
@options.files
@options.source
@options.fields
@options.plain
@options.quotes
@options.exclude
@options.no_ignore
@click.option("--stats", is_flag=True, help="Also show how long the rows, or the files, are.")
@click.option("--cost", is_flag=True, help="Also price the tokens, as input to --model.")
@click.option("--tier", help="Price them on this tier, such as batch.")
@options.jobs
@options.config
@options.add_special
@options.parse_special
@options.as_json
@options.charset
@options.offline
def count(
    files: tuple[Path, ...],
    vocabulary: str,
    field: tuple[str, ...],
    plain: bool,
    quotes: bool | None,
    exclude: tuple[str, ...],
    no_ignore: bool,
    stats: bool,
    cost: bool,
    tier: str | None,
    jobs: int | None,
    config: Path | None,
    add_special_tokens: bool,
    parse_special_tokens: bool,
    as_json: bool,
    charset: str | None,
    offline: bool,
) -> None:
    """A field of messages is counted as chats. Claude's and Gemini's counts are estimates.

    \b
    Example: tokenserve count --model text-embedding-3-small --cost --field text data/
    """
    cost = cost or bool(tier)
    model, pricer = _model_and_pricer(vocabulary, config, offline, cost or stats, tier, add_special_tokens)
    reading = ReadingOptions(
        fields=field,
        plain=plain,
        charset=charset,
        quotes=quotes,
        exclude=exclude,
        no_ignore=no_ignore,
        chats=True,
    )
    inputs = Inputs(files, reading)
    counted = _count_files(inputs, model, CountOptions(add_special_tokens, parse_special_tokens, jobs))
    inputs.check_some(any(file.texts_by_count for file in counted))
    details = partial(_details, pricer=pricer, cost=cost, stats=stats)
    rows = [{"file": printable(file.name), "count": file.tokens} | details([file]) for file in counted]
    accuracy = "estimate" if any(file.is_estimate for file in counted) else model.accuracy
    total, totals = sum(file.tokens for file in counted), {"accuracy": accuracy} | details(counted)
    if model.note:
        warn(f"an estimate: {model.note}")
    elif accuracy != "exact":
        warn(f"an estimate: the rules for {model.name} are not known to be exact for some of these chats")
    if cost and totals["cost"] is None:
        warn(f"{model.name} has no price; name a model, such as --model gpt-4o, or add one under [prices] in --config")
    if cost and pricer and (over := totals["over_limit"]):
        texts = f"{over:,} of the {sum(file.texts_by_count.total() for file in counted):,} {_unit_of(counted)}"
        warn(f"{texts} {'is' if over == 1 else 'are'} over {model.name}'s limit of {pricer.limit:,} tokens")
    if as_json:
        write_json({"model": vocabulary, "files": rows, "total": total} | totals)
    else:
        _write_rows(rows if len(rows) == 1 else [*rows, {"file": "total", "count": total} | totals], named=bool(files))
        if stats:
            _write_stats(details(counted)["stats"], _unit_of(counted))
    inputs.finish()


def _model_and_pricer(
    source: str, config: Path | None, offline: bool, is_priced: bool, tier: str | None, add_special_tokens: bool
) -> tuple[AnyModel, "InputPricer | None"]:
    if not is_priced and not is_hosted_only(source):
        try:
            own = load_source(source, config, offline)
            return ModelWithIds(own.loaded, own.name), None
        except NoPublicVocabulary:  # It is an alias of a hosted model.
            pass
    # Importing these takes longer than counting a small file does.
    from tokenserve.billing.lazy_resolver import LazyResolver
    from tokenserve.billing.pricing.text_prices import InputPricer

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


def _details(files: list[FileCount], pricer: "InputPricer | None", cost: bool, stats: bool) -> Row:
    columns = [file.rows for file in files if file.rows is not None]
    details: Row = {"rows": sum(rows.total() for rows in columns)} if columns else {}
    if not pricer:
        return details
    over = pricer.limit and sum(pricer.over_limit(file.texts_by_count, file.has_chats) for file in files)
    if cost:
        details["cost"] = pricer.total(file.texts_by_count for file in files)
        details["over_limit"] = over
    if stats:
        lengths: Counter[int] = Counter()
        for file in files:
            lengths.update(file.texts_by_count)
        limits = {"limit": pricer.limit, "over_limit": over}
        details["stats"] = {"texts": lengths.total()} | length_percentiles(lengths) | limits
    return details


def _write_stats(stats: Row, unit: str) -> None:
    lines = {unit: stats["texts"]} | {label: stats[key] for key, label in STATS_LABELS.items()}
    if stats["limit"]:
        lines[f"over the limit of {stats['limit']:,}"] = stats["over_limit"]
    label_width, width = max(map(len, lines)), len(f"{max(lines.values()):,}")
    write("".join(f"{label:<{label_width}}  {value:>{width},}\n" for label, value in lines.items()))


def _write_rows(rows: list[Row], named: bool) -> None:
    costs = [f" {dollars(row['cost'])}" if "cost" in row else "" for row in rows]
    count_width, cost_width = len(str(rows[-1]["count"])), max(map(len, costs))
    for row, cost in zip(rows, costs, strict=True):
        write(f"{row['count']:>{count_width}}{cost:<{cost_width}}" + (f" {row['file']}\n" if named else "\n"))
