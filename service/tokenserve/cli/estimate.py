"""tokenserve estimate."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import IO, Literal, get_args

import click

from tokenserve.base.atomic_files import naming_in_errors, overwriting
from tokenserve.base.plaintext import STANDARD_INPUT
from tokenserve.billing.counting.apis.detection import Api
from tokenserve.billing.lazy_resolver import LazyResolver
from tokenserve.billing.logs.bills import Biller
from tokenserve.billing.logs.files import logs_under
from tokenserve.billing.logs.options import BillOptions
from tokenserve.billing.logs.totals import ZERO, FormatTotal
from tokenserve.billing.pricing.prices import money
from tokenserve.cli import bill_reports, options
from tokenserve.cli.output import dollars, escaped, progress, warn
from tokenserve.cli.remedies import REMEDIES
from tokenserve.cli.streams import STANDARD_OUTPUT
from tokenserve.errors import InvalidField, InvalidLog

ReportFormat = Literal["table", "json", "csv", "xlsx"]
DAY = click.DateTime(["%Y-%m-%d"])


@click.command()
@options.files
@click.option(
    "--by",
    multiple=True,
    metavar="KEY",
    help="Group by model (the default), day, line, project or any field. Repeatable.",
)
@click.option(
    "--format", type=click.Choice(get_args(ReportFormat)), help="Left out: by --output's ending, or else a table."
)
@click.option("--output", "-o", type=options.PATH, help="Write the report to this file.")
@click.option("--since", type=DAY, help="The first day to bill, in UTC.")
@click.option("--until", type=DAY, help="The last day to bill.")
@click.option("--as-model", help="What the same requests would cost on this model.")
@click.option("--model", "-m", help="Overrides each request's.")
@click.option("--api", type=click.Choice(get_args(Api)), help="Left out: told from each request.")
@click.option("--log-format", metavar="NAME", help="Such as claude-code or otel. Left out: told from each line.")
@click.option("--request-field", help="Where a line has its request, such as a.b.")
@click.option("--usage-field", help="Where a line has its recorded usage, which wins.")
@click.option("--time-field", help="Where a line has its date.")
@click.option("--date-format", help="For unclear dates, such as %d/%m/%Y.")
@click.option("--output-tokens", type=click.IntRange(min=0), help="Output to assume where none is recorded.")
@click.option("--tier", help="Such as batch, flex or priority. Left out: each line's.")
@click.option("--at", type=DAY, help="The day whose prices apply. Left out: each line's.")
@options.sources
@options.as_json
@options.charset
@options.config
@options.offline
def estimate(
    files: tuple[Path, ...],
    by: tuple[str, ...],
    format: ReportFormat | None,
    output: Path | None,
    since: datetime | None,
    until: datetime | None,
    as_model: str | None,
    model: str | None,
    api: Api | None,
    log_format: str | None,
    request_field: str | None,
    usage_field: str | None,
    time_field: str | None,
    date_format: str | None,
    output_tokens: int | None,
    tier: str | None,
    at: datetime | None,
    vocabulary: tuple[str, ...],
    as_json: bool,
    charset: str | None,
    config: Path | None,
    offline: bool,
) -> None:
    """It reads JSON Lines, JSON, CSV and agents' folders, and exits with 1 if a line is bad or unpriced.

    \b
    Example: tokenserve estimate --by team --by day --output november.xlsx logs/
    """
    output = None if output == STANDARD_INPUT else output
    paths = [path for given in files or [STANDARD_INPUT] for path in _logs_under(given, output)]
    write_report = _writer_for("json" if as_json else format or _format_of(output), is_brief=not by, output=output)
    models = LazyResolver(config, offline)
    for source in vocabulary:
        models.add(source)
    how = BillOptions(
        by=tuple(dict.fromkeys(by or ["model"])),
        since=since and since.date(),
        until=until and until.date(),
        log_format=log_format,
        usage_field=usage_field,
        request_field=request_field,
        time_field=time_field,
        date_format=date_format,
        charset=charset,
        model=model,
        as_model=as_model,
        api=api,
        output_tokens=output_tokens,
        tier=tier,
        at=at and at.date(),
    )
    bill = Biller(paths, models, how)
    # A bill holds many small objects and makes no cycles, so frequent collections would only slow it.
    gc.set_threshold(100_000)
    try:
        with _opened(output) as stream, progress() as show:
            write_report(bill, bill.rows(lambda lines: show(f"{lines:,} lines", 0, None)), stream)
            if output and not bill.total.requests:
                raise InvalidLog(f"no request could be billed, so {output} was not written")
    finally:
        _warn_of_findings(bill)
    warn(_formats_found(bill))
    warn(_summary(bill))
    if any(finding.is_fault for finding in bill.findings):
        sys.exit(1)


def _logs_under(given: Path, report: Path | None) -> Iterator[Path]:
    """An earlier report in a folder of logs would be billed as one more log."""
    if report and given != STANDARD_INPUT:
        given.stat()  # A misspelt name must not cost the user the report that is there.
    for path in logs_under(given, lambda note: warn(escaped(note))):
        if report is None or not _is_same_file(path, report):
            yield path
        elif path == given or not bill_reports.is_report(path):
            raise InvalidField(f"the report would replace the log {path}", remedy="give --output another file")


def _is_same_file(log: Path, report: Path) -> bool:
    with suppress(OSError):
        return report.is_file() and os.path.samestat(
            os.fstat(0) if log == STANDARD_INPUT else log.stat(), report.stat()
        )
    return False


def _format_of(output: Path | None) -> str | None:
    ending = output.suffix.lower().removeprefix(".") if output else None
    return ending if ending in get_args(ReportFormat) else None


def _writer_for(format: str | None, is_brief: bool, output: Path | None) -> bill_reports.ReportWriter:
    if format == "xlsx":
        if output is None and sys.stdout.isatty():
            raise InvalidField("a workbook cannot be shown in a terminal", remedy="name its file with --output")
        return bill_reports.workbook_writer()
    if format is None and is_brief:
        return bill_reports.write_brief_table
    return {"json": bill_reports.write_json, "csv": bill_reports.write_csv}.get(str(format), bill_reports.write_table)


@contextmanager
def _opened(output: Path | None) -> Iterator[IO[bytes]]:
    if output is None:
        with naming_in_errors(STANDARD_OUTPUT):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
    else:
        with overwriting(output) as stream:
            yield stream


def _warn_of_findings(bill: Biller) -> None:
    for finding in bill.findings:
        count = f" ({finding.lines:,} lines)" if finding.lines > 1 else ""
        warn(escaped(f"{finding.where}: {finding.error.worded(REMEDIES)}{count}"))


def _formats_found(bill: Biller) -> str:
    def described(format: FormatTotal) -> str:
        requests = f"{format.requests:,} request{'s' * (format.requests != 1)}"
        if format.own_cost is None:
            return f"{format.name} ({requests})"
        own, ours = dollars(money(round(format.own_cost, 6))), dollars(money(round(format.our_cost or ZERO, 6)))
        return f"{format.name} ({requests}; where it records a cost, that is {own} and ours is {ours})"

    return f"log formats found: {', '.join(map(described, bill.formats)) or 'none'}"


def _summary(bill: Biller) -> str:
    total, as_model = bill.total, bill.options.as_model
    parts = [f"the total{f' on {as_model}' if as_model else ''} is {dollars(money(total.cost))}"]
    if total.estimated_share is not None:
        days = " to ".join(dict.fromkeys(map(str, (total.first_price_date, total.last_price_date))))
        parts[0] += f" at the prices of {days}, and {total.estimated_share:.1%} of it is estimated"
    counts = {
        "cached tokens": total.cached_tokens,
        "tokens written to the cache": total.cache_write_tokens,
        "reasoning tokens": total.reasoning_tokens,
        "incomplete requests": total.incomplete,
        "unpriced requests": total.unpriced,
        "refused lines": total.refused,
    }
    return "; ".join([*parts, *(f"{name}: {count:,}" for name, count in counts.items() if count)])
