"""All that a reload replaces at once: the settings, and the resolver that is built from them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import TypeVar

from tokenserve.billing.resolver import Resolver, only_names_a_hosted_model, resolver_for, specs_for
from tokenserve.catalog.vocabularies import VocabularySpec
from tokenserve.engine.compiled import CompiledPipeline
from tokenserve.errors import InvalidSettings, TokenserveError
from tokenserve.formats.detect import VOCABULARY_FILES
from tokenserve.model.loading import LoadedVocabulary, compile_files
from tokenserve.model.registry import LOAD_ERRORS
from tokenserve.serving.process.load_results import LoadResult, Location, load, locate
from tokenserve.serving.process.shared_buffers import SharedBuffer, unpack
from tokenserve.serving.settings import Settings

T = TypeVar("T")

Locations = Mapping[str, Location | TokenserveError]  # By the repr of a spec.


def locations_for(settings: Settings) -> Locations:
    return {repr(spec): locate(spec) for spec in specs_for(settings) if not only_names_a_hosted_model(spec)}


@dataclass(frozen=True)
class ConfigChange:
    """With the config before it, this decides the next one. No process has to look at a file again."""

    version: int
    settings: Settings
    locations: Locations | None = None  # None if the models stay as they are.
    buffers: Mapping[str, SharedBuffer] = field(default_factory=dict)  # What was found anew, by a location's key.


@dataclass(frozen=True)
class CompiledFiles:
    result: LoadResult
    compiled: CompiledPipeline


@dataclass
class ReusableParts:
    """What a config's resolver was made of, from which the next takes all that is unchanged."""

    files: dict[str, CompiledFiles] = field(default_factory=dict)  # By a location's key.
    vocabularies: dict[str, LoadedVocabulary] = field(default_factory=dict)  # By _name_of their specs.


@dataclass(frozen=True)
class LoadedConfig:
    version: int
    settings: Settings
    resolver: Resolver
    parts: ReusableParts

    @classmethod
    def first(cls, settings: Settings) -> "LoadedConfig":
        loader = _Loader(ReusableParts(), locations_for(settings), lambda location: load(location, settings.offline))
        return cls(0, settings, resolver_for(settings, loader.load), loader.parts)

    def to_read(self, locations: Locations) -> dict[str, Location]:
        """Those that are new or whose files have changed, by their keys."""
        found = {each.key: each for each in locations.values() if isinstance(each, Location)}
        known = self.parts.files
        return {key: each for key, each in found.items() if not (key in known and known[key].result.is_current(each))}

    def after(self, change: ConfigChange) -> "LoadedConfig":
        if change.locations is None:
            return LoadedConfig(change.version, change.settings, replace(self.resolver), self.parts)

        def result_for(location: Location) -> LoadResult | TokenserveError:
            if buffer := change.buffers.get(location.key):
                return unpack(buffer, share=change.settings.workers > 1)  # type: ignore[no-any-return]
            return self.parts.files[location.key].result

        loader = _Loader(self.parts, change.locations, result_for)
        return LoadedConfig(change.version, change.settings, resolver_for(change.settings, loader.load), loader.parts)


class _Loader:
    def __init__(
        self, old: ReusableParts, locations: Locations, result_for: Callable[[Location], LoadResult | TokenserveError]
    ) -> None:
        self.parts, self._old, self._locations, self._result_for = ReusableParts(), old, locations, result_for

    def load(self, spec: VocabularySpec, offline: bool) -> LoadedVocabulary:
        """A start goes on without a damaged optional vocabulary or template. A reload keeps the one that works."""
        name = _name_of(spec)
        old = self._old.vocabularies.get(name)
        try:
            self.parts.vocabularies[name] = loaded = self._vocabulary(spec, offline, old)
        except LOAD_ERRORS as error:
            if old:
                raise InvalidSettings(error.cause, remedy=error.remedy) from None
            raise
        if old and old.chat.has_format and loaded.info.files.chat_templates and not loaded.chat.has_format:
            raise InvalidSettings(f"the new chat template of {loaded.info.name} cannot be used")
        return loaded

    def _vocabulary(self, spec: VocabularySpec, offline: bool, old: LoadedVocabulary | None) -> LoadedVocabulary:
        location = _raising(self._locations[repr(spec)])
        if location.key not in self.parts.files:
            self.parts.files[location.key] = _compiled(
                _raising(self._result_for(location)), self._old.files.get(location.key)
            )
        files = self.parts.files[location.key]
        info = files.result.reading.info_for(location.named, spec, offline)
        # A template's argument of 1 is equal to one of true, but is not rendered alike.
        if old and old.info == info and repr(old.info.spec) == repr(info.spec):
            return old
        return LoadedVocabulary(info, files.compiled)


def _name_of(spec: VocabularySpec) -> str:
    """It stays the same when the files have gone, and a path in a config file is therefore left relative."""
    path = PurePath(spec.source)
    return spec.name or (path.parent.name if path.name in VOCABULARY_FILES else path.name)


def _compiled(result: LoadResult, old: CompiledFiles | None) -> CompiledFiles:
    """Files that were touched, or that have only a new chat template, keep their tables and their warm word cache."""
    files = result.reading.files
    if old is None or not (kept := old.result.reading.files).has_same_tokenizer(files):
        return CompiledFiles(result, compile_files(files))
    files = replace(files, pipeline=kept.pipeline, as_written=kept.as_written)
    return CompiledFiles(replace(result, reading=replace(result.reading, files=files)), old.compiled)


def _raising(outcome: T | TokenserveError) -> T:
    if isinstance(outcome, TokenserveError):
        raise outcome
    return outcome
