"""Which API a body was written for."""

from collections.abc import Callable
from typing import Literal

from tokenserve.billing.apis import anthropic, gemini, openai
from tokenserve.billing.conversation import Conversation, Json
from tokenserve.billing.meter import Meter
from tokenserve.errors import InvalidField

Api = Literal["openai-chat", "openai-responses", "openai-embeddings", "anthropic", "gemini"]

READERS: dict[str, Callable[[Json, Meter], Conversation]] = {
    "openai-chat": openai.read_chat,
    "openai-responses": openai.read_responses,
    "anthropic": anthropic.read_messages,
    "gemini": gemini.read_contents,
}
ANTHROPIC_SIGNS = {"system", "thinking", "output_config", "input_schema", "source", "tool_use_id", "input"}
OPENAI_SIGNS = {"function", "functions", "response_format", "tool_calls", "tool_call_id", "image_url"}
SIGNS = ANTHROPIC_SIGNS | OPENAI_SIGNS


def detect_api(body: Json, model: str, provider: str, is_open: bool = False) -> Api:
    """By the body's shape and, where that fits two, by the model's provider."""
    if body.keys() & {"contents", "generateContentRequest", "generate_content_request"}:
        return "gemini"
    if "messages" not in body:
        if not body.keys() & {"input", "instructions", "prompt"}:
            raise InvalidField(
                "the body has no messages, input or contents", remedy="give a provider's request as it is"
            )
        return "openai-embeddings" if "embedding" in model.lower() else "openai-responses"
    messages = _objects(body["messages"])
    inner = [*_objects(body.get("tools")), *messages, *(part for m in messages for part in _objects(m.get("content")))]
    # Only the signs are looked up, since a request may have a million other keys.
    keys = {sign for each in (body, *inner) for sign in each.keys() & SIGNS}
    if keys & OPENAI_SIGNS:
        return "openai-chat"
    if is_open and _has_openais_thinking(body, messages):
        keys.discard("thinking")
    return "anthropic" if keys or provider == "anthropic" else "openai-chat"


def _has_openais_thinking(body: Json, messages: list[Json]) -> bool:
    """DeepSeek's and GLM's clients send `thinking` in Chat Completions. Every Messages request has `max_tokens`."""
    has_openais_role = any(message.get("role") in ("developer", "tool") for message in messages)
    return "max_tokens" not in body or "reasoning_effort" in body or has_openais_role


def _objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
