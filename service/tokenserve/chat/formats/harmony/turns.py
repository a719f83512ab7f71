"""A chat's messages as Harmony's, each of which has an author, a channel and perhaps a recipient."""

from collections.abc import Iterator
from typing import NamedTuple

from tokenserve.base.budget import tick
from tokenserve.base.fields import optional, required
from tokenserve.base.json.writer import to_json
from tokenserve.chat.chat import Chat, Json
from tokenserve.chat.parts import calls_of, parts_of, reasoning_of, role_of
from tokenserve.errors import InvalidField, excerpt

INSTRUCTING_ROLES = ("system", "developer")
ITEM_PARTS = ("input_text", "output_text")
VLLM_KEYS = {"reasoning", "task", "tools"}


class Turn(NamedTuple):
    author: str  # Of a result, the function's name.
    texts: list[str]  # Each is tokenized on its own.
    channel: str | None = None
    recipient: str | None = None
    message: int | None = None  # The index of the assistant's message that it is part of.

    @property
    def is_call(self) -> bool:
        return self.recipient not in (None, "assistant")


def texts_in(chat: Chat, at: int) -> list[str]:
    """Harmony takes thinking, refusals and references to tools for empty texts."""
    if type(content := chat.messages[at].get("content")) is str:
        return [content]
    parts = parts_of(content, f"messages[{at}].content")
    role = chat.messages[at].get("role")
    # vLLM refuses any other message that it cannot read, so that one may as well keep its text.
    may_be_lost = not chat.is_itemized and (role == "tool" or (at == 0 and role in INSTRUCTING_ROLES))
    if may_be_lost and has_unreadable_parts(chat.messages[at], at):
        return []
    return [text if kind.endswith("text") else "" for kind, text, _ in parts]


def has_unreadable_parts(message: Json, at: int) -> bool:
    """vLLM cannot read parts that all have the types of a Responses request, unless the message has a key of vLLM's."""
    if message.keys() & VLLM_KEYS or (message.get("role") == "tool" and "name" in message):
        return False
    parts = parts_of(message.get("content"), f"messages[{at}].content")
    return all(given.get("type") in ITEM_PARTS for _, _, given in parts)


def instructions(text: str) -> str:
    return f"# Instructions\n\n{text}"


def turns_of(chat: Chat, first: int) -> list[Turn]:
    """The messages from `first` on. The reasoning that led to an answer is not shown again."""
    turns = list(_from_items(chat, first) if chat.is_itemized else _from_messages(chat, first))
    # A finished chat's last answer keeps its reasoning, which the model is to learn.
    earlier = turns[:-1] if chat.is_finished else turns
    last_answer = max((at for at, turn in enumerate(earlier) if turn.channel == "final"), default=0)
    return [turn for at, turn in enumerate(turns) if at >= last_answer or turn.channel != "analysis"]


def _from_messages(chat: Chat, first: int) -> Iterator[Turn]:
    names = {
        optional(call, "id", str, f"messages[{at}].tool_calls"): call["function"].get("name")
        for at, message in enumerate(chat.messages)
        if message.get("role") == "assistant"
        for call in calls_of(message, at)
    }
    for at, message in enumerate(chat.messages[first:], first):
        tick()
        role, texts = role_of(message, at), texts_in(chat, at)
        if role == "assistant":
            turns = _assistant(message, at, texts)
            yield from (turn._replace(message=at) for turn in turns) if chat.trace else turns
        elif role == "tool":
            yield _result(names.get(optional(message, "tool_call_id", str, f"messages[{at}]")) or "", texts)
        elif role not in INSTRUCTING_ROLES:
            yield _user(role, texts, at)
        elif texts:
            yield Turn("developer", [instructions("".join(texts))])


def _assistant(message: Json, at: int, texts: list[str]) -> Iterator[Turn]:
    calls, reasoning = calls_of(message, at), reasoning_of(message, at)
    if calls and any(texts):
        yield Turn("assistant", ["".join(texts)], "commentary")
    if reasoning:
        yield Turn("assistant", [reasoning], "analysis")
    yield from (_call(call, at) for call in calls)
    # vLLM looks only at an answer's first part to tell whether it is empty.
    if not calls and texts and texts[0]:
        yield Turn("assistant", texts, "final")


def _from_items(chat: Chat, first: int) -> Iterator[Turn]:
    """An assistant's item is kept even if it is empty."""
    for at, message in enumerate(chat.messages[first:], first):
        tick()
        role, texts = role_of(message, at), texts_in(chat, at)
        if "tool_calls" in message:
            yield _call(message["tool_calls"][0], at)
        elif "tool_call_id" in message:
            yield _result(message["name"], texts)
        elif "reasoning_content" in message:
            reasoning = message["reasoning_content"]
            yield Turn(role, []) if reasoning is None else Turn(role, [reasoning], "analysis")
        elif role == "assistant":
            yield Turn(role, texts, "final")
        elif role not in INSTRUCTING_ROLES:
            yield _user(role, texts, at)
        elif any(texts):
            yield Turn("developer", [instructions("".join(texts))])


def _user(role: str, texts: list[str], at: int) -> Turn:
    if role != "user":
        raise InvalidField(f"this model's chat format has no role {excerpt(role)}", param=f"messages[{at}].role")
    return Turn(role, texts)


def _call(call: Json, at: int) -> Turn:
    name = required(call["function"], "name", str, f"messages[{at}].tool_calls")
    arguments = call["function"].get("arguments")
    if not isinstance(arguments, str | None):
        arguments = to_json(arguments, ensure_ascii=True)
    return Turn("assistant", [arguments or ""], "commentary", f"functions.{name}")


def _result(name: str, texts: list[str]) -> Turn:
    return Turn(name, ["".join(texts)], "commentary", "assistant")
