"""Fits a provider's request, in any of the providers' forms, to a number of tokens."""

from collections.abc import Callable

from tokenserve.base.fields import Json, objects_in
from tokenserve.billing.counting.apis.detection import GEMINI_WRAPPERS
from tokenserve.errors import InvalidField
from tokenserve.model.fitting import fit_chat

# Where each API keeps its turns: Chat Completions and Messages, Responses, and Gemini.
TURN_FIELDS = ("messages", "input", "contents")


def fit_request(body: Json, count: Callable[[Json], int], room: int) -> tuple[Json, list[int]]:
    """The request without its oldest turns, by the rules of `fit_chat`, and the indexes of the items that it lost.

    >>> turns = [{"role": role} for role in ("user", "model", "user")]
    >>> fit_request({"contents": turns}, lambda body: len(body["contents"]), room=2)
    ({'contents': [{'role': 'user'}]}, [0, 1])
    """
    if wrapper := next((name for name in GEMINI_WRAPPERS if isinstance(body.get(name), dict)), None):
        fitted, dropped = fit_request(body[wrapper], lambda inner: count(body | {wrapper: inner}), room)
        return body | {wrapper: fitted}, dropped
    field = next((name for name in TURN_FIELDS if isinstance(body.get(name), list)), None)
    if field is None or not all(isinstance(item, dict) for item in body[field]):
        if count(body) <= room:
            return body, []
        raise InvalidField("the request has no list of messages, so there are no turns to drop")

    def keeping(outlines: list[Json]) -> Json:
        return body | {field: [outline["item"] for outline in outlines]}

    outlines = [_outline(item) | {"item": item} for item in body[field]]
    result = fit_chat(outlines, lambda kept: count(keeping(kept)), room)
    return keeping(result.messages), result.dropped


def _outline(item: Json) -> Json:
    """As much of a Chat Completions message as it takes to tell where turns start."""
    kind = str(item.get("type"))
    parts = objects_in(given if isinstance(given := item.get("parts"), list) else [given])
    if kind.endswith("_output") or any("functionResponse" in part or "function_response" in part for part in parts):
        return {"role": "tool", "tool_call_id": item.get("call_id")}
    if kind.endswith("_call") or item.get("role") == "model":
        return {"role": "assistant", "tool_calls": [{"id": item.get("call_id")}]}
    return ({"role": "user"} | item) if "parts" in item else item  # Gemini lets a user's turn leave its role out.
