"""Does at the start whatever a first estimate would open files for, since file descriptors can run out later."""

from tokenserve.billing import stand_ins
from tokenserve.billing.accuracy import accuracy_of
from tokenserve.billing.listings import Listing
from tokenserve.billing.prices import PriceList, Usage, listed, listed_names
from tokenserve.catalog import published

PROVIDERS = ("openai", "anthropic", "google")
# There is one model here for each of ctok's vocabularies.
CLAUDES = ("claude-3-5-haiku", "claude-opus-4-7", "claude-opus-4-8")


def preload() -> None:
    published.bundled()
    published.names()
    accuracy_of("openai-chat", "o200k_base", "plain", "gpt-4o", complete=True)
    for provider in PROVIDERS:
        # A name that matches nothing is tried against every pattern, and so has them all compiled.
        listed(Listing(provider, "no such model"))
        PriceList({}).cost(Listing(provider, listed_names(provider)[0]), Usage(1, output=1))
    for model in CLAUDES:
        if stand_in := stand_ins.claude_by_ctok(model):
            stand_in.counter(None)("text")
