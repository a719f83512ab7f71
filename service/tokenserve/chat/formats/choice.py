"""Gives a model the chat format that its files call for. Each is imported only when a model needs it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tokenserve.chat.formats.base import ChatFormat, NoFormat
from tokenserve.errors import InvalidVocabulary
from tokenserve.formats.end_tokens import END_TOKENS
from tokenserve.formats.model_files import ModelFiles

if TYPE_CHECKING:
    from tokenserve.chat.formats.jinja.format import JinjaFormat


def operators_format_for(files: ModelFiles, variables: Mapping[str, Any]) -> ChatFormat:
    """For a template that the operator gave. A vocabulary with no config may not tell which tokens it needs."""
    format = _jinja_format_for(files, variables)
    for name in END_TOKENS:
        if name in format.variables and name not in variables and not files.config:
            raise InvalidVocabulary(
                f"the template uses {name}, and the vocabulary does not say which token that is",
                remedy=f'give {name} in chat_template_kwargs ("" if there is none), or load the model\'s folder',
            )
    return format


def chat_format_for(files: ModelFiles, variables: Mapping[str, Any]) -> ChatFormat:
    special_tokens = {token.content: token.id for token in files.pipeline.added_tokens}
    match files.renderer.name:
        case "jinja" if files.chat_templates.keys() & {"default", "tool_use"}:
            return _jinja_format_for(files, variables)
        case "jinja" if files.format == "tekken":
            return NoFormat("the folder has no chat template, nor the consolidated.safetensors of Mistral's own format")
        case "jinja":
            return NoFormat()
        case "llama.cpp" if files.chat_templates:
            from tokenserve.chat.formats.llama_cpp.format import LlamaCppFormat

            return LlamaCppFormat(files, variables)
        case "llama.cpp":
            return NoFormat()
        case "ollama":
            return NoFormat("Ollama renders its chats with Go's templates or in code, which tokenserve cannot match")
        case "harmony":
            from tokenserve.chat.formats.harmony.format import HarmonyFormat

            return HarmonyFormat(special_tokens)
        case "mistral":
            from tokenserve.chat.formats.mistral.format import MistralFormat

            return MistralFormat(files.renderer, special_tokens)
        case "deepseek_v32":
            from tokenserve.chat.formats.deepseek.v32 import DeepSeek32Format

            return DeepSeek32Format(variables)
        case "deepseek_v4":
            from tokenserve.chat.formats.deepseek.v4 import DeepSeek4Format

            return DeepSeek4Format(variables)
        case name:
            return NoFormat(
                f"vLLM renders chats for {name} in code, not by a template, and tokenserve lacks that format"
            )


def _jinja_format_for(files: ModelFiles, variables: Mapping[str, Any]) -> "JinjaFormat":
    from tokenserve.chat.formats.jinja.format import JinjaFormat
    from tokenserve.chat.formats.jinja.sanitizing import SETTING, SanitizingFormat

    if files.config.get(SETTING):
        return SanitizingFormat(files, variables)
    return JinjaFormat(files.chat_templates, variables)
