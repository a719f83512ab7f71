"""tokenserve compare."""

from itertools import chain, islice
from pathlib import Path

import click

from tokenserve.base.records.data_sets import ReadingOptions
from tokenserve.billing import comparison
from tokenserve.billing.lazy_resolver import LazyResolver
from tokenserve.billing.resolver import resolver_for
from tokenserve.cli import options
from tokenserve.cli.inputs import Inputs
from tokenserve.cli.output import dollars, write_json, write_table


@click.command()
@options.files
@options.sources
@options.fields
@options.plain
@options.quotes
@options.exclude
@options.no_ignore
@click.option(
    "--budget", type=click.IntRange(min=1), default=100_000, help="Show how many words fit in this many tokens."
)
@options.as_json
@options.charset
@options.config
@options.offline
def compare(
    files: tuple[Path, ...],
    vocabulary: tuple[str, ...],
    field: tuple[str, ...],
    plain: bool,
    quotes: bool | None,
    exclude: tuple[str, ...],
    no_ignore: bool,
    budget: int,
    as_json: bool,
    charset: str | None,
    config: Path | None,
    offline: bool,
) -> None:
    """Shows tokens a word, cost, and the premium over the leanest.

    \b
    Example: tokenserve compare -v gpt-4o -v claude-sonnet-4-5 -v t5-small README.md
    """
    reading = ReadingOptions(
        fields=field, plain=plain, charset=charset, quotes=quotes, exclude=exclude, no_ignore=no_ignore
    )
    known, inputs = LazyResolver(config, offline), Inputs(files, reading)
    # All are loaded before any is looked up, since one of them may give the best estimate for a hosted model.
    names = [known.add(source) for source in vocabulary]
    models = list(map(known.any_model, names)) or known.resolver.models or resolver_for(known.config).models
    pricer = comparison.TextPricer(known.resolver.prices)
    texts = (text for _, text in inputs)
    inputs.check_some(bool(first := list(islice(texts, 1))))
    compared = comparison.compare(models, chain(first, texts), budget, pricer)
    if as_json:
        write_json(compared)
    else:
        rows = [["model", "tokens", "unknown", "tokens a word", f"words in {budget:,}", "premium", "cost"]]
        formats = {
            "count": ",",
            "unknown_tokens": ",",
            "tokens_per_word": ".2f",
            "words_in_budget": ",",
            "premium": "+.1%",
        }
        for result in compared["results"]:
            cells = ["-" if result[key] is None else format(result[key], form) for key, form in formats.items()]
            rows.append(
                [result["model"] + " (estimate)" * (result["accuracy"] != "exact"), *cells, dollars(result["cost"])]
            )
        write_table(rows)
    inputs.finish()
