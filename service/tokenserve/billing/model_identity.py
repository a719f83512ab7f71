"""Whose rules count a model's requests, who sells it, and under which name."""

from typing import NamedTuple

from tokenserve.catalog import published
from tokenserve.catalog.model_names import ParsedName, parse_name, unpublished_maker
from tokenserve.catalog.vocabularies import VocabularyInfo

OPEN = "open"


class ModelIdentity(NamedTuple):
    provider: str  # openai, anthropic, google, or open for a model that people can run themselves.
    parsed: ParsedName
    asked_as: str  # The name that was given, which may be an alias. The operator may have a price for it.

    @property
    def name(self) -> str:
        """The maker's name for it."""
        return self.parsed.model

    @property
    def is_open(self) -> bool:
        return self.provider == OPEN

    @property
    def seller(self) -> str | None:
        return self.parsed.seller or (None if self.is_open else self.provider)

    def sold_by(self, seller: str, spelled: str | None = None) -> "ModelIdentity":
        """For a log that has the seller in a field of its own. A seller that the name gives wins."""
        if self.parsed.seller:
            return self
        sold_as = self.parsed.sold_as
        # A gateway such as OpenRouter lists a model under its maker, as in openai/gpt-4o.
        sold_as = self.asked_as if self.asked_as.endswith(f"/{sold_as}") else sold_as
        return self._replace(parsed=ParsedName(f"{spelled or seller}/".lower(), seller, sold_as, self.name))


def identify(name: str, alias: str | None = None) -> ModelIdentity:
    """All that a name tells, with no vocabulary loaded."""
    parsed, match = parse_name(name), published.find(name)
    if match is None:
        provider = unpublished_maker(name) or OPEN
    else:
        # An encoding's own name is no model.
        is_openais = match.entry.url and parsed.model not in published.entries() and "gpt-oss" not in parsed.model
        provider = "openai" if is_openais else OPEN
    return ModelIdentity(provider, parsed, (alias or name).lower())


def listing_for(name: str, origin: VocabularyInfo) -> ModelIdentity:
    """For a model whose vocabulary is loaded. Of the hosted ones, only OpenAI's have a public vocabulary."""
    identity = identify(meant := origin.model_meant_by(name), alias=name)
    # A model that was given a template, or another vocabulary, is counted through that.
    is_run_elsewhere = origin.catalog_match(meant) is None or origin.files.chat_templates
    return identity._replace(provider=OPEN) if is_run_elsewhere else identity
