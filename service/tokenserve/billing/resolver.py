"""What each name means: a model whose vocabulary is loaded, or a hosted one without public ids."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from tokenserve.billing.model_identity import ModelIdentity, identify
from tokenserve.billing.models import AnyModel, ModelWithIds, estimated_model
from tokenserve.billing.pricing.list_prices import listed_names
from tokenserve.billing.pricing.prices import PriceList
from tokenserve.catalog import published
from tokenserve.catalog.model_names import LONGEST_NAME, unpublished_maker
from tokenserve.catalog.sources import known_names, nearest_names
from tokenserve.catalog.vocabularies import VocabularySpec, alias_matches
from tokenserve.errors import InvalidSettings, ModelUnavailable, NoPublicVocabulary, TokenserveError, UnknownModel
from tokenserve.model.config import ModelsConfig
from tokenserve.model.loading import load_vocabulary
from tokenserve.model.registry import Loader, Registry, check_unused

# SmolLM2 is small and has a chat template, so the routes that render chats work on a first try.
DEFAULT_VOCABULARIES = ("o200k_base", "cl100k_base", "gpt2", "bert-base-uncased", "t5-small", "smollm2")
FALLBACK_DEFAULT_MODEL = "o200k_base"
REMEMBERED_NAMES = 1024


@dataclass(frozen=True)
class Resolver:
    """It never changes, so a request that holds one sees one set of models and prices from start to end."""

    prices: PriceList
    registry: Registry = field(default_factory=Registry)
    default_model: str = FALLBACK_DEFAULT_MODEL
    hosted_aliases: Mapping[str, str] = field(default_factory=dict)  # As in smart=claude-opus-5, by alias.

    @cached_property
    def models(self) -> tuple[ModelWithIds, ...]:
        """One for each vocabulary, under the vocabulary's own name."""
        return tuple(ModelWithIds(loaded, loaded.info.name) for loaded in self.registry.vocabularies)

    @cached_property
    def with_ids(self) -> Callable[[str | None], ModelWithIds]:
        """Gives the model of a name, or the default for None."""
        return lru_cache(REMEMBERED_NAMES)(self._with_ids)

    @cached_property
    def any_model(self) -> Callable[[str | None], AnyModel]:
        """As `with_ids`, but it also gives the models that can only be counted."""
        return lru_cache(REMEMBERED_NAMES)(self._any_model)

    def identity(self, name: str) -> ModelIdentity:
        """What is needed to price a name, whether or not its vocabulary is known or loaded."""
        if meant := self.hosted_meaning(name):
            return identify(meant, alias=name)
        loaded = self.registry.find(name)
        return identify(name, loaded.info if loaded else None)

    def hosted_meaning(self, name: str) -> str | None:
        """The name of the model without public ids that a name or an alias means, if it means one."""
        if meant := self.hosted_aliases.get(name.lower()):
            return meant
        if self.registry.has_own_name(name) or self.registry.find(name):
            return None
        if published.is_hosted_only(name):
            return name
        if len(name) > LONGEST_NAME or published.find(name):
            return None
        return next((meant for alias, meant in self.hosted_aliases.items() if alias_matches(alias, name)), None)

    def including(self, spec: VocabularySpec, offline: bool, load: Loader = load_vocabulary) -> tuple["Resolver", str]:
        """A resolver with one more vocabulary or hosted alias, and the name that it was asked for by."""
        if only_names_a_hosted_model(spec):
            aliases = {alias.lower(): spec.source for alias in (spec.name, *spec.aliases) if alias}
            check_unused(aliases, {**self.registry.by_own_name, **self.hosted_aliases})
            return replace(self, hosted_aliases={**self.hosted_aliases, **aliases}), spec.name or spec.source
        registry, name = self.registry.including(spec, offline, load)
        check_unused(self.hosted_aliases, registry.by_own_name)
        return replace(self, registry=registry), name

    def _with_ids(self, name: str | None) -> ModelWithIds:
        name = self.default_model if name is None else name
        if self.hosted_meaning(name):
            raise NoPublicVocabulary(name)
        if (loaded := self.registry.find(name)) is None:
            raise self.registry.why_missing(name) or self._unknown(name)
        return ModelWithIds(loaded, name)

    def _any_model(self, name: str | None) -> AnyModel:
        name = self.default_model if name is None else name
        if self.hosted_meaning(name):
            return estimated_model(name, self.identity(name), self.prices, self.models, self.with_ids)
        return self.with_ids(name)

    def _unknown(self, name: str) -> TokenserveError:
        remedy = "for a file, a folder or a hub repository, pass model=tokenserve.load(source)"
        hosted = [each for each in (*listed_names("anthropic"), *listed_names("google")) if unpublished_maker(each)]
        known = [*self.registry.by_own_name, *self.hosted_aliases, *known_names(), *hosted]
        return UnknownModel(name, nearest=nearest_names(name, known), remedy=remedy)


def is_hosted_source(source: str) -> bool:
    return published.is_hosted_only(source) and not os.path.exists(source)  # noqa: PTH110


def only_names_a_hosted_model(spec: VocabularySpec) -> bool:
    """Such a spec, as in smart=claude-opus-5, has no files."""
    return bool(spec.name or spec.aliases) and is_hosted_source(spec.source)


def specs_for(config: ModelsConfig) -> list[VocabularySpec]:
    """What a server with this config serves: the vocabularies that it names, or else the usual ones."""
    usual = (*published.bundled(), *(source for source in _usual_sources(config) if not is_hosted_source(source)))
    return config.vocabulary or [VocabularySpec(source, optional=True) for source in usual]


def _usual_sources(config: ModelsConfig) -> Sequence[str]:
    return config.preinstalled.split() or DEFAULT_VOCABULARIES


def _default_model(config: ModelsConfig, resolver: Resolver, names_by_source: Mapping[str, str]) -> str:
    """For a config that names no default. It is never a bundled vocabulary that nobody asked for."""
    if not config.vocabulary and resolver.registry.has_own_name(FALLBACK_DEFAULT_MODEL):
        return FALLBACK_DEFAULT_MODEL
    sources = [spec.source for spec in config.vocabulary] or _usual_sources(config)
    return next((names_by_source[each] for each in sources if not is_hosted_source(each)), sources[0])


def resolver_for(config: ModelsConfig, load: Loader = load_vocabulary) -> Resolver:
    resolver = Resolver(PriceList(config.prices))
    names_by_source: dict[str, str] = {}
    for spec in specs_for(config):
        resolver, name = resolver.including(spec, config.offline, load)
        names_by_source.setdefault(spec.source, name)
    if not resolver.registry.vocabularies:
        raise InvalidSettings("no vocabulary could be loaded")
    for loaded in resolver.registry.vocabularies:
        loaded.prepare()
    if config.default_model is None:
        return replace(resolver, default_model=_default_model(config, resolver, names_by_source))
    try:
        resolver._with_ids(config.default_model)  # Its cached form would keep this draft, and its models, alive.
    except (UnknownModel, ModelUnavailable) as error:
        remedy = "name one of the vocabularies that are loaded"
        raise InvalidSettings(f"the default model cannot be used: {error.cause}", remedy=remedy) from None
    return replace(resolver, default_model=config.default_model)
