"""The named log formats. To add one, write a subclass of `LogFormat`, list it here, and give it a row in the manual."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from tokenserve.base.plaintext import STANDARD_INPUT
from tokenserve.base.records.fields import plain_name
from tokenserve.billing.logs.formats.anthropic import AnthropicReplies, AnthropicStream
from tokenserve.billing.logs.formats.anthropic_usage import AnthropicUsage, ClaudeCodeAnalytics
from tokenserve.billing.logs.formats.base import LogFormat
from tokenserve.billing.logs.formats.batches import AnthropicBatch, BedrockBatch, GeminiBatch, OpenAIBatch
from tokenserve.billing.logs.formats.bedrock import ConverseReplies, InvocationLog
from tokenserve.billing.logs.formats.claude_code import ClaudeCode
from tokenserve.billing.logs.formats.codex import Codex
from tokenserve.billing.logs.formats.gemini import GeminiReplies
from tokenserve.billing.logs.formats.gemini_cli import GeminiCli
from tokenserve.billing.logs.formats.langchain import LangChainCallback, LangChainMessages
from tokenserve.billing.logs.formats.langsmith import LangSmithRuns
from tokenserve.billing.logs.formats.litellm import LiteLlmCalls, LiteLlmDays
from tokenserve.billing.logs.formats.ollama import OllamaReplies
from tokenserve.billing.logs.formats.openai import OpenAIReplies
from tokenserve.billing.logs.formats.openai_streams import OpenAIChunks, OpenAIEvents
from tokenserve.billing.logs.formats.openai_usage import OpenAIUsage
from tokenserve.billing.logs.formats.opencode import OpenCode
from tokenserve.billing.logs.formats.openrouter import OpenRouterActivity, OpenRouterGeneration
from tokenserve.billing.logs.formats.opentelemetry import Spans
from tokenserve.billing.logs.formats.vercel import VercelResults
from tokenserve.billing.logs.own.format import OwnLog
from tokenserve.errors import InvalidField, excerpt

# The first that recognizes a line reads it. A line that none does is read as one of a user's own log.
FORMATS: list[type[LogFormat]] = [
    # Agents' transcripts: Claude Code and Codex.
    ClaudeCode,
    Codex,
    # Agents' transcripts: Gemini CLI and OpenCode.
    GeminiCli,
    OpenCode,
    # Gateways, frameworks and traces.
    LiteLlmCalls,
    LiteLlmDays,
    LangSmithRuns,
    LangChainMessages,
    LangChainCallback,
    Spans,
    VercelResults,
    # Providers' usage reports and exports.
    OpenAIUsage,
    AnthropicUsage,
    ClaudeCodeAnalytics,
    OpenRouterGeneration,
    OpenRouterActivity,
    # Providers' batches, replies and streams.
    OpenAIBatch,
    AnthropicBatch,
    GeminiBatch,
    BedrockBatch,
    InvocationLog,
    OpenAIChunks,
    OpenAIReplies,
    OpenAIEvents,
    AnthropicReplies,
    AnthropicStream,
    GeminiReplies,
    ConverseReplies,
    OllamaReplies,
    OwnLog,
]


def format_named(name: str) -> type[LogFormat]:
    for format in FORMATS:
        if format.name == name:
            return format
    names = ", ".join(sorted(format.name for format in FORMATS))
    raise InvalidField(f"there is no log format {excerpt(name)}", remedy=f"they are {names}", param="log_format")


def formats_marked_by(keys: Iterable[str]) -> list[type[LogFormat]]:
    names = set(map(plain_name, keys))
    return [format for format in FORMATS if any(keys <= names for keys in _key_sets(format.markers))]


@cache
def _key_sets(markers: tuple[str, ...]) -> list[set[str]]:
    return [set(map(plain_name, keys.split())) for keys in markers]


def logs_in(folder: Path) -> list[Path] | None:
    return next((found for format in FORMATS if (found := format.logs_in(folder)) is not None), None)


def records_in(path: Path) -> Iterator[tuple[int, Any]] | None:
    # To look into a pipe would take from it.
    if path == STANDARD_INPUT or not path.is_file():
        return None
    return next(filter(None, (format.records_in(path) for format in FORMATS)), None)
