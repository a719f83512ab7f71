"""A bill as a table, JSON, CSV or an Excel workbook. Each is written row by row."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import orjson

from tokenserve.base.atomic_files import naming_in_errors, scratch_folder
from tokenserve.base.extras import from_extra
from tokenserve.billing.logs.bills import Biller
from tokenserve.billing.logs.totals import Row, Total
from tokenserve.billing.pricing.prices import money
from tokenserve.cli.output import column_widths, dollars, escaped, table_line
from tokenserve.errors import InvalidField

TOKENS = ("input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens", "reasoning_tokens")
CAVEATS = ("estimated", "incomplete", "unpriced", "refused")
COLUMNS = ("requests", *TOKENS, "cost", "estimated_share", *CAVEATS, "first_price_date", "last_price_date")
# Scripts read these by their place, so the table that no option asks for keeps them as they are.
BRIEF_COLUMNS = ("requests", "estimated", "unpriced", "input_tokens", "output_tokens", "cost")
ROWS_THAT_SET_WIDTHS = 10_000
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
SHEET_NAME = "Bill"
HEADER_BYTES = 4096
SHEET_ROWS = 1_048_576

BillRows = Iterable[Row]
ReportWriter = Callable[[Biller, BillRows, IO[bytes]], None]


def is_report(path: Path) -> bool:
    """Whether a file starts as one of these reports does, or is empty."""
    import zipfile

    with path.open("rb") as file:
        header = file.readline(HEADER_BYTES)
    if header.startswith(b"PK"):
        with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(path) as book:
            return f'<sheet name="{SHEET_NAME}"'.encode() in book.read("xl/workbook.xml")
    words = re.sub(rb"[\W_]+", b" ", header)
    has_columns = any(" ".join(each).replace("_", " ").encode() in words for each in (BRIEF_COLUMNS, COLUMNS[:-2]))
    return not header or has_columns or bool(re.match(rb'\{"by":\[.*?\],"rows":\[', header))


def write_brief_table(bill: Biller, rows: BillRows, output: IO[bytes]) -> None:
    billed = [row for row in rows if row.requests]
    _write_table(bill, billed, output, (*BRIEF_COLUMNS, *["refused"] * bool(bill.total.refused)))


def write_table(bill: Biller, rows: BillRows, output: IO[bytes]) -> None:
    _write_table(bill, rows, output, COLUMNS[:-2])


def _write_table(bill: Biller, rows: BillRows, output: IO[bytes], columns: tuple[str, ...]) -> None:
    by = bill.options.by

    def lines() -> Iterator[list[str]]:
        yield [*by, *(column.replace("_", " ") for column in columns)]
        for row in rows:
            labels = (escaped(str(part)) or "(none)" for part in row.group.values())
            yield [*labels, *(_shown(row, each) for each in columns)]
        yield ["total", *[""] * (len(by) - 1), *(_shown(bill.total, each) for each in columns)]

    remaining = lines()
    widths = column_widths(first := list(islice(remaining, ROWS_THAT_SET_WIDTHS)))
    output.writelines(table_line(line, widths, len(by)).encode() for line in chain(first, remaining))


def _shown(total: Total, column: str) -> str:
    value = getattr(total, column)
    if column == "cost":
        return dollars(money(value))
    if column == "estimated_share":
        return "" if value is None else f"{value:.1%}"
    return f"{value:,}"


def _fields(total: Total) -> dict[str, Any]:
    return {column: getattr(total, column) for column in COLUMNS} | {"cost": money(total.cost)}


def write_json(bill: Biller, rows: BillRows, output: IO[bytes]) -> None:
    output.write(b'{"by":%b,"rows":[' % orjson.dumps(bill.options.by))
    for index, row in enumerate(rows):
        output.write(b"," * bool(index) + orjson.dumps(row.group | _fields(row)))
    findings = [
        {"where": escaped(each.where), "message": escaped(each.message), "lines": each.lines, "fault": each.is_fault}
        for each in bill.findings
    ]
    formats = [
        {
            "name": each.name,
            "requests": each.requests,
            "own_cost": money(each.own_cost),
            "our_cost": money(each.our_cost),
        }
        for each in bill.formats
    ]
    rest: dict[str, Any] = {"total": _fields(bill.total), "currency": "USD", "as_model": bill.options.as_model}
    rest |= {"findings": findings, "formats": formats}
    output.write(b"]," + orjson.dumps(rest, option=orjson.OPT_APPEND_NEWLINE)[1:])


def write_csv(bill: Biller, rows: BillRows, output: IO[bytes]) -> None:
    """It has no row for the total, so that a column can be summed as it is."""
    text = io.TextIOWrapper(output, encoding="utf-8", newline="")
    try:
        writer = csv.writer(text)
        writer.writerow([*map(_as_text, bill.options.by), *COLUMNS])
        writer.writerows([*map(_as_text, row.group.values()), *_fields(row).values()] for row in rows)
    finally:
        text.detach()


def _as_text(cell: str | int) -> str | int:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


def workbook_writer() -> ReportWriter:
    """Checks for the extra before any log is read."""
    from_extra("xlsxwriter", extra="data", feature="an Excel report")
    return _write_workbook


def _write_workbook(bill: Biller, rows: BillRows, output: IO[bytes]) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    # If a write fails, XlsxWriter leaves its temporary files, and a zip file that fails again when it is collected.
    zipped = io.BytesIO()
    with scratch_folder() as scratch, naming_in_errors(f"the folder for temporary files, {scratch.parent}"):
        book = Workbook(zipped, {"constant_memory": True, "tmpdir": scratch})
        bold = book.add_format({"bold": True})
        _write_sheet(bill, rows, book, bold)
        _write_findings(bill, book, bold)
        try:
            book.close()
        except FileCreateError as error:
            raise OSError(*error.args[0].args) from None
    output.write(zipped.getvalue())


def _write_sheet(bill: Biller, rows: BillRows, book: Any, bold: Any) -> None:
    from xlsxwriter.utility import xl_range

    by, names = bill.options.by, [*bill.options.by, *COLUMNS]
    sheet = book.add_worksheet(SHEET_NAME)
    formats = [book.add_format({"num_format": _number_format(name)}) for name in names]
    sheet.set_column(0, len(names) - 1, 19)
    sheet.freeze_panes(1, len(by))

    def put(row: int, column: int, value: Any) -> None:
        if isinstance(value, str):
            sheet.write_string(row, column, value)
        elif value is not None:
            sheet.write(row, column, value, formats[column])

    for column, name in enumerate(names):
        sheet.write_string(0, column, name, bold)
    row = 0
    for row, total in enumerate(rows, 1):
        if row + 3 > SHEET_ROWS:
            raise InvalidField(f"a sheet holds {SHEET_ROWS:,} rows, and the report has more", remedy="write CSV")
        labels = [_typed(name, part) for name, part in total.group.items()]
        for column, value in enumerate([*labels, *(getattr(total, each) for each in COLUMNS)]):
            put(row, column, value)
    sheet.autofilter(0, 0, row, len(names) - 1)
    # The empty row keeps the total out of sorting and filtering.
    sheet.write_string(row + 2, 0, "total", bold)
    for column, name in enumerate(COLUMNS, len(by)):
        if type(value := getattr(bill.total, name)) in (int, Decimal):
            formula = f"=SUM({xl_range(1, column, row, column)})"
            sheet.write_formula(row + 2, column, formula, formats[column], float(value))
        else:
            put(row + 2, column, value)


def _write_findings(bill: Biller, book: Any, bold: Any) -> None:
    """The workbook travels without the command's messages, so it carries them."""
    if findings := bill.findings:
        sheet = book.add_worksheet("Notes")
        sheet.set_column(1, 1, 30)
        sheet.set_column(2, 2, 120)
        sheet.write_row(0, 0, ["lines", "first", "note"], bold)
        for row, finding in enumerate(findings, 1):
            sheet.write_number(row, 0, finding.lines)
            sheet.write_string(row, 1, escaped(finding.where))
            sheet.write_string(row, 2, escaped(finding.message))


def _typed(name: str, part: str | int) -> str | int | date:
    return date.fromisoformat(str(part)) if name == "day" and part else part


def _number_format(column: str) -> str:
    if column == "day" or column.endswith("_date"):
        return "yyyy-mm-dd"
    return {"cost": "#,##0.00####", "estimated_share": "0.0%", "line": "0"}.get(column, "#,##0")
