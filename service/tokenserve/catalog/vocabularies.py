"""A vocabulary as it is asked for, and as it was found."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, get_args

from tokenserve.base.frozen import frozen
from tokenserve.base.plaintext import decode_text
from tokenserve.catalog import published
from tokenserve.catalog.model_names import LONGEST_NAME
from tokenserve.catalog.sources import Source, resolve
from tokenserve.errors import InvalidField
from tokenserve.formats.end_tokens import end_tokens_of
from tokenserve.formats.file_set import errors_naming
from tokenserve.formats.gguf.loader import OLLAMA
from tokenserve.formats.model_files import ChatFormatSpec, ModelFiles, ReadOptions


class Within:
    """Limits for pydantic to check. Its own classes for these would slow every command, by their imports."""

    def __init__(self, **limits: int) -> None:
        self._limits = limits

    def __get_pydantic_core_schema__(self, kind: type, schema_of: Callable[[type], dict[str, Any]]) -> dict[str, Any]:
        return schema_of(kind) | self._limits


Name = Annotated[str, Within(min_length=1, max_length=LONGEST_NAME)]
ContentFormat = Literal["auto", "string", "openai"]
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


@dataclass(frozen=True, slots=True)
class VocabularySpec:
    """One vocabulary to load, as a table in the config file gives it.

    The settings check it with pydantic. It is a plain dataclass so that loading a vocabulary need not import that.
    """

    __pydantic_config__: ClassVar = {"extra": "forbid"}

    source: Annotated[str, Within(min_length=1)]
    name: Name | None = None
    aliases: tuple[Name, ...] = ()
    optional: bool = False
    max_model_len: Annotated[int, Within(gt=0)] | None = None
    encoding: str | None = None
    pattern: str | None = None
    special_tokens: dict[str, int] | None = None
    lowercase: bool | None = None
    chat_template: Path | None = None
    chat_template_kwargs: dict[str, Any] = field(default_factory=dict)
    follow: Literal["transformers"] | None = None
    vllm_model: Annotated[str, Within(min_length=1)] | None = None
    mm_processor_kwargs: dict[str, Any] = field(default_factory=dict)
    reasoning_effort_map: dict[str, str] = field(default_factory=dict)
    exclude_tools_when_tool_choice_none: bool = False
    chat_template_content_format: ContentFormat = "auto"

    def __post_init__(self) -> None:
        if not isinstance(self.vllm_model, str | None) or self.vllm_model == "":
            raise InvalidField("vllm_model must be the model's name or path as vLLM was given it", param="vllm_model")
        if not isinstance(self.mm_processor_kwargs, dict):
            raise InvalidField("mm_processor_kwargs must map names to values", param="mm_processor_kwargs")
        efforts = self.reasoning_effort_map
        if not isinstance(efforts, dict) or not all(key in EFFORTS and type(to) is str for key, to in efforts.items()):
            cause = f"reasoning_effort_map must map efforts to texts, and the efforts are {', '.join(EFFORTS)}"
            raise InvalidField(cause, param="reasoning_effort_map")
        if self.chat_template_content_format not in get_args(ContentFormat):
            cause = 'chat_template_content_format must be "auto", "string" or "openai"'
            raise InvalidField(cause, param="chat_template_content_format")

    @property
    def read_options(self) -> ReadOptions:
        if self.follow not in (None, "transformers"):
            raise InvalidField('follow must be "transformers", or be left out', param="follow")
        return ReadOptions(
            self.encoding, self.pattern, self.special_tokens, self.lowercase, transformers_only=bool(self.follow)
        )


def is_pattern(alias: str) -> bool:
    """In such an alias, * stands for any text and ? for one character."""
    return "*" in alias or "?" in alias


def alias_matches(alias: str, name: str) -> bool:
    return fnmatchcase(name.lower(), alias.lower().replace("[", "[[]"))


def spec_fields(given: Any) -> Any:
    """The fields that "[NAME=]SOURCE" stands for. Any other value is left as it is.

    >>> spec_fields("mine=models/a"), spec_fields("./a=b")
    ({'name': 'mine', 'source': 'models/a'}, {'source': './a=b'})
    """
    if not isinstance(given, str):
        return given
    name, equals, source = given.partition("=")
    is_named = equals and not given.startswith(("./", "../", "/"))
    return {"name": name, "source": source} if is_named else {"source": given}


@frozen
class VocabularyInfo:
    """Where a loaded vocabulary came from, and what its files said."""

    name: str
    spec: VocabularySpec  # With a source that means the same in any working folder and on any day.
    offline: bool
    files: ModelFiles
    entry: published.Entry | None

    @property
    def aliases(self) -> list[str]:
        from_catalog = [self.entry.name, *self.entry.aliases] if self.entry else []
        return [alias for alias in dict.fromkeys([*self.spec.aliases, *from_catalog]) if alias != self.name]

    @property
    def template_variables(self) -> Mapping[str, Any]:
        """What every chat's template is given: the special tokens by role, and the operator's defaults."""
        config = self.files.config
        tokens = {key: value for key, value in config.items() if key.endswith("_token") and isinstance(value, str)}
        return (tokens if config else end_tokens_of(self.files.pipeline)) | self.spec.chat_template_kwargs

    @property
    def vllm_model(self) -> str:
        """The model as it was given to vLLM, which goes into the hashes of images."""
        return self.spec.vllm_model or self.spec.source

    def model_meant_by(self, name: str) -> str:
        """An alias of one of OpenAI's models, as in prod=gpt-4o, means that model and not only its vocabulary."""
        spec = self.spec
        is_alias = any(alias_matches(alias, name) for alias in (spec.name or "", *spec.aliases))
        return spec.source if is_alias and _names_a_model(spec.source) and not self.catalog_match(name) else name

    def catalog_match(self, name: str) -> published.Match | None:
        """What the catalog says of a model's name, if the name means this vocabulary there."""
        # Whatever a model of Ollama's is called here, it has the window that Ollama gives it.
        match = None if self.files.follows == OLLAMA else published.find(name)
        return match if match and match.entry is self.entry else None

    def limit_for(self, name: str) -> tuple[int | None, str | None]:
        """The most tokens that the model of this name takes, and who says so."""
        if self.spec.max_model_len:
            return self.spec.max_model_len, "the service's config"
        match = self.catalog_match(self.model_meant_by(name))
        if match and match.max_model_len:
            return match.max_model_len, "the catalog"
        # Models that share a vocabulary need not share its files' limit.
        if match and name.lower() not in (self.name.lower(), match.entry.name, str(match.entry.repository).lower()):
            return None, None
        return self.files.limit or (None, None)


def _names_a_model(source: str) -> bool:
    match = published.find(source)
    return bool(match and match.entry.url and source.lower() != match.entry.name)


@frozen
class PinnedFiles:
    """What a vocabulary's files said. It pickles whole, and does not depend on the vocabulary's names or limit."""

    pinned: str  # The source, in a form that means the same in any working folder and on any day.
    files: ModelFiles

    def info_for(self, source: Source, spec: VocabularySpec, offline: bool) -> VocabularyInfo:
        if self.files.images.has_vision and not spec.vllm_model:
            # vLLM is given a revision apart from the model.
            given = spec.source.removeprefix("hf:").partition("@")[0] if source.repository else spec.source
            spec = replace(spec, vllm_model=given)
        spec = spec if source.entry and _names_a_model(spec.source) else replace(spec, source=self.pinned)
        if spec.chat_template:
            spec = replace(spec, chat_template=spec.chat_template.absolute())
        # Giving a file a catalog name says that it is that vocabulary. A folder's own name says no such thing.
        entry = source.entry or published.entries().get((spec.name or "").lower())
        if entry is None and source.repository and not source.inside:
            entry = next((e for e in published.entries().values() if e.repository == source.repository), None)
        return VocabularyInfo(spec.name or source.name, spec, offline, self.files, entry)


def read_files(source: Source, spec: VocabularySpec, offline: bool) -> PinnedFiles:
    files, pinned = source.read(spec.read_options, offline)
    if spec.chat_template:
        path = spec.chat_template.absolute()
        with errors_naming(path):
            templates = {"default": decode_text(path.read_bytes())}
        chat_format = ChatFormatSpec(has_custom_template=True)
        files = replace(files, chat_templates=templates, chat_format=chat_format, paths=(*files.paths, path))
    return PinnedFiles(pinned, files)


def read_vocabulary(spec: VocabularySpec, offline: bool) -> VocabularyInfo:
    source = resolve(spec.source)
    return read_files(source, spec, offline).info_for(source, spec, offline)
