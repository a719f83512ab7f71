"""The loaded vocabularies, and which of them each model's name means."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from tokenserve.catalog import published
from tokenserve.catalog.model_names import LONGEST_NAME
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
from tokenserve.model.loading import LoadedVocabulary

LOAD_ERRORS = (VocabularyError, UnknownModel, NoPublicVocabulary)

Loader = Callable[[VocabularySpec, bool], LoadedVocabulary]  # The second argument says whether it must stay offline.

logger = logging.getLogger("tokenserve")


@dataclass(frozen=True)
class Registry:
    vocabularies: tuple[LoadedVocabulary, ...] = ()
    failures: Mapping[str, TokenserveError] = field(default_factory=dict)  # Of optional vocabularies, by name.

    @cached_property
    def by_own_name(self) -> dict[str, LoadedVocabulary]:
        """By the names and aliases that they were asked for under, in lower case."""
        return {name.lower(): loaded for loaded in self.vocabularies for name in _own_names(loaded)}

    def has_own_name(self, name: str) -> bool:
        """Whether a vocabulary was asked for under this name or alias, whether or not it could be loaded."""
        return name.lower() in self.by_own_name or name.lower() in self.failures

    def find(self, name: str) -> LoadedVocabulary | None:
        """By its own name, else by the catalog, else by an alias such as lora-*. It never falls back to another."""
        loaded = self.by_own_name.get(name.lower())
        if loaded or len(name) > LONGEST_NAME:
            return loaded
        if match := published.find(name):
            loaded = next((each for each in self.vocabularies if each.info.entry is match.entry), None)
        if loaded is None and name.lower() not in self.failures:
            loaded = next((each for pattern, each in self._patterns if alias_matches(pattern, name)), None)
        return loaded

    def why_missing(self, name: str) -> ModelUnavailable | None:
        """Why `find` gives nothing for a name, unless it is that the name is unknown."""
        match = published.find(name) if len(name) <= LONGEST_NAME else None
        vocabulary = match.entry.name if match else name.lower()
        if failure := self.failures.get(vocabulary):
            cause = f"{excerpt(name)} is not loaded: {failure.cause}"
            return ModelFailedToLoad(cause, remedy=failure.remedy, param="model")
        is_known = vocabulary in published.entries() or vocabulary in published.bundled()
        return ModelNotLoaded(name, vocabulary=vocabulary) if is_known else None

    def including(self, spec: VocabularySpec, offline: bool, load: Loader) -> tuple["Registry", str]:
        """A registry with one more vocabulary, and the name that it was asked for by."""
        try:
            loaded = load(spec, offline)
        except LOAD_ERRORS as error:
            if not spec.optional:
                raise
            logger.warning("%s; going on without it", error)
            name = spec.name or spec.source
            failed = {each.lower(): error.with_traceback(None) for each in (name, *spec.aliases)}
            return replace(self, failures={**self.failures, **failed}), name
        info, same = loaded.info, self.by_own_name.get(loaded.info.name.lower())
        if same and same.info.files.has_same_tokenizer(info.files) and not info.spec.aliases:
            return self, loaded.name_asked_for(spec)
        check_unused(_own_names(loaded), self.by_own_name)
        return replace(self, vocabularies=(*self.vocabularies, loaded)), loaded.name_asked_for(spec)

    @cached_property
    def _patterns(self) -> list[tuple[str, LoadedVocabulary]]:
        """In the order that they were given."""
        return [(name, loaded) for name, loaded in self.by_own_name.items() if is_pattern(name)]


def check_unused(names: Iterable[str], used: Mapping[str, object]) -> None:
    for name in names:
        if name.lower() in used:
            raise InvalidSettings(f"two vocabularies are named {name}", remedy="name them apart, as NAME=SOURCE")


def _own_names(loaded: LoadedVocabulary) -> tuple[str, ...]:
    return loaded.info.name, *loaded.info.spec.aliases
