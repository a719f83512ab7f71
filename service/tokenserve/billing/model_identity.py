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


def identify(name: str, info: VocabularyInfo | None = None, alias: str | None = None) -> ModelIdentity:
    """The one place that decides whether a model is open or hosted. `info` is of its vocabulary, if that is loaded."""
    meant = info.model_meant_by(name) if info else name
    parsed, match = parse_name(meant), published.find(meant)
    if info and (info.catalog_match(meant) is None or info.files.chat_templates):
        provider = OPEN  # A model that was given a template, or another vocabulary, is counted through that.
    elif match is None:
        provider = unpublished_maker(meant) or OPEN
    else:
        # Of the hosted models, only OpenAI's have a public vocabulary. An encoding's own name is no model.
        is_openais = match.entry.url and parsed.model not in published.entries() and "gpt-oss" not in parsed.model
        provider = "openai" if is_openais else OPEN
    return ModelIdentity(provider, parsed, (alias or name).lower())
