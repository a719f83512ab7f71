"""A line of a request file, a batch file or a log: the request, and any usage that was recorded with it."""

from dataclasses import dataclass
from typing import Any

from tokenserve.billing.conversation import Json
from tokenserve.billing.prices import Usage
from tokenserve.errors import InvalidField, excerpt

BATCH_APIS = {
    "/v1/chat/completions": "openai-chat",
    "/v1/responses": "openai-responses",
    "/v1/embeddings": "openai-embeddings",
}


@dataclass(frozen=True, slots=True)
class Logged:
    request: Json
    usage: Usage | None = None
    api: str | None = None
    tier: str | None = None


def read_line(record: Json, request_field: str | None, usage_field: str | None) -> Logged:
    usage = _usage(_at(record, usage_field)) if usage_field else None
    if request_field:
        if not isinstance(request := _at(record, request_field), dict):
            raise InvalidField(f"it has no object at {excerpt(request_field)}")
        return Logged(request, usage)
    if isinstance(record.get("body"), dict) and "url" in record:
        if str(record["url"]) not in BATCH_APIS:
            raise InvalidField(f"requests to {excerpt(record['url'])} cannot be counted")
        return Logged(record["body"], usage, BATCH_APIS[record["url"]], "batch")
    if isinstance(record.get("params"), dict) and "custom_id" in record:
        return Logged(record["params"], usage, "anthropic", "batch")
    return Logged(record, usage)


def _at(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _usage(given: object) -> Usage | None:
    """Any provider's usage object, or a bare number of input tokens."""
    if given is None:
        return None
    fields = given if isinstance(given, dict) else {"input_tokens": given}

    def number(*paths: str) -> int | None:
        found = next((value for path in paths if (value := _at(fields, path)) is not None), None)
        if found is not None and (type(found) is not int or not 0 <= found < 1 << 40):
            raise InvalidField(f"the usage has {excerpt(found)} where a number of tokens belongs")
        return found

    if (total := number("prompt_tokens", "input_tokens", "promptTokenCount")) is None:
        raise InvalidField("the usage has no prompt_tokens, input_tokens or promptTokenCount")
    output = number("completion_tokens", "output_tokens", "candidatesTokenCount")
    if thoughts := number("thoughtsTokenCount"):
        output = (output or 0) + thoughts
    read = number(
        "prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens", "cachedContentTokenCount"
    )
    written = number("cache_creation_input_tokens") or 0
    if read is None:
        read = number("cache_read_input_tokens") or 0
        # Anthropic alone leaves cached tokens out of its input.
        total += (read + written) * ("input_tokens" in fields)
    return Usage(total, read, written, output)
