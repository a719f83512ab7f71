"""The vocabularies that one process has loaded, and what each model name means among them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from tokenserve.catalog import published
from tokenserve.catalog.sources import LONGEST_NAME, known_names, nearest_names, resolve
from tokenserve.chat.renderer import ChatRenderer
from tokenserve.engine.tokenizer import Tokenizer
from tokenserve.errors import (
    InvalidSettings,
    ModelUnavailable,
    NoPublicVocabulary,
    UnknownModel,
    VocabularyError,
    excerpt,
)
from tokenserve.formats.description import Description, ReadOptions
from tokenserve.formats.reading import blaming
from tokenserve.plaintext import decode_text

DEFAULT_VOCABULARIES = ("o200k_base", "cl100k_base", "gpt2", "bert-base-uncased", "t5-small")
FALLBACK_DEFAULT_MODEL = "o200k_base"

logger = logging.getLogger("tokenserve")

Name = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME)]


class VocabularySpec(BaseModel):
    """One vocabulary to load: "[NAME=]SOURCE", or a table in the config file."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    source: str = Field(min_length=1)
    name: Name | None = None
    aliases: tuple[Name, ...] = ()
    optional: bool = False
    max_model_len: int | None = Field(None, gt=0)
    encoding: str | None = None
    pattern: str | None = None
    special_tokens: dict[str, int] | None = None
    lowercase: bool | None = None
    chat_template: Path | None = None
    chat_template_kwargs: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        name, equals, source = value.partition("=")
        return (
            {"name": name, "source": source}
            if equals and not value.startswith(("./", "../", "/"))
            else {"source": value}
        )


@dataclass(frozen=True, slots=True)
class LoadedVocabulary:
    name: str
    tokenizer: Tokenizer
    description: Description
    spec: VocabularySpec
    chat_templates: Mapping[str, str]
    chat: ChatRenderer
    entry: published.Entry | None = None

    @property
    def aliases(self) -> list[str]:
        from_catalog = [self.entry.name, *self.entry.aliases] if self.entry else []
        return [alias for alias in dict.fromkeys([*self.spec.aliases, *from_catalog]) if alias != self.name]


@dataclass(frozen=True, slots=True)
class Model:
    name: str
    vocabulary: LoadedVocabulary
    max_model_len: int | None
    max_model_len_source: str | None


def load_vocabulary(spec: VocabularySpec, offline: bool) -> LoadedVocabulary:
    source = resolve(spec.source)
    options = ReadOptions(spec.encoding, spec.pattern, spec.special_tokens, spec.lowercase)
    tokenizer, description = source.load(options, offline)
    # Giving a file a catalog name says that it is that vocabulary. A folder's own name says no such thing.
    entry = source.entry or published.entries().get((spec.name or "").lower())
    if entry is None and source.repository:
        entry = next((e for e in published.entries().values() if e.repository == source.repository), None)
    return LoadedVocabulary(spec.name or source.name, tokenizer, description, spec, *_chat(spec, description), entry)


def _chat(spec: VocabularySpec, description: Description) -> tuple[Mapping[str, str], ChatRenderer]:
    config = description.config
    defaults = {key: value for key, value in config.items() if key.endswith("_token") and isinstance(value, str)}
    defaults |= spec.chat_template_kwargs
    if spec.chat_template:
        with blaming(spec.chat_template):
            templates = {"default": decode_text(spec.chat_template.read_bytes())}
            return templates, ChatRenderer(templates, defaults)
    try:
        return description.chat_templates, ChatRenderer(description.chat_templates, defaults, description.why_not_jinja)
    except VocabularyError as error:
        # The vocabulary still serves text.
        logger.warning("%s: %s", description.file.parent, error)
        return {}, ChatRenderer({}, defaults, str(error))


@dataclass
class Registry:
    vocabularies: list[LoadedVocabulary] = field(default_factory=list)
    default_model: str = FALLBACK_DEFAULT_MODEL
    offline: bool = False
    on_demand: bool = False  # For commands: a catalog model is loaded when it is first named.
    _own_names: dict[str, LoadedVocabulary] = field(default_factory=dict)
    _by_entry: dict[str, LoadedVocabulary] = field(default_factory=dict)
    _failures: dict[str, str] = field(default_factory=dict)
    _resolved: dict[str, Model] = field(default_factory=dict)

    @classmethod
    def load(cls, specs: Sequence[VocabularySpec], default_model: str | None, offline: bool) -> "Registry":
        registry = cls(offline=offline)
        defaults = [
            VocabularySpec(source=name, optional=True) for name in (*published.bundled(), *DEFAULT_VOCABULARIES)
        ]
        names = [registry.include(spec) for spec in specs or defaults]
        if not registry.vocabularies:
            raise InvalidSettings("no vocabulary could be loaded")
        if specs and default_model is None:
            registry.default_model = names[0]
        if default_model is not None:
            registry.default_model = default_model
            try:
                registry.resolve(default_model)
            except (UnknownModel, ModelUnavailable) as error:
                raise InvalidSettings(f"the default model cannot be used: {error}") from None
        return registry

    def resolve(self, name: str | None) -> Model:
        name = self.default_model if name is None else name
        if model := self._resolved.get(name):
            return model
        model = self._find(name)
        # Only listed spellings are remembered, which bounds the table.
        if name in self._own_names or name in published.names() or name == self.default_model:
            self._resolved[name] = model
        return model

    def include(self, spec: VocabularySpec) -> str:
        """Loads a vocabulary, and returns the name that it was asked for by."""
        try:
            self._add(vocabulary := load_vocabulary(spec, self.offline))
        except (VocabularyError, UnknownModel, NoPublicVocabulary) as error:
            if isinstance(error, NoPublicVocabulary) and self.on_demand:
                return spec.source
            if not spec.optional:
                raise
            logger.warning("%s; going on without it", error)
            for name in (spec.name or spec.source, *spec.aliases):
                self._failures[name.lower()] = str(error)
            return spec.name or spec.source
        return spec.name or (spec.source if vocabulary.entry and published.find(spec.source) else vocabulary.name)

    def _add(self, vocabulary: LoadedVocabulary) -> None:
        same = self._own_names.get(vocabulary.name.lower())
        if same and same.description.fingerprint == vocabulary.description.fingerprint and not vocabulary.spec.aliases:
            return
        for name in (vocabulary.name, *vocabulary.spec.aliases):
            if self._own_names.setdefault(name.lower(), vocabulary) is not vocabulary:
                raise InvalidSettings(f"two vocabularies are named {name}; name them apart, as NAME=SOURCE")
        if vocabulary.entry:
            self._by_entry.setdefault(vocabulary.entry.name, vocabulary)
        self.vocabularies.append(vocabulary)

    def _find(self, name: str) -> Model:
        match = published.find(name) if len(name) <= LONGEST_NAME else None
        if vocabulary := self._own_names.get(name.lower()):
            match = match if match and match.entry is vocabulary.entry else None
        elif match:
            if self.on_demand and match.entry.name not in (*self._by_entry, *self._failures):
                self.include(VocabularySpec(source=match.entry.name, optional=True))
            vocabulary = self._by_entry.get(match.entry.name)
        if vocabulary is None:
            raise self._refusal(name, match.entry.name if match else name.lower())
        if vocabulary.spec.max_model_len:
            return Model(name, vocabulary, vocabulary.spec.max_model_len, "the service's config")
        if match and match.max_model_len:
            return Model(name, vocabulary, match.max_model_len, "the catalog")
        # Models that share a vocabulary need not share its files' limit.
        if match and name.lower() not in (
            vocabulary.name.lower(),
            match.entry.name,
            str(match.entry.repository).lower(),
        ):
            return Model(name, vocabulary, None, None)
        return Model(
            name, vocabulary, vocabulary.description.max_model_len, vocabulary.description.max_model_len_source
        )

    def _refusal(self, name: str, vocabulary_name: str) -> Exception:
        if failure := self._failures.get(vocabulary_name):
            return ModelUnavailable(f"{excerpt(name)} is not loaded: {failure}; mend that and restart", param="model")
        if vocabulary_name in published.entries() or vocabulary_name in published.bundled():
            return ModelUnavailable(
                f"{excerpt(name)} is not loaded; start the server with --vocabulary {vocabulary_name}", param="model"
            )
        if published.is_hosted_only(name):
            return NoPublicVocabulary(name)
        nearest = nearest_names(name, [*self._own_names, *known_names()])
        return UnknownModel(name, nearest=nearest, remedy="GET /v1/models lists what is loaded")
