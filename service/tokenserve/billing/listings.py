"""Who sells a model, and under which name."""

from typing import NamedTuple

from tokenserve.catalog import published
from tokenserve.catalog.vocabularies import Origin

OPEN = "open"


class Listing(NamedTuple):
    provider: str  # openai, anthropic, google, or open for a model that people run themselves.
    name: str

    @property
    def is_open(self) -> bool:
        return self.provider == OPEN


def listing_for(name: str, origin: Origin) -> Listing:
    """For a model whose vocabulary is loaded. Of the hosted ones, only OpenAI's have a public vocabulary."""
    match, name = origin.catalog_match(name), name.lower()
    has_openai_vocabulary = match is not None and match.entry.url is not None
    # An encoding's own name is no model, and a model that was given a template is counted through that.
    is_run_elsewhere = name in published.entries() or "gpt-oss" in name or origin.files.chat_templates
    return Listing("openai" if has_openai_vocabulary and not is_run_elsewhere else OPEN, name.removeprefix("openai/"))
