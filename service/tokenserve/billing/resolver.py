"""The loaded models and the prices, and what each name means among them."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from tokenserve.billing.model_identity import ModelIdentity, identify
from tokenserve.billing.models import AnyModel, hosted_model
from tokenserve.billing.pricing.list_prices import listed_names
from tokenserve.billing.pricing.prices import PriceList
from tokenserve.catalog import published
from tokenserve.catalog.model_names import LONGEST_NAME, unpublished_maker
from tokenserve.catalog.sources import known_names, nearest_names
from tokenserve.catalog.vocabularies import VocabularySpec, alias_matches, is_pattern
from tokenserve.errors import (
    InvalidSettings,
    ModelFailedToLoad,
    ModelNotLoaded,
    ModelUnavailable,
    NoPublicVocabulary,
    TokenserveError,
    UnknownModel,
    VocabularyError,
    excerpt,
)
from tokenserve.model.config import ModelsConfig
from tokenserve.model.model import Model, load_model

# SmolLM2 is small and has a chat template, so the routes that render chats work on a first try.
DEFAULT_VOCABULARIES = ("o200k_base", "cl100k_base", "gpt2", "bert-base-uncased", "t5-small", "smollm2")
FALLBACK_DEFAULT_MODEL = "o200k_base"
REMEMBERED_NAMES = 1024
LOAD_ERRORS = (VocabularyError, UnknownModel, NoPublicVocabulary)

Loader = Callable[[VocabularySpec, bool], Model]  # The second argument says whether it must stay offline.

logger = logging.getLogger("tokenserve")


@dataclass(frozen=True)
class Resolver:
    """It never changes, so a request that holds one sees one set of models from start to end."""

    prices: PriceList
    models: tuple[Model, ...] = ()  # One for each vocabulary, under the vocabulary's own name.
    default_model: str = FALLBACK_DEFAULT_MODEL
    failures: Mapping[str, TokenserveError] = field(default_factory=dict)  # Of optional vocabularies, by name.
    hosted_aliases: Mapping[str, str] = field(default_factory=dict)  # As in smart=claude-opus-5, by alias.

    @cached_property
    def with_ids(self) -> Callable[[str | None], Model]:
        """Gives the model of a name, or the default for None. A name never falls back to another vocabulary."""
        return lru_cache(REMEMBERED_NAMES)(self._with_ids)

    @cached_property
    def any_model(self) -> Callable[[str | None], AnyModel]:
        """As `with_ids`, but it also gives hosted models."""
        return lru_cache(REMEMBERED_NAMES)(self._any_model)

    def has_own_name(self, name: str) -> bool:
        """Whether a vocabulary was asked for under this name or alias, whether or not it could be loaded."""
        return name.lower() in self._by_own_name or name.lower() in self.failures

    def identity(self, name: str) -> ModelIdentity:
        """What is needed to price a name, whether or not its vocabulary is known or loaded."""
        if meant := self.hosted_meaning(name):
            return identify(meant, alias=name)
        model = self._loaded(name)
        return model.named(name).identity if model else identify(name)

    def including(self, spec: VocabularySpec, offline: bool, load: Loader = load_model) -> tuple["Resolver", str]:
        """A resolver with one more vocabulary, and the name that it was asked for by."""
        if only_names_a_hosted_model(spec):
            return self._with_hosted_aliases(spec), spec.name or spec.source
        try:
            model = load(spec, offline)
        except LOAD_ERRORS as error:
            if not spec.optional:
                raise
            logger.warning("%s; going on without it", error)
            name = spec.name or spec.source
            failed = {each.lower(): error.with_traceback(None) for each in (name, *spec.aliases)}
            return replace(self, failures={**self.failures, **failed}), name
        return self._with(model.named(model.vocabulary)), model.name

    def _with(self, model: Model) -> "Resolver":
        same = self._by_own_name.get(model.name.lower())
        if same and same.cache_identity == model.cache_identity and not model.origin.spec.aliases:
            return self
        self._check_unused(_own_names(model))
        return replace(self, models=(*self.models, model))

    def _with_hosted_aliases(self, spec: VocabularySpec) -> "Resolver":
        self._check_unused(aliases := [alias.lower() for alias in (spec.name, *spec.aliases) if alias])
        return replace(self, hosted_aliases={**self.hosted_aliases, **dict.fromkeys(aliases, spec.source)})

    def _check_unused(self, names: Iterable[str]) -> None:
        for name in names:
            if name.lower() in self._by_own_name or name.lower() in self.hosted_aliases:
                raise InvalidSettings(f"two vocabularies are named {name}", remedy="name them apart, as NAME=SOURCE")

    @cached_property
    def _by_own_name(self) -> dict[str, Model]:
        return {name.lower(): model for model in self.models for name in _own_names(model)}

    @cached_property
    def _patterns(self) -> list[tuple[str, Model]]:
        """The aliases such as lora-*, in the order that they were given."""
        return [(name, model) for name, model in self._by_own_name.items() if is_pattern(name)]

    def _loaded(self, name: str) -> Model | None:
        match = published.find(name) if len(name) <= LONGEST_NAME else None
        model = self._by_own_name.get(name.lower())
        if model is None and match:
            model = next((each for each in self.models if each.origin.entry is match.entry), None)
        if model is None and len(name) <= LONGEST_NAME and name.lower() not in self.failures:
            model = next((each for pattern, each in self._patterns if alias_matches(pattern, name)), None)
        return model

    def hosted_meaning(self, name: str) -> str | None:
        """The name of the model without public ids that a name or an alias means, if it means one."""
        if meant := self.hosted_aliases.get(name.lower()):
            return meant
        if self.has_own_name(name) or self._loaded(name):
            return None
        if published.is_hosted_only(name):
            return name
        if len(name) > LONGEST_NAME or published.find(name):
            return None
        return next((meant for alias, meant in self.hosted_aliases.items() if alias_matches(alias, name)), None)

    def _with_ids(self, name: str | None) -> Model:
        name = self.default_model if name is None else name
        if name.lower() in self.hosted_aliases or (model := self._loaded(name)) is None:
            raise self._refusal(name)
        return model.named(name)

    def _any_model(self, name: str | None) -> AnyModel:
        name = self.default_model if name is None else name
        if self.hosted_meaning(name):
            return hosted_model(name, self.identity(name), self.prices, self.models, self.with_ids)
        return self.with_ids(name)

    def _refusal(self, name: str) -> TokenserveError:
        if self.hosted_meaning(name):
            return NoPublicVocabulary(name)
        match = published.find(name) if len(name) <= LONGEST_NAME else None
        vocabulary = match.entry.name if match else name.lower()
        if failure := self.failures.get(vocabulary):
            cause = f"{excerpt(name)} is not loaded: {failure.cause}"
            return ModelFailedToLoad(cause, remedy=failure.remedy, param="model")
        if vocabulary in published.entries() or vocabulary in published.bundled():
            return ModelNotLoaded(name, vocabulary=vocabulary)
        remedy = "for a file, a folder or a hub repository, pass model=tokenserve.load(source)"
        hosted = [each for each in (*listed_names("anthropic"), *listed_names("google")) if unpublished_maker(each)]
        known = [*self._by_own_name, *self.hosted_aliases, *known_names(), *hosted]
        return UnknownModel(name, nearest=nearest_names(name, known), remedy=remedy)


def is_hosted_source(source: str) -> bool:
    return published.is_hosted_only(source) and not os.path.exists(source)  # noqa: PTH110


def only_names_a_hosted_model(spec: VocabularySpec) -> bool:
    """Such a spec, as in smart=claude-opus-5, has no files."""
    return bool(spec.name or spec.aliases) and is_hosted_source(spec.source)


def _own_names(model: Model) -> tuple[str, ...]:
    return model.vocabulary, *model.origin.spec.aliases


def specs_for(config: ModelsConfig) -> list[VocabularySpec]:
    """What a server with this config serves: the vocabularies that it names, or else the usual ones."""
    usual = (*published.bundled(), *(source for source in _usual_sources(config) if not is_hosted_source(source)))
    return config.vocabulary or [VocabularySpec(source, optional=True) for source in usual]


def _usual_sources(config: ModelsConfig) -> Sequence[str]:
    return config.preinstalled.split() or DEFAULT_VOCABULARIES


def _default_model(config: ModelsConfig, resolver: Resolver, names_by_source: Mapping[str, str]) -> str:
    """For a config that names no default. It is never a bundled vocabulary that nobody asked for."""
    if not config.vocabulary and resolver.has_own_name(FALLBACK_DEFAULT_MODEL):
        return FALLBACK_DEFAULT_MODEL
    sources = [spec.source for spec in config.vocabulary] or _usual_sources(config)
    return next((names_by_source[each] for each in sources if not is_hosted_source(each)), sources[0])


def resolver_for(config: ModelsConfig, load: Loader = load_model) -> Resolver:
    resolver = Resolver(PriceList(config.prices))
    names_by_source: dict[str, str] = {}
    for spec in specs_for(config):
        resolver, name = resolver.including(spec, config.offline, load)
        names_by_source.setdefault(spec.source, name)
    if not resolver.models:
        raise InvalidSettings("no vocabulary could be loaded")
    for model in resolver.models:
        model.prepare()
    if config.default_model is None:
        return replace(resolver, default_model=_default_model(config, resolver, names_by_source))
    try:
        resolver._with_ids(config.default_model)  # Its cached form would keep this draft, and its models, alive.
    except (UnknownModel, ModelUnavailable) as error:
        remedy = "name one of the vocabularies that are loaded"
        raise InvalidSettings(f"the default model cannot be used: {error.cause}", remedy=remedy) from None
    return replace(resolver, default_model=config.default_model)
