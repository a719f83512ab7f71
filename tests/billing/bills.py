"""Makes bills in the tests' own process, and works out what genai-prices says that they should be."""

import json
import warnings
from datetime import UTC, date, datetime

import tokenserve
from genai_prices import Usage, calc_price

DAY = date(2026, 11, 15)
NOON = datetime(2026, 11, 15, 12, tzinfo=UTC)
# At $2.50 and $10 a million, this costs $0.35 on gpt-4o.
ROW = {"model": "gpt-4o", "prompt_tokens": 100_000, "completion_tokens": 10_000}


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def bill_of(paths, at=DAY, **options):
    with warnings.catch_warnings(action="ignore", category=tokenserve.BillWarning):
        return tokenserve.bill(paths, at=at, **options)


def groups(bill):
    """The rows by the values of their groups."""
    return {tuple(row.group.values()): row for row in bill.rows}


def notes(bill):
    """How many lines each finding has."""
    return {finding.message: finding.lines for finding in bill.findings}


def listed_cost(model, seller, at=NOON, **usage):
    return calc_price(Usage(**usage), model, provider_id=seller, genai_request_timestamp=at).total_price
