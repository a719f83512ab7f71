"""All that a reload replaces at once: the settings, and the resolver that is built from them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import TypeVar

from tokenserve.billing.resolver import LOAD_ERRORS, Resolver, only_names_a_hosted_model, resolver_for, specs_for
from tokenserve.catalog.vocabularies import VocabularySpec
from tokenserve.engine.tokenizer import Tokenizer
from tokenserve.errors import InvalidSettings, TokenserveError
from tokenserve.formats.detect import VOCABULARY_FILES
from tokenserve.model.model import Model, as_asked_for, tokenizer_for
from tokenserve.serving.process.load_results import Finding, Place, find, locate
from tokenserve.serving.process.shared_buffers import Parcel, unpack
from tokenserve.serving.settings import Settings

T = TypeVar("T")

Places = Mapping[str, Place | TokenserveError]  # By the repr of a spec.


def places_for(settings: Settings) -> Places:
    return {repr(spec): locate(spec) for spec in specs_for(settings) if not only_names_a_hosted_model(spec)}


@dataclass(frozen=True)
class Change:
    """With the generation before it, this decides the next one. No process has to look at a file again."""

    number: int
    settings: Settings
    places: Places | None = None  # None if the models stay as they are.
    parcels: Mapping[str, Parcel] = field(default_factory=dict)  # What was found anew, by a place's key.


@dataclass(frozen=True)
class Tables:
    finding: Finding
    tokenizer: Tokenizer


@dataclass
class Stock:
    """What a generation's resolver was made of, from which the next takes all that is unchanged."""

    tables: dict[str, Tables] = field(default_factory=dict)  # By a place's key.
    models: dict[str, Model] = field(default_factory=dict)  # By _name_of their specs.


@dataclass(frozen=True)
class Generation:
    number: int
    settings: Settings
    resolver: Resolver
    stock: Stock

    @classmethod
    def first(cls, settings: Settings) -> "Generation":
        loader = _Loader(Stock(), places_for(settings), lambda place: find(place, settings.offline))
        return cls(0, settings, resolver_for(settings, loader.load), loader.stock)

    def to_read(self, places: Places) -> dict[str, Place]:
        """Those that are new or whose files have changed, by their keys."""
        by_key, known = {place.key: place for place in places.values() if isinstance(place, Place)}, self.stock.tables
        return {
            key: place for key, place in by_key.items() if not (key in known and known[key].finding.is_current(place))
        }

    def after(self, change: Change) -> "Generation":
        if change.places is None:
            return Generation(change.number, change.settings, replace(self.resolver), self.stock)

        def finding_for(place: Place) -> Finding | TokenserveError:
            parcel = change.parcels.get(place.key)
            return unpack(parcel, share=change.settings.workers > 1) if parcel else self.stock.tables[place.key].finding

        loader = _Loader(self.stock, change.places, finding_for)
        return Generation(change.number, change.settings, resolver_for(change.settings, loader.load), loader.stock)


class _Loader:
    def __init__(self, old: Stock, places: Places, finding_for: Callable[[Place], Finding | TokenserveError]) -> None:
        self.stock, self._old, self._places, self._finding_for = Stock(), old, places, finding_for

    def load(self, spec: VocabularySpec, offline: bool) -> Model:
        """A start goes on without a damaged optional vocabulary or template. A reload keeps the one that works."""
        name = _name_of(spec)
        old = self._old.models.get(name)
        try:
            self.stock.models[name] = model = self._model(spec, offline, old)
        except LOAD_ERRORS as error:
            if old:
                raise InvalidSettings(error.cause, remedy=error.remedy) from None
            raise
        if old and old.takes_chats and model.origin.files.chat_templates and not model.takes_chats:
            raise InvalidSettings(f"the new chat template of {model.vocabulary} cannot be used")
        return as_asked_for(model, spec)

    def _model(self, spec: VocabularySpec, offline: bool, old: Model | None) -> Model:
        place = _raising(self._places[repr(spec)])
        if place.key not in self.stock.tables:
            self.stock.tables[place.key] = _tables_of(
                _raising(self._finding_for(place)), self._old.tables.get(place.key)
            )
        tables = self.stock.tables[place.key]
        origin = tables.finding.reading.info_for(place.named, spec, offline)
        # A template's argument of 1 is equal to one of true, but is not rendered alike.
        if old and old.origin == origin and repr(old.origin.spec) == repr(origin.spec):
            return old
        return Model(origin, tables.tokenizer)


def _name_of(spec: VocabularySpec) -> str:
    """It stays the same when the files have gone, and a path in a config file is therefore left relative."""
    path = PurePath(spec.source)
    return spec.name or (path.parent.name if path.name in VOCABULARY_FILES else path.name)


def _tables_of(finding: Finding, old: Tables | None) -> Tables:
    """Files that were touched, or that have only a new chat template, keep their tables and their warm word cache."""
    files = finding.reading.files
    if old is None or (kept := old.finding.reading.files).identity != files.identity:
        return Tables(finding, tokenizer_for(files))
    files = replace(files, pipeline=kept.pipeline, as_written=kept.as_written)
    return Tables(replace(finding, reading=replace(finding.reading, files=files)), old.tokenizer)


def _raising(outcome: T | TokenserveError) -> T:
    if isinstance(outcome, TokenserveError):
        raise outcome
    return outcome
