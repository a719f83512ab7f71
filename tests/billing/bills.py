"""Makes bills in the tests' own process, and works out what genai-prices says that they should be."""

import json
from datetime import UTC, date, datetime

from genai_prices import Usage, calc_price
from tokenserve.billing.lazy_resolver import shared_resolver
from tokenserve.billing.logs.bills import Bill, BillOptions
from tokenserve.billing.logs.line_pricing import PricingOptions
from tokenserve.billing.logs.lines import NamedFields

DAY = date(2026, 11, 15)
NOON = datetime(2026, 11, 15, 12, tzinfo=UTC)
# At $2.50 and $10 a million, this costs $0.35 on gpt-4o.
ROW = {"model": "gpt-4o", "prompt_tokens": 100_000, "completion_tokens": 10_000}


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def bill_of(path, at=DAY, config=None, fields=None, pricing=None, **options):
    """The bill, with its rows in `groups` and its findings' causes in `notes`."""
    options = BillOptions(PricingOptions(**pricing or {}), NamedFields(**fields or {}), at=at, **options)
    bill = Bill(shared_resolver(config, offline=False), options)
    bill.groups = dict(bill.rows([path], lambda lines: None))
    bill.notes = {finding.error.cause: finding.lines for finding in bill.findings.by_cause.values()}
    return bill


def listed_cost(model, seller, at=NOON, **usage):
    return calc_price(Usage(**usage), model, provider_id=seller, genai_request_timestamp=at).total_price
