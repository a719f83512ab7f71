"""Tells the lines of each provider's batch files, whose requests have a lower price."""

from tokenserve.base.fields import Json, object_in
from tokenserve.errors import InvalidLog, excerpt

APIS = {
    "/v1/chat/completions": "openai-chat",
    "/chat/completions": "openai-chat",
    "/v1/responses": "openai-responses",
    "/v1/completions": "openai-completions",
    "/v1/embeddings": "openai-embeddings",
}
MARKER_KEYS = ("custom_id", "url", "key", "processed_time", "recordId")
GEMINIS_KEYS = {"key", "request", "response", "error", "status", "processed_time"}


def is_from_a_batch(record: Json) -> bool:
    """Other logs have fields such as custom_id and key too, so the shape around those must match."""
    if record.keys().isdisjoint(MARKER_KEYS):
        return False
    if "recordId" in record:
        return "modelInput" in record
    if "contents" in object_in(record.get("request")) or "usageMetadata" in object_in(record.get("response")):
        return "processed_time" in record or record.keys() <= GEMINIS_KEYS
    if "url" in record:
        # A proxy's log has a url and a body too, but with the reply beside them.
        return isinstance(record.get("body"), dict) and "response" not in record
    is_openais_result = {"status_code", "body"} <= object_in(record.get("response")).keys()
    is_anthropics = isinstance(record.get("params"), dict) or "message" in object_in(record.get("result"))
    return "custom_id" in record and (is_openais_result or is_anthropics)


def api_of(record: Json) -> str | None:
    """The API that a batch's request is for, where its line says."""
    if "url" not in record:
        return "anthropic" if "params" in record else None
    if str(record["url"]) not in APIS:
        raise InvalidLog(f"requests to {excerpt(record['url'])} cannot be counted")
    return APIS[record["url"]]
