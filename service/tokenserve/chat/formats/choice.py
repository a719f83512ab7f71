"""The table of chat formats, and which of them a model's files call for."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from pkgutil import resolve_name
from typing import Any, NamedTuple

from tokenserve.chat.formats.base import ChatFormat, NoFormat
from tokenserve.formats.model_files import ModelFiles


class FormatEntry(NamedTuple):
    # What makes the format from a model's files and template variables. It is imported only when a model needs it.
    factory_path: str | None
    # Patterns for "MODEL_TYPE/ARCHITECTURE" in config.json. vLLM has code of its own for a model that matches one.
    models: tuple[str, ...] = ()
    refusal: str = "vLLM renders chats for {} in code, not by a template, and tokenserve lacks that format"


# The first row that matches a model's config wins. If none does, the vocabulary's loader has named the row.
CHAT_FORMATS = {
    "jinja": FormatEntry("jinja.format:for_model"),
    "llama.cpp": FormatEntry("llama_cpp.format:for_model"),
    "mistral": FormatEntry("mistral.format:MistralFormat"),
    "harmony": FormatEntry("harmony.format:HarmonyFormat", ("gpt_oss/*",)),
    "deepseek_v32": FormatEntry("deepseek.v32:DeepSeek32Format", ("*/DeepseekV32ForCausalLM", "deepseek_v32/")),
    "deepseek_v4": FormatEntry(
        "deepseek.v4:DeepSeek4Format",
        ("*/DeepseekV4ForCausalLM", "*/DeepseekV4ForConditionalGeneration", "deepseek_v4/"),
    ),
    "deepseek_v41": FormatEntry("deepseek.v41:DeepSeek41Format", ("*/DeepseekV41ForCausalLM", "deepseek_v41/")),
    "hy_v4": FormatEntry("jinja.format:for_model_of_strings", ("*/HYV4VLForConditionalGeneration", "hy_v4_vl/")),
    "inkling": FormatEntry(None, ("*/Inkling*",)),
    "kimi_k2": FormatEntry("jinja.kimi:for_k2"),
    "kimi_k25": FormatEntry("jinja.kimi:for_k25"),
    "kimi_k3": FormatEntry(None, ("*/KimiK3ForConditionalGeneration", "*/KimiK31ForConditionalGeneration", "kimi_k3/")),
    "ollama": FormatEntry(
        None, (), "Ollama renders its chats with Go's templates or in code, which tokenserve cannot match"
    ),
}


def format_name(files: ModelFiles) -> str:
    model = files.chat_format.model
    matching = (name for name, row in CHAT_FORMATS.items() if any(fnmatchcase(model, each) for each in row.models))
    return next(matching, files.chat_format.name)


def make_format(name: str, files: ModelFiles, variables: Mapping[str, Any]) -> ChatFormat:
    if (row := CHAT_FORMATS[name]).factory_path is None:
        return NoFormat(row.refusal.format(name))
    if name == "jinja" and not files.chat_templates and files.file_format != "tekken":
        return NoFormat()  # It spares importing Jinja.
    made: ChatFormat = resolve_name(f"{__package__}.{row.factory_path}")(files, variables)
    return made
