"""Which API a body was written for, and which model it names."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from tokenserve.base.fields import Json, objects_in
from tokenserve.billing.model_identity import ModelIdentity
from tokenserve.catalog.model_names import hosted_table, in_googles_api
from tokenserve.errors import InvalidField

Api = Literal["openai-chat", "openai-responses", "openai-completions", "openai-embeddings", "anthropic", "gemini"]

GEMINI_WRAPPERS = ("generateContentRequest", "generate_content_request")
# What only one of the two APIs that take `messages` has, by where it stands. A body with markers of both is OpenAI's,
# since gateways take Anthropic's options there. `thinking` alone is none: DeepSeek's and GLM's clients send it too.
OPENAI_MARKERS = {
    "request": {"functions", "response_format"},
    "tool": {"function"},
    "message": {"tool_calls", "tool_call_id"},
    "part": {"image_url"},
}
ANTHROPIC_MARKERS = {
    "request": {"system", "output_config", "output_format"},
    "thinking": {"budget_tokens"},
    "tool": {"input_schema"},
    "part": {"source", "tool_use_id", "input", "signature"},
}
ANTHROPIC_THINKING_TYPES = ("adaptive", "between_tools")


def detect_api(body: Json, identity: ModelIdentity, takes_chats: bool) -> Api:
    """By the body's shape and, where that fits two, by the model."""
    if _is_geminis(body):
        return "gemini"
    if "messages" in body:
        return _api_of_messages(body, identity)
    if body.keys() & {"input", "instructions"}:
        return "openai-embeddings" if _asks_for_embeddings(body, identity, takes_chats) else "openai-responses"
    if "prompt" not in body:
        cause = "the body has no messages, input, prompt or contents"
        raise InvalidField(cause, remedy="give a provider's request as it is")
    # On Responses, a prompt is an object that names a stored one. A chat model reads a text as a user's message.
    is_completed = identity.is_open or re.match(hosted_table()["completion_models"], identity.name)
    is_plain = isinstance(body["prompt"], list) or (isinstance(body["prompt"], str) and is_completed)
    return "openai-completions" if is_plain else "openai-responses"


def model_of(body: Json, override: str | None) -> str:
    wrapped = (body[key].get("model") for key in GEMINI_WRAPPERS if isinstance(body.get(key), dict))
    if not isinstance(name := override or body.get("model") or next(wrapped, None), str):
        remedy = "give one in the body, or as the model option"
        raise InvalidField("the request names no model", remedy=remedy, param="model")
    return in_googles_api(name) if _is_geminis(body) else name


def _is_geminis(body: Json) -> bool:
    return not body.keys().isdisjoint(("contents", *GEMINI_WRAPPERS))


def _asks_for_embeddings(body: Json, identity: ModelIdentity, takes_chats: bool) -> bool:
    given = body.get("input")
    if "embedding" in identity.name or body.keys() & {"encoding_format", "dimensions"}:
        return True
    if isinstance(given, list):
        return bool(given) and not isinstance(given[0], dict)
    return isinstance(given, str) and "instructions" not in body and not takes_chats


def _api_of_messages(body: Json, identity: ModelIdentity) -> Api:
    is_anthropics = identity.provider == "anthropic"
    for place, fields in _places(body):
        if _has_any(fields, OPENAI_MARKERS.get(place, ())):
            return "openai-chat"
        is_anthropics |= _has_any(fields, ANTHROPIC_MARKERS.get(place, ()))
        is_anthropics |= place == "thinking" and fields.get("type") in ANTHROPIC_THINKING_TYPES
    return "anthropic" if is_anthropics else "openai-chat"


def _has_any(fields: Json, names: Iterable[str]) -> bool:
    return any(fields.get(name) is not None for name in names)


def _places(body: Json) -> Iterator[tuple[str, Json]]:
    yield "request", body
    yield from (("thinking", each) for each in objects_in([body.get("thinking")]))
    yield from (("tool", tool) for tool in objects_in(body.get("tools")))
    for message in objects_in(body["messages"]):
        yield "message", message
        yield from (("part", part) for part in objects_in(message.get("content")))
