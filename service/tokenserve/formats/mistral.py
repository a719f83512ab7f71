"""Mistral's own files, as mistral-common reads them: tekken.json, and a folder that is not transformers'."""

import re
from binascii import a2b_base64
from collections.abc import Collection
from dataclasses import replace
from fnmatch import filter as matching

from tokenserve.engine import Vocabulary
from tokenserve.engine.pipeline import Pipeline
from tokenserve.errors import InvalidVocabulary
from tokenserve.formats.fields import Json, checked_id, get, get_optional
from tokenserve.formats.file_set import VocabularyFile
from tokenserve.formats.image_settings import ImageSettings
from tokenserve.formats.model_files import ChatFormatSpec, ModelFiles
from tokenserve.formats.padding import BASE_SETTINGS, with_padding_settings
from tokenserve.formats.ranks import ranked_pipeline

VERSIONED_NAME = re.compile(r".*\.model\.(v\d+)(?:m\d+)?")
# Files from before version 7 do not list their special tokens.
EARLY_TEKKEN_TOKENS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] [/TOOL_RESULTS] [TOOL_CALLS] "
    "[IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]"
)


def load_tekken(file: VocabularyFile) -> ModelFiles:
    document = file.document or {}
    model = file.describe("tekken", _tekken_pipeline(document), "mistral-common", file.folder_config())
    if file.in_folder:
        return with_mistrals_padding(model)
    version = get_optional(document["config"], "version", str)
    settings = get(document, "model_settings_builder", dict, {})
    of_images = document.get("multimodal") or document.get("image")
    images = ImageSettings(image_processor=of_images, image_processor_file=file.path.name)
    return replace(model, chat_format=ChatFormatSpec("mistral", version=version, settings=settings), images=images)


def _tekken_pipeline(document: Json) -> Pipeline:
    config = get(document, "config", dict)
    size, shift = (checked_id(get(config, key, int)) for key in ("default_vocab_size", "default_num_special_tokens"))
    entries = get(document, "vocab", list)[: max(size - shift, 0)]
    names = [get(token, "token_str", str) for token in get(document, "special_tokens", list, [])]
    names = names or EARLY_TEKKEN_TOKENS.split()
    if shift + len(entries) != size or len(names) > shift:
        raise InvalidVocabulary("the tokens listed do not match the sizes in config")
    if any(get(entry, "rank", int) != rank for rank, entry in enumerate(entries)):
        raise InvalidVocabulary("the ranks in vocab do not count up from 0")
    try:
        tokens = [a2b_base64(get(entry, "token_bytes", str), strict_mode=True) for entry in entries]
    except ValueError:
        raise InvalidVocabulary("a token's token_bytes is not Base64") from None
    special = {names[id] if id < len(names) else f"<SPECIAL_{id}>": id for id in range(shift)}
    first = [special["<s>"]] if "<s>" in special else []
    return ranked_pipeline(Vocabulary([*[None] * shift, *tokens]), get(config, "pattern", str), special, first)


def with_mistrals_padding(model: ModelFiles) -> ModelFiles:
    """transformers' class for a folder in Mistral's format has settings of its own, and reads no config."""
    return replace(model, pipeline=with_padding_settings(model.pipeline, BASE_SETTINGS | {"padding_side": "left"}))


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


def sentencepiece_image_settings(file_name: str) -> ImageSettings:
    """Its name tells these too. m1 is the only version of them."""
    settings = {"image_patch_size": 16, "max_image_size": 1024} if file_name.endswith("m1") else None
    return ImageSettings(image_processor=settings, image_processor_file=file_name)


def sentencepiece_chat_format(file_name: str) -> ChatFormatSpec:
    """Only its name tells one of Mistral's files, and the version of its format."""
    named = VERSIONED_NAME.fullmatch(file_name)
    return ChatFormatSpec("mistral", version=named[1]) if named else ChatFormatSpec()
