"""The models of a program or a command, which are loaded when they are first named."""

import os
import threading
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from tokenserve.base.file_stamps import Stamp, stamp_of
from tokenserve.billing.models import AnyModel
from tokenserve.billing.pricing.prices import PriceList
from tokenserve.billing.resolver import Resolver
from tokenserve.catalog.sources import entry_for
from tokenserve.catalog.vocabularies import VocabularySpec, spec_fields
from tokenserve.errors import ModelNotLoaded
from tokenserve.model.config import read_models_config
from tokenserve.model.model import Model

KEPT_CONFIGS = 4


class LazyResolver:
    """It starts with the vocabularies and prices of a config, and replaces its resolver whenever it loads more."""

    def __init__(self, config: Path | None = None, offline: bool = False) -> None:
        self.config = read_models_config(config, offline)
        self.resolver = Resolver(PriceList(self.config.prices))
        self._loading = threading.RLock()
        for spec in self.config.vocabulary:
            self._include(spec)
        self._from_config = self.resolver

    def add(self, source: str) -> str:
        """Loads "[NAME=]SOURCE", unless it is hosted or the config has that name. Returns its name."""
        if self.resolver.hosted_meaning(source) and not os.path.exists(source):  # noqa: PTH110
            return source
        if self.configured(source):
            return source
        return self._include(VocabularySpec(**spec_fields(source)))

    def any_model(self, name: str) -> AnyModel:
        with self._loading:
            try:
                return self.resolver.any_model(name)
            except ModelNotLoaded as missing:
                self._include(VocabularySpec(missing.vocabulary, optional=True))
            return self.resolver.any_model(name)

    def configured(self, name: str) -> Model | None:
        """The model that a server with this config would mean by the name, if it would mean any."""
        served, entry = self._from_config, entry_for(name)
        has_vocabulary = entry and any(loaded.info.entry is entry for loaded in served.registry.vocabularies)
        is_named = served.registry.has_own_name(name) or name.lower() in served.hosted_aliases
        return served.with_ids(name) if has_vocabulary or is_named else None

    def forget_failures(self) -> None:
        """Lets a catalog vocabulary that could not be fetched be tried again."""
        with self._loading:
            registry, failures = self.resolver.registry, self._from_config.registry.failures
            if registry.failures is not failures:
                self.resolver = replace(self.resolver, registry=replace(registry, failures=failures))

    def _include(self, spec: VocabularySpec) -> str:
        with self._loading:
            self.resolver, name = self.resolver.including(spec, self.config.offline)
            return name


def shared_resolver(config: Path | None, offline: bool) -> LazyResolver:
    """The same for every call with the same config, until that file changes."""
    return _shared_resolver(config and config.absolute(), stamp_of(config) if config else None, offline)


@lru_cache(KEPT_CONFIGS)
def _shared_resolver(config: Path | None, stamp: Stamp | None, offline: bool) -> LazyResolver:
    return LazyResolver(config, offline)
