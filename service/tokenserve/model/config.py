"""Which models there are and what they cost: the part of a config file that the library and a server both read."""

import difflib
import os
import tomllib
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from tokenserve.base.plaintext import decode_text
from tokenserve.catalog.sources import known_names
from tokenserve.catalog.vocabularies import VocabularySpec, spec_fields
from tokenserve.errors import InvalidSettings, UnreadableText

UNKNOWN_KEY = ("extra_forbidden", "unexpected_keyword_argument")
# None of a server's own keys is this like one of the library's.
LIKENESS_OF_A_MISSPELLING = 0.8

GivenVocabulary = Annotated[VocabularySpec, BeforeValidator(spec_fields)]
Rate = Annotated[Decimal, Field(ge=0, le=10**9)] | None


class Rates(BaseModel):
    """US dollars for a million tokens."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    input: Rate = None
    cache_read: Rate = None
    cache_write: Rate = None
    output: Rate = None


class PriceSpec(Rates):
    tiers: dict[str, Rates] = {}
    max_model_len: int | None = Field(None, gt=0)


def split_at_commas(value: Any) -> Any:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


class ModelsConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    vocabulary: Annotated[list[GivenVocabulary], BeforeValidator(split_at_commas)] = Field(
        [],
        description="[NAME=]SOURCE: a name, a file, a folder, hf:ORG/REPO[@REVISION] or ollama:NAME. Repeatable.",
    )
    default_model: str | None = Field(None, description="The model for requests that name none.")
    # The sources, between spaces, to load when no vocabulary is named. The image sets it.
    preinstalled: str = Field("", exclude=True)
    offline: bool = Field(False, description="Never download.")
    prices: dict[str, PriceSpec] = Field({}, exclude=True)


def read_models_config(path: Path | None, offline: bool) -> ModelsConfig:
    """It reads no variable, and passes over the keys that only a server has."""
    table, known = read_config_file(path) if path else {}, ModelsConfig.model_fields
    for key in sorted(table.keys() - known.keys()):
        for meant in difflib.get_close_matches(key, known, n=1, cutoff=LIKENESS_OF_A_MISSPELLING):
            raise InvalidSettings(f"{path}: there is no setting named {key}", remedy=f"did you mean {meant}?")
    fields = {key: value for key, value in table.items() if key in known} | ({"offline": True} if offline else {})
    try:
        return ModelsConfig(**fields)
    except ValidationError as error:
        raise invalid_settings(error) from None


def invalid_settings(error: ValidationError) -> InvalidSettings:
    problem = error.errors(include_input=False)[0]
    where = ".".join(map(str, problem["loc"]))
    reason = "there is no such setting" if problem["type"] in UNKNOWN_KEY else problem["msg"]
    return InvalidSettings(f"{where}: {reason}" if where else reason)


def read_settings_text(path: Path) -> str:
    """The text of a config file or a key file, with plain line ends."""
    try:
        return decode_text(path.read_bytes()).replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    except OSError as error:
        raise InvalidSettings(f"{path}: {error.strerror}") from None
    except UnreadableText as error:
        raise InvalidSettings(f"{path}: {error}") from None


def read_config_file(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(read_settings_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidSettings(f"{path}: {error}") from None
    table = {key.replace("-", "_"): value for key, value in table.items()}
    if isinstance(listed := split_at_commas(table.get("vocabulary")), list):
        table["vocabulary"] = [_beside(path.parent, spec) for spec in listed]
    return table


def _beside(folder: Path, given: Any) -> Any:
    """A path in a config file is relative to that file."""
    try:
        spec: VocabularySpec = TypeAdapter(GivenVocabulary).validate_python(given)
    except ValidationError:
        return given
    if spec.chat_template:
        spec = replace(spec, chat_template=(folder / spec.chat_template).absolute())
    is_file = spec.source.lower() not in known_names() and os.path.exists(folder / spec.source)  # noqa: PTH110
    if not is_file or (path := str((folder / spec.source).absolute())) == spec.source:
        return spec
    return replace(spec, source=path, vllm_model=spec.vllm_model or spec.source)
