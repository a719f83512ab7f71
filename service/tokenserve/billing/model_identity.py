"""Whose rules count a model's requests, who sells it, and under which name."""

from typing import NamedTuple

from tokenserve.catalog import published
from tokenserve.catalog.model_names import Spelling, spelling_of, unpublished_maker
from tokenserve.catalog.vocabularies import Origin

OPEN = "open"


class Listing(NamedTuple):
    provider: str  # openai, anthropic, google, or open for a model that people can run themselves.
    spelling: Spelling
    asked_as: str  # The name that was given, which may be an alias. The operator may have a price for it.

    @property
    def name(self) -> str:
        """The maker's name for it."""
        return self.spelling.model

    @property
    def is_open(self) -> bool:
        return self.provider == OPEN

    @property
    def seller(self) -> str | None:
        return self.spelling.seller or (None if self.is_open else self.provider)

    def sold_by(self, seller: str, spelled: str | None = None) -> "Listing":
        """For a log that has the seller in a field of its own. A seller that the name gives wins."""
        if self.spelling.seller:
            return self
        sold_as = self.spelling.sold_as
        # A gateway such as OpenRouter lists a model under its maker, as in openai/gpt-4o.
        sold_as = self.asked_as if self.asked_as.endswith(f"/{sold_as}") else sold_as
        return self._replace(spelling=Spelling(f"{spelled or seller}/".lower(), seller, sold_as, self.name))


def listing_named(name: str, alias: str | None = None) -> Listing:
    """All that a name tells, with no vocabulary loaded."""
    spelling, match = spelling_of(name), published.find(name)
    if match is None:
        provider = unpublished_maker(name) or OPEN
    else:
        # An encoding's own name is no model.
        is_openais = match.entry.url and spelling.model not in published.entries() and "gpt-oss" not in spelling.model
        provider = "openai" if is_openais else OPEN
    return Listing(provider, spelling, (alias or name).lower())


def listing_for(name: str, origin: Origin) -> Listing:
    """For a model whose vocabulary is loaded. Of the hosted ones, only OpenAI's have a public vocabulary."""
    listing = listing_named(meant := origin.model_meant_by(name), alias=name)
    # A model that was given a template, or another vocabulary, is counted through that.
    is_run_elsewhere = origin.catalog_match(meant) is None or origin.files.chat_templates
    return listing._replace(provider=OPEN) if is_run_elsewhere else listing
