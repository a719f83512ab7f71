"""A chat's messages as Mistral's turns, in which neighbours of one role are joined."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from tokenserve.base.budget import tick
from tokenserve.base.fields import optional, required
from tokenserve.base.frozen import frozen
from tokenserve.chat.chat import Chat, Json
from tokenserve.chat.formats.base import refusal
from tokenserve.chat.parts import calls_of, parts_of, reasoning_of, role_of, unsupported
from tokenserve.errors import excerpt

ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant", "tool": "tool"}
ID_CHARS = 9
BLANK_LINE = "\n\n"


class Thought(NamedTuple):
    text: str
    is_closed: bool = True


@frozen
class Picture:
    message: int  # The index of the message that has it.


Chunk = str | Thought | Picture


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: object


@dataclass(slots=True)
class Turn:
    role: str
    chunks: list[Chunk]  # No text is empty, and no two texts are neighbours.
    calls: list[ToolCall] = field(default_factory=list)
    call_id: str = ""  # This and the name are those of a tool's result.
    name: str | None = None
    has_content: bool = True  # A system message of one empty part has, although it has no chunks.
    messages: range = range(0)  # The indexes of the messages that a user's or an assistant's turn joins.

    @property
    def text(self) -> str:
        """All that a turn says, where it may have neither thoughts nor images."""
        if self.has_images:
            raise refusal(f"it has no place for an image in a message of the {self.role}")
        if self.has_thoughts:
            raise refusal(f"it has no place for thinking in a message of the {self.role}")
        return "".join(map(str, self.chunks))

    @property
    def has_thoughts(self) -> bool:
        return any(isinstance(chunk, Thought) for chunk in self.chunks)

    @property
    def has_images(self) -> bool:
        return Picture in map(type, self.chunks)


def turns_of(chat: Chat, version: int) -> list[Turn]:
    between_parts = "" if version >= 15 else BLANK_LINE
    turns: list[Turn] = []
    unanswered: list[str] = []
    for role, run in groupby(enumerate(chat.messages), _role):
        if role in ("user", "assistant"):
            messages = list(run)
            calls = [call for at, message in messages for call in _calls(message, at)] if role == "assistant" else []
            chunks = _joined(messages, between_parts, chat.image_marker)
            if len(chunks) == 2 and isinstance(chunks[0], str) and isinstance(chunks[1], Picture):
                chunks.reverse()  # A lone image always goes before its text.
            turns.append(Turn(role, chunks, calls, messages=range(messages[0][0], messages[-1][0] + 1)))
            unanswered += [call.id for call in calls]
            continue
        singles = [_single(role, message, at, between_parts, chat.image_marker) for at, message in run]
        if role == "tool":
            if version >= 11:
                order = {id: rank for rank, id in enumerate(unanswered)}
                singles.sort(key=lambda result: order.get(result.call_id, len(unanswered)))
            unanswered.clear()
        turns += singles
    return turns


def _role(indexed: tuple[int, Json]) -> str:
    at, message = indexed
    if (role := role_of(message, at)) not in ROLES:
        raise refusal(f"it has no role {excerpt(role)}")
    return ROLES[role]


def _single(role: str, message: Json, at: int, between_parts: str, image_marker: str | None) -> Turn:
    call_id, name = (optional(message, key, str, f"messages[{at}]") for key in ("tool_call_id", "name"))
    chunks = _joined([(at, message)], between_parts, image_marker)
    return Turn(role, chunks, call_id=(call_id or "")[-ID_CHARS:], name=name, has_content=bool(message.get("content")))


def _calls(message: Json, at: int) -> Iterator[ToolCall]:
    for call in calls_of(message, at):
        tick()
        function, within = call["function"], f"messages[{at}].tool_calls"
        id = optional(call, "id", str, within) or ""
        yield ToolCall(id[-ID_CHARS:], required(function, "name", str, within), function.get("arguments"))


def _joined(messages: list[tuple[int, Json]], between_parts: str, image_marker: str | None) -> list[Chunk]:
    chunks: list[Chunk] = []
    texts: list[str] = []
    for at, message in messages:
        tick()
        separator = BLANK_LINE
        for chunk in _chunks(message, at, image_marker):
            if not isinstance(chunk, str):
                chunks += ["".join(texts), chunk] if texts else [chunk]
                texts = []
            elif chunk:
                texts += [separator, chunk] if texts else [chunk]
                separator = between_parts
    return [*chunks, "".join(texts)] if texts else chunks


def _chunks(message: Json, at: int, image_marker: str | None) -> Iterator[Chunk]:
    if message["role"] == "assistant" and (reasoning := reasoning_of(message, at)) is not None:
        yield Thought(reasoning)
    for kind, text, given in parts_of(message.get("content"), f"messages[{at}].content", image_marker):
        if kind == "tool_reference":
            raise unsupported(kind, f"messages[{at}].content")
        if kind == "image":
            yield Picture(at)
        else:
            yield Thought(text, given.get("closed") is not False) if kind == "thinking" else text
