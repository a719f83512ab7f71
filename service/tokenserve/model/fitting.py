"""Fits a chat into a model's window by dropping its oldest turns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tokenserve.base.fields import Json, objects_in
from tokenserve.chat.images.reading_once import images_read_once
from tokenserve.errors import DoesNotFit

KEPT_ROLES = ("system", "developer")


@dataclass(frozen=True, slots=True)
class ChatTruncation:
    """The `messages` that are kept and their `count`, whether any were cut, and the indexes of those `dropped`."""

    messages: list[Json]
    count: int
    truncated: bool
    dropped: list[int]


def fit_chat(messages: list[Json], count: Callable[[list[Json]], int], room: int) -> ChatTruncation:
    """Keeps the most turns that fit in `room` tokens. For n turns it counts about log2(n) + 2 chats."""
    starts = [0, *_turn_starts(messages)]

    def without(turns: int) -> ChatTruncation:
        old, recent = messages[: starts[turns]], messages[starts[turns] :]
        kept = [message for message in old if message.get("role") in KEPT_ROLES] + recent
        dropped = [at for at, message in enumerate(old) if message.get("role") not in KEPT_ROLES]
        return ChatTruncation(kept, count(kept), bool(dropped), dropped)

    with images_read_once():
        if (best := without(0)).count <= room:
            return best
        too_few, enough = 0, len(starts) - 1
        if not enough or (best := without(enough)).count > room:
            raise DoesNotFit(best.count, limit=room)
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            if (tried := without(middle)).count <= room:
                best, enough = tried, middle
            else:
                too_few = middle
    return best


def _turn_starts(messages: list[Json]) -> Iterator[int]:
    """Where each turn but the first starts: at a user's message that stands between no call and its result.

    >>> list(_turn_starts([{"role": role} for role in ("system", "user", "assistant", "user", "tool", "user")]))
    [5]
    """
    last_result = _last_results(messages)
    open_until, has_turn = -1, False
    for at, message in enumerate(messages):
        open_until = max(open_until, last_result.get(at, -1))
        if message.get("role") == "user" and has_turn and at > open_until:
            yield at
        has_turn |= message.get("role") not in KEPT_ROLES


def _last_results(messages: list[Json]) -> dict[int, int]:
    """The index of the last result of each assistant's message. A result with no known id answers the latest."""
    callers: dict[str, int] = {}
    last_result, latest = {}, 0
    for at, message in enumerate(messages):
        if message.get("role") == "assistant":
            latest = at
            calls = objects_in(message.get("tool_calls"))
            callers |= {call["id"]: at for call in calls if isinstance(call.get("id"), str)}
        elif message.get("role") in ("tool", "function"):
            id = message.get("tool_call_id")
            last_result[callers.get(id, latest) if isinstance(id, str) else latest] = at
        elif any(part.get("type") == "tool_result" for part in objects_in(message.get("content"))):
            # Claude's chats may be in Anthropic's form, where a result is part of a user's message.
            last_result[latest] = at
    return last_result
