"""tokenserve estimate and compare."""

import io
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

from tokenserve.billing.apis.detection import Api
from tokenserve.billing.logs import Logged, read_line
from tokenserve.billing.prices import Usage, money
from tokenserve.catalog.registry import Registry, VocabularySpec
from tokenserve.cli.inputs import Inputs, progress, write
from tokenserve.cli.tokens import AsJson, Charset, Config, Files, Offline, write_json
from tokenserve.core import comparison
from tokenserve.core.documents import json_object
from tokenserve.core.estimates import Estimator, model_of, tier_of
from tokenserve.core.settings import Settings, read_settings
from tokenserve.errors import TokenserveError, UnreadableBody
from tokenserve.plaintext import STANDARD_INPUT, files_under, lines_of, text_blocks

Sources = Annotated[
    list[str] | None, typer.Option("--vocabulary", "-v", help="[NAME=]SOURCE, or a hosted model's name. Repeatable.")
]

LARGEST_LIMIT = (1 << 31) - 1


def local_estimator(
    sources: Sequence[str], config: Path | None, offline: bool
) -> tuple[Estimator, list[str], Settings]:
    """Also gives each source's name. A catalog model that is met later is loaded then."""
    limits = dict.fromkeys(("max_text_bytes", "max_tokens"), LARGEST_LIMIT)
    settings = read_settings(limits | ({"offline": True} if offline else {}), config)
    registry = Registry(on_demand=True, offline=settings.offline)
    configured = {name.lower() for spec in settings.vocabulary for name in (registry.include(spec), *spec.aliases)}
    names = [
        source if source.lower() in configured else registry.include(VocabularySpec.model_validate(source))
        for source in sources
    ]
    return Estimator(registry, settings), names or [vocabulary.name for vocabulary in registry.vocabularies], settings


def write_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *rest in rows:
        write("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip() + "\n")


def dollars(amount: str | None) -> str:
    return "unpriced" if amount is None else f"${amount}"


def compare(
    files: Files = None,
    vocabulary: Sources = None,
    budget: Annotated[int, typer.Option(min=1, help="Show how many words fit in this many tokens.")] = 100_000,
    as_json: AsJson = False,
    charset: Charset = None,
    config: Config = None,
    offline: Offline = False,
) -> None:
    """Compare vocabularies on the same text: tokens a word, cost, and the premium over the leanest."""
    estimator, names, settings = local_estimator(vocabulary or [], config, offline)
    if not names:
        registry = Registry.load([], None, settings.offline)
        estimator, names = Estimator(registry, settings), [loaded.name for loaded in registry.vocabularies]
    inputs = Inputs(files, charset)
    compared = comparison.compare(estimator, names, (text for _, text in inputs), budget)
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


@dataclass
class Total:
    requests: int = 0
    estimated: int = 0  # Requests whose count is neither recorded nor exact.
    incomplete: int = 0
    unpriced: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: Decimal = Decimal(0)

    def add(self, other: "Total") -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"cost": money(self.cost) if self.unpriced < self.requests else None}


def estimate(
    files: Files = None,
    model: Annotated[str | None, typer.Option("--model", "-m", help="Overrides each request's.")] = None,
    api: Annotated[Api | None, typer.Option(help="Left out: told from each request.")] = None,
    request_field: Annotated[
        str | None, typer.Option(help="In a log, the field that holds the request, such as a.b.")
    ] = None,
    usage_field: Annotated[
        str | None, typer.Option(help="In a log, the field with recorded usage, which wins.")
    ] = None,
    output_tokens: Annotated[int | None, typer.Option(min=0, help="Output to assume where none is recorded.")] = None,
    tier: Annotated[str | None, typer.Option(help="Such as batch, flex or priority.")] = None,
    at: Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="The day whose prices apply.")] = None,
    vocabulary: Sources = None,
    as_json: AsJson = False,
    config: Config = None,
    offline: Offline = False,
) -> None:
    """Count and price a request file, a batch file or a JSON Lines log. Exits with 1 if a line is bad or unpriced."""
    estimator, _, settings = local_estimator(vocabulary or [], config, offline)
    inputs, totals, overall = Inputs(files), defaultdict[str, Total](Total), Total()

    def price(logged: Logged, where: str) -> None:
        target, line = estimator.target(model_of(logged.request, model)), Total(requests=1)
        if (usage := logged.usage) is None:
            counted = estimator.count(target, logged.request, api or logged.api)
            usage, line.estimated = Usage(counted.tally.total, output=output_tokens), counted.accuracy != "exact"
            if left_out := counted.conversation.not_counted:
                line.incomplete = 1
                print(f"tokenserve: {where}: not counted: {'; '.join(left_out)}", file=sys.stderr)
        line.input_tokens, line.output_tokens, line.unpriced = usage.input, usage.output or 0, 1
        try:
            cost = estimator.cost(target, usage, tier or logged.tier or tier_of(logged.request), at and at.date()).total
            if cost is None:
                raise TokenserveError(f"{target.name} has no price; give it one under [prices] in --config")
            line.cost, line.unpriced = cost, 0
        finally:
            totals[target.name].add(line)
            overall.add(line)

    with progress() as show:
        for path in (path for given in files or [STANDARD_INPUT] for path in files_under(given)):
            try:
                for number, text in _documents(path, settings.max_body_bytes):
                    try:
                        price(
                            read_line(json_object(text.encode(), settings), request_field, usage_field),
                            f"{path}:{number}",
                        )
                    except TokenserveError as error:
                        inputs.report(f"{path}:{number}", TokenserveError(str(error).partition("; send JSON")[0]))
                    show(f"{overall.requests:,} requests", 0, None)
            except (OSError, EOFError, zlib.error, TokenserveError) as error:
                inputs.report(str(path), error)
    _report(totals, overall, as_json)
    inputs.finish()


def _report(totals: dict[str, Total], overall: Total, as_json: bool) -> None:
    if as_json:
        write_json(
            {
                "models": [{"model": name} | total.as_json() for name, total in totals.items()],
                "total": overall.as_json(),
            }
        )
        return
    rows = [["model", "requests", "estimated", "unpriced", "input tokens", "output tokens", "cost"]]
    for name, total in [*sorted(totals.items()), ("total", overall)]:
        numbers = (total.requests, total.estimated, total.unpriced, total.input_tokens, total.output_tokens)
        rows.append([name, *(f"{number:,}" for number in numbers), dollars(total.as_json()["cost"])])
    write_table(rows)


def _documents(path: Path, most: int) -> Iterator[tuple[int, str]]:
    """JSON Lines, line by line; or, if the first line is left open, one document."""
    lines = ((number, line) for number, line in lines_of(text_blocks(path), most) if line.strip())
    first = next(lines, None)
    if first is None or not first[1].rstrip().endswith(("{", "[", ",")):
        yield from chain([first] if first else [], lines)
        return
    whole = io.StringIO()
    for _, line in chain([first], lines):
        if whole.write(line + "\n") and whole.tell() > most:
            raise UnreadableBody(f"one request is over {most:,} characters; for many, use JSON Lines")
    yield first[0], whole.getvalue()
