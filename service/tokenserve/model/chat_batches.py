"""Many chats at once, as a data set has them: finished, and in OpenAI's form or ShareGPT's."""

import json
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from tokenserve.base.arguments import as_json_value
from tokenserve.base.records.arrow_values import converter_for
from tokenserve.base.records.chats import CHAT_NAMES, ChatCell, ChatCells
from tokenserve.chat.chat import Chat, Json
from tokenserve.chat.wire.completions import read_chat_completion
from tokenserve.engine.batches.batch import Part
from tokenserve.errors import InvalidField, NoChatTemplate, TokenserveError, UnreadableText

Result = TypeVar("Result")
Encoded = tuple["array[int]", bytearray | None]  # A chat's ids, and perhaps its assistant's mask.

PART_TOKENS = 1 << 20


def map_chats(work: Callable[[Json], Result], chats: Iterable[Any], shared: Json) -> Iterator[Result | None]:
    """`work` is given each chat's fields, over those that all share. An error says which chat it is about."""
    is_from_a_file = isinstance(chats, ChatCells)
    for cell in chats if is_from_a_file else _cells_of(chats):
        if cell is None:
            yield None
            continue
        try:
            fields = {"add_generation_prompt": False} | shared | (own := cell.fields())
            if isinstance(arguments := own.get("chat_template_kwargs"), dict):
                fields["chat_template_kwargs"] = (shared.get("chat_template_kwargs") or {}) | arguments
            result = work(fields)
        except TokenserveError as error:
            if is_from_a_file:
                remedy = "name a chat model with --model" if isinstance(error, NoChatTemplate) else error.remedy
                raise UnreadableText(f"{cell.place}: {error.cause}", remedy=remedy) from None
            raise error.prefixed(f"{cell.place}: ") from None
        yield result


def chat_as_written(fields: Json) -> Chat:
    """A server rewrites a request's tools and calls, but a trainer gives the template what the data has."""
    chat = read_chat_completion(fields)
    chat.is_as_written = True
    chat.messages = [each if len(each) == 2 else _with_reasoning_aliases(each) for each in chat.messages]
    return chat


def _with_reasoning_aliases(message: Json) -> Json:
    """Data sets have three names for reasoning, and transformers fills in the two that templates read."""
    found = next((message[key] for key in ("reasoning_content", "thinking", "reasoning") if key in message), None)
    return message if found is None else {"thinking": found} | message | {"reasoning_content": found}


def as_request(fields: Json) -> Json:
    """A chat as a provider's API takes it: with no weights, and with each call's arguments as a string."""

    def call(given: Json) -> Json:
        if isinstance(arguments := given["function"]["arguments"], str):
            return given
        return given | {"function": given["function"] | {"arguments": json.dumps(arguments, ensure_ascii=False)}}

    messages = [{key: value for key, value in each.items() if key != "weight"} for each in fields["messages"]]
    for message in messages:
        if "tool_calls" in message:
            message["tool_calls"] = list(map(call, message["tool_calls"]))
    request = fields | {"messages": messages}
    if request.get("add_generation_prompt") is False:
        del request["add_generation_prompt"]  # A provider bills every request for the start of a reply.
    return request


def parts_of(rows: Iterable[Encoded | None], has_mask: bool, limit: int | None, keeps_end: bool) -> Iterator[Part]:
    """The rows end to end, each cut to the limit."""
    part = None
    for row in rows:
        if part is None:
            part = Part(array("I"), array("I", [0]), bytearray(), bytearray())
            part.assistant_mask = bytearray() if has_mask else None
        ids, mask = row or (array("I"), None)
        excess = 0 if limit is None else max(len(ids) - limit, 0)
        kept = slice(excess, None) if keeps_end else slice(len(ids) - excess)
        part.ids += ids[kept]
        part.offsets.append(len(part.ids))
        part.nulls.append(row is None)
        if part.truncated is not None:
            part.truncated.append(excess > 0)
        if mask and part.assistant_mask is not None:
            part.assistant_mask += mask[kept]
        if len(part.ids) >= PART_TOKENS:
            yield part
            part = None
    if part is not None:
        yield part


def _cells_of(chats: Any) -> Iterator[ChatCell | None]:
    if isinstance(chats, str | bytes | Mapping | set) or hasattr(chats, "columns"):
        raise TypeError(f"chats must be a list or one column of chats or rows, not {type(chats).__name__}")
    convert = None
    if hasattr(chats, "to_arrow"):  # polars
        chats = chats.to_arrow()
    if hasattr(chats, "to_pylist"):
        chats, convert = chats.to_pylist(), converter_for(chats.type)
    for index, given in enumerate(chats):
        place = f"chats[{index}]"
        try:
            chat = as_json_value(convert(given) if convert else given, "a chat")
        except InvalidField as error:
            raise error.prefixed(f"{place}: ") from None
        if not isinstance(chat, dict):
            yield None if chat is None else ChatCell(chat, {}, place)
        elif name := next((name for name in CHAT_NAMES if name in chat), None):
            yield None if chat[name] is None else ChatCell(chat[name], chat, place)
        else:
            remedy = "give a list of chats, each a list of messages or a row with messages or conversations"
            raise InvalidField(f"{place} is not a chat", remedy=remedy, param="chats")
