"""All that a reload replaces at once: the settings, and the snapshot that is built from them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from tokenserve.catalog.vocabularies import VocabularySpec, reading_key
from tokenserve.engine.tokenizer import Tokenizer
from tokenserve.errors import InvalidSettings, TokenserveError
from tokenserve.formats.model_files import ModelFiles
from tokenserve.library.model import Model, as_asked_for, tokenizer_for
from tokenserve.library.snapshot import LOAD_ERRORS, Snapshot, only_names_a_hosted_model, snapshot_for, specs_for
from tokenserve.server.findings import Finding, find
from tokenserve.server.parcels import Parcel, unpack
from tokenserve.settings import Settings


@dataclass(frozen=True)
class Change:
    """With the generation before it, this decides the next one. No process has to look at a file again."""

    number: int
    settings: Settings
    parcels: Mapping[str, Parcel]  # A Finding for each vocabulary that was read anew, by its reading key.


@dataclass(frozen=True)
class Loaded:
    finding: Finding
    tokenizer: Tokenizer
    model: Model  # The last that was made of it.


@dataclass(frozen=True)
class Generation:
    number: int
    settings: Settings
    snapshot: Snapshot
    loaded: Mapping[str, Loaded]  # By reading key.

    @classmethod
    def first(cls, settings: Settings) -> "Generation":
        loader = _Loader({}, lambda spec: find(spec, settings.offline))
        return cls(0, settings, snapshot_for(settings, loader.load), loader.loaded)

    def to_read(self, settings: Settings) -> dict[str, VocabularySpec]:
        """The vocabularies of these settings that are new or whose files have changed, by reading key."""
        specs = {reading_key(spec): spec for spec in specs_for(settings) if not only_names_a_hosted_model(spec)}
        kept = [key for key in specs.keys() & self.loaded.keys() if self.loaded[key].finding.is_current(specs[key])]
        return {key: spec for key, spec in specs.items() if key not in kept}

    def after(self, change: Change) -> "Generation":
        def finding_for(spec: VocabularySpec) -> Finding:
            parcel = change.parcels.get(key := reading_key(spec))
            return unpack(parcel, share=change.settings.workers > 1) if parcel else self.loaded[key].finding

        loader = _Loader(self.loaded, finding_for)
        return Generation(change.number, change.settings, snapshot_for(change.settings, loader.load), loader.loaded)


class _Loader:
    """Makes the models of one generation, and keeps from the one before all that is unchanged."""

    def __init__(self, before: Mapping[str, Loaded], finding_for: Callable[[VocabularySpec], Finding]) -> None:
        self.loaded: dict[str, Loaded] = {}
        self._before, self._finding_for = before, finding_for

    def load(self, spec: VocabularySpec, offline: bool) -> Model:
        """A start goes on without a damaged optional vocabulary or template. A reload keeps the one that works."""
        key = reading_key(spec)
        before = self._before.get(key)
        try:
            self.loaded[key] = loaded = self._loaded(key, spec, offline)
        except LOAD_ERRORS as error:
            if before:
                raise InvalidSettings(error.cause, remedy=error.remedy) from None
            raise
        model = loaded.model
        if before and before.model.takes_chats and model.origin.files.chat_templates and not model.takes_chats:
            raise InvalidSettings(f"the new chat template of {model.vocabulary} cannot be used")
        return as_asked_for(model, spec)

    def _loaded(self, key: str, spec: VocabularySpec, offline: bool) -> Loaded:
        finding = self.loaded[key].finding if key in self.loaded else self._finding_for(spec)
        if isinstance(reading := finding.outcome, TokenserveError):
            raise reading
        if not (twin := self._with_same_tables(reading.files)):
            tokenizer = tokenizer_for(reading.files)
            return Loaded(finding, tokenizer, Model(reading.origin(spec, offline), tokenizer))
        kept = twin.model.origin.files
        reading = replace(reading, files=replace(reading.files, pipeline=kept.pipeline, as_written=kept.as_written))
        origin, before = reading.origin(spec, offline), self._before.get(key)
        model = before.model if before and before.model.origin == origin else Model(origin, twin.tokenizer)
        return Loaded(replace(finding, outcome=reading), twin.tokenizer, model)

    def _with_same_tables(self, files: ModelFiles) -> Loaded | None:
        """Such as the base model of an adapter, or the same file from before it was touched."""
        for each in (*self.loaded.values(), *self._before.values()):
            if (each.model.fingerprint, each.model.origin.files.follows) == (files.fingerprint, files.follows):
                return each
        return None
