"""The command's reports, read back by other programs."""

import csv
import io
import json
from datetime import datetime
from decimal import Decimal

import openpyxl
import pytest

from tests.billing.bills import ROW, json_lines
from tests.servers import run

FORMULA = '=HYPERLINK("http://localhost","x")'
LOG = json_lines(
    ROW | {"date": "2026-11-02", "meta": {"team": "search"}},
    ROW | {"date": "2026-11-01", "meta": {"team": "search"}, "cached_tokens": 80_000, "reasoning_tokens": 7},
    ROW | {"date": "2026-11-02", "meta": {"team": "search"}},
    ROW | {"date": "2026-11-01", "meta": {"team": FORMULA}},
).encode()
BY = ("--by", "meta.team", "--by", "day")


def test_csv_has_a_column_for_each_key_and_no_formula():
    done = run("estimate", *BY, "--format", "csv", input=LOG)
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert [(row["meta.team"], row["day"], row["requests"], row["cached_tokens"], row["cost"]) for row in rows] == [
        (f"'{FORMULA}", "2026-11-01", "1", "0", "0.35"),
        ("search", "2026-11-01", "1", "80000", "0.25"),
        ("search", "2026-11-02", "2", "0", "0.7"),
    ]
    assert (done.returncode, "$1.3 " in done.stderr) == (0, True)


def test_a_workbook_has_numbers_dates_and_text_as_what_they_are(tmp_path):
    assert run("estimate", *BY, "--output", tmp_path / "bill.xlsx", input=LOG).returncode == 0
    header, *rows, _, total = openpyxl.load_workbook(tmp_path / "bill.xlsx", data_only=True)["Bill"].rows
    cost = [cell.value for cell in header].index("cost")
    assert [(cell.value, cell.data_type) for cell in rows[0][:3]] == [
        (FORMULA, "s"),
        (datetime(2026, 11, 1), "d"),
        (1, "n"),
    ]
    assert ([row[cost].value for row in rows], total[cost].value) == ([0.35, 0.25, 0.7], 1.3)


def test_json_by_line_adds_up_and_shows_what_was_refused():
    done = run("estimate", "--by", "line", "--format", "json", input=LOG + b"{oops\n")
    report = json.loads(done.stdout)
    assert [(row["line"], row["refused"]) for row in report["rows"]] == [(1, 0), (2, 0), (3, 0), (4, 0), (5, 1)]
    assert (
        sum(Decimal(row["cost"] or 0) for row in report["rows"]) == Decimal(report["total"]["cost"]) == Decimal("1.3")
    )
    assert (done.returncode, report["total"]["reasoning_tokens"], report["total"]["refused"]) == (1, 7, 1)


def test_a_table_escapes_what_a_terminal_would_act_on():
    done = run("estimate", "--by", "team", input=json_lines(ROW | {"team": "a\x1b[2J\nb"}).encode())
    assert done.stdout.splitlines()[1].startswith(r"a\x1b[2J\nb  ")


@pytest.mark.parametrize(
    "arguments", [("--by", "teem", "--output", "bill.csv"), ("--output", "log.jsonl"), ("./log.jsonl",)]
)
def test_a_run_that_fails_leaves_the_files_as_they_were(tmp_path, arguments):
    (tmp_path / "log.jsonl").write_bytes(LOG)
    assert run("estimate", "log.jsonl", *arguments, cwd=tmp_path).returncode == 1
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"log.jsonl": LOG}
