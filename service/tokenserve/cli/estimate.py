"""tokenserve estimate."""

import io
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import datetime
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

from tokenserve.billing.apis.detection import Api
from tokenserve.billing.counting import model_of, tier_of
from tokenserve.billing.logs import Logged, read_line
from tokenserve.billing.prices import Usage, money
from tokenserve.cli.inputs import Inputs
from tokenserve.cli.options import AsJson, Config, Files, Offline, Sources
from tokenserve.cli.output import dollars, progress, warn, write_json, write_table
from tokenserve.errors import TokenserveError, UnreadableBody
from tokenserve.library.estimates import count_request
from tokenserve.library.model import LARGEST_TEXT
from tokenserve.library.on_demand import ModelsOnDemand
from tokenserve.operations.parsing import json_object
from tokenserve.plaintext import STANDARD_INPUT, files_under, lines_of, text_blocks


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
    """Exits with 1 if a line is bad or unpriced.

    \b
    Example: tokenserve estimate --output-tokens 500 batch.jsonl
    """
    models = ModelsOnDemand(config, offline)
    for source in vocabulary or ():
        models.add(source)
    # A file may hold requests that are larger than a server would take.
    settings, prices = models.settings.model_copy(update={"max_tokens": LARGEST_TEXT}), models.snapshot.prices
    inputs, totals, overall = Inputs(files), defaultdict[str, Total](Total), Total()

    def price(logged: Logged, where: str) -> None:
        target, line = models.countable(model_of(logged.request, model)), Total(requests=1)
        if (usage := logged.usage) is None:
            counted = count_request(target, logged.request, api or logged.api)
            usage, line.estimated = Usage(counted.tally.total, output=output_tokens), counted.accuracy != "exact"
            if left_out := counted.conversation.not_counted:
                line.incomplete = 1
                warn(f"{where}: not counted: {'; '.join(left_out)}")
        line.input_tokens, line.output_tokens, line.unpriced = usage.input, usage.output or 0, 1
        try:
            cost = prices.cost(
                target.listing, usage, tier or logged.tier or tier_of(logged.request), at and at.date()
            ).total
            if cost is None:
                raise TokenserveError(f"{target.name} has no price", remedy="give it one under [prices] in --config")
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
                        inputs.report(f"{path}:{number}", error)
                    show(f"{overall.requests:,} requests", 0, None)
            except TokenserveError as error:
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
            raise UnreadableBody(f"one request is over {most:,} characters", remedy="for many, use JSON Lines")
    yield first[0], whole.getvalue()
