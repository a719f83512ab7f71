"""What holds for every log format."""

import json
import random
import re
from decimal import Decimal
from pathlib import Path

import pytest
import tokenserve
from tokenserve.base.records.reading import records_in
from tokenserve.billing.logs.formats.table import FORMATS

from tests.billing.bills import ROW, bill_of, json_lines
from tests.references import data_path

SAMPLES = sorted(path for path in Path(__file__).with_name("samples").iterdir() if path.is_file())
MANUAL = Path(__file__).parents[3] / "docs/log-formats.md"
ODD_VALUES = [None, True, -1, 0, 1.5, 10**30, "", "x", "[", [], [1], [[]], [{}], {}, {"a": {}}]


def test_every_reported_log_gives_its_right_total():
    rows = re.findall(r"(?m)^\| `(.+?)` \|.*?\| (\S+?),? .*\|.*\|$", data_path("billing", "README.md").read_text())
    right = {name: (Decimal(total), False) for name, total in rows if total != "Never"}
    folder = data_path("billing", "reported")
    bills = {path.name: bill_of(path, at="2026-11-02") for path in folder.iterdir()}
    lookalikes = bills.pop("lookalike-names.jsonl")
    assert {name: (bill.total.cost, bill.has_faults) for name, bill in bills.items()} == right
    # Groq's price for the distilled model is $0.75 and $0.99 a million.
    assert [row.cost for row in lookalikes.rows] == [Decimal("0.0849"), None]


def test_each_format_has_a_sample_and_a_row_in_the_manual():
    names = {format.name for format in FORMATS}
    assert set(re.findall(r"(?m)^\| `([a-z-]+)` \|", MANUAL.read_text())) == names
    assert {each.name for sample in SAMPLES for each in bill_of(sample).formats} | {"own"} == names


def places_in(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [place for key in keys for place in [(value, key), *places_in(value[key])]]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_a_line_with_odd_values_is_read_or_refused(sample, tmp_path, request):
    chance = random.Random(0)
    texts = [json.dumps(record) for _, record in records_in(sample, len) if isinstance(record, dict)]
    lines = []
    for text in chance.choices(texts, k=5000 if request.config.getoption("full") else 150):
        lines.append(record := json.loads(text))
        for holder, key in chance.choices(places_in(record), k=2):
            holder[key] = chance.choice(ODD_VALUES)
    (path := tmp_path / "log").write_text(json_lines(*lines, ROW))
    assert bill_of(path, by=["day", "model"], offline=True).total.requests


@pytest.mark.parametrize("format", FORMATS, ids=lambda format: format.name)
def test_a_format_that_is_named_can_be_given_any_line(format, tmp_path):
    (path := tmp_path / "log").write_text(json_lines({}, ROW, {"type": [], "usage": 1, "data": 1}) + "{oops")
    assert bill_of(path, log_format=format.name).total.refused


def test_an_unknown_format_is_an_error_that_lists_the_known(bill):
    with pytest.raises(tokenserve.TokenserveError, match=r"they are .*claude-code"):
        bill(ROW, log_format="claude")


def test_a_bill_with_faults_warns(tmp_path):
    (path := tmp_path / "log").write_text(json_lines(ROW) + "{oops")
    with pytest.warns(tokenserve.BillWarning, match="log:2: it is not JSON"):
        assert tokenserve.bill(path).has_faults
