"""Does at the start whatever a first estimate would open files for, since file descriptors can run out later."""

from importlib import import_module

from tokenserve.billing.counting import approximations
from tokenserve.billing.counting.accuracy import read_tables
from tokenserve.billing.model_identity import identify
from tokenserve.billing.pricing.list_prices import entry_of
from tokenserve.billing.pricing.prices import PriceList
from tokenserve.catalog import published
from tokenserve.catalog.model_names import hosted_table

# There is one model here for each of ctok's vocabularies.
CLAUDES = ("claude-3-5-haiku", "claude-opus-4-7", "claude-opus-4-8")


def preload_for_estimates() -> None:
    import_module("tokenserve.billing.counting.apis.image_files")
    published.bundled()
    published.names()
    read_tables()
    for maker in hosted_table()["makers"]:
        # A name that matches nothing is tried against every pattern, and so has them all compiled.
        entry_of(maker, "no such model")
    PriceList({}).cost(identify("gpt-4o"), {"input_tokens": 1, "output_tokens": 1})
    for model in CLAUDES:
        if approximation := approximations.claude_by_ctok(model):
            approximation.counter(None)("text")
