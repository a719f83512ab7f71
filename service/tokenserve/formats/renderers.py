"""Which of vLLM's renderers a model's files call for."""

import re
from collections.abc import Collection
from fnmatch import filter as matching

from tokenserve.formats.fields import Json, get, get_optional
from tokenserve.formats.model_files import ChatFormatSpec

VERSIONED_NAME = re.compile(r".*\.model\.(v\d+)(?:m\d+)?")


def mistral_vocabulary(names: Collection[str]) -> str | None:
    """The vocabulary among a model's files, if they are in Mistral's own format.

    >>> mistral_vocabulary(["consolidated.safetensors", "tokenizer.json", "tokenizer.model.v3"])
    'tokenizer.model.v3'
    >>> mistral_vocabulary(["model.safetensors", "tekken.json"]) is None
    True
    """
    if not matching(names, "consolidated*.safetensors"):
        return None
    return "tekken.json" if "tekken.json" in names else max(matching(names, "tokenizer.model.v*"), default=None)


def tekken_chat_format(document: Json) -> ChatFormatSpec:
    version = get_optional(get(document, "config", dict), "version", str)
    return ChatFormatSpec("mistral", version=version, settings=get(document, "model_settings_builder", dict, {}))


def sentencepiece_chat_format(file_name: str) -> ChatFormatSpec:
    """Only its name tells one of Mistral's files, and the version of its format."""
    named = VERSIONED_NAME.fullmatch(file_name)
    return ChatFormatSpec("mistral", version=named[1]) if named else ChatFormatSpec()
