"""Which of vLLM's renderers a model's files call for."""

import re
from collections.abc import Collection
from fnmatch import filter as matching

from tokenserve.formats.fields import Json, get, get_optional
from tokenserve.formats.model_files import Renderer

# vLLM renders these models' chats in code, and ignores their templates.
BY_ARCHITECTURE = {
    "DeepseekV32ForCausalLM": "deepseek_v32",
    "DeepseekV4ForCausalLM": "deepseek_v4",
    "DeepseekV4ForConditionalGeneration": "deepseek_v4",
    "DeepseekV41ForCausalLM": "deepseek_v41",
    "HYV4VLForConditionalGeneration": "hy_v4",
    "KimiK3ForConditionalGeneration": "kimi_k3",
    "KimiK31ForConditionalGeneration": "kimi_k3",
}
VERSIONED_NAME = re.compile(r".*\.model\.(v\d+)(?:m\d+)?")


def renderer_for(model_config: Json) -> Renderer:
    """vLLM tells Harmony by the model's type, and the others by the architecture. A config may lack that."""
    model_type, architectures = str(model_config.get("model_type")), model_config.get("architectures")
    first = str(architectures[0]) if isinstance(architectures, list) and architectures else ""
    if model_type == "gpt_oss":
        return Renderer("harmony")
    if first.startswith("Inkling"):
        return Renderer("inkling")
    by_type = model_type if model_type in BY_ARCHITECTURE.values() and not first else "jinja"
    return Renderer(BY_ARCHITECTURE.get(first, by_type))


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


def tekken_renderer(document: Json) -> Renderer:
    version = get_optional(get(document, "config", dict), "version", str)
    return Renderer("mistral", version, get_optional(document, "model_settings_builder", dict) or {})


def sentencepiece_renderer(file_name: str) -> Renderer:
    """Only its name tells one of Mistral's files, and the version of its format."""
    named = VERSIONED_NAME.fullmatch(file_name)
    return Renderer("mistral", named[1]) if named else Renderer()
