"""The one value that every way of sending a chat becomes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, Literal, TypedDict

from tokenserve.base.fields import Json as Json
from tokenserve.chat.masks.trace import Trace

# OpenAI's Chat Completions, Anthropic's Messages, and OpenAI's Responses.
WireForm = Literal["openai-chat", "anthropic", "openai-responses"]


class ChatOptions(TypedDict, total=False):
    """What may be said of a chat beside its messages and tools. `Model.render_chat` describes each."""

    add_generation_prompt: bool
    continue_final_message: bool
    reasoning_effort: str | None
    documents: list[Json] | None
    response_format: Json | None
    tool_choice: str | Json | None
    parallel_tool_calls: bool | None
    chat_template_kwargs: Json | None


class DroppedParts(list[tuple[str, str]]):
    """The first few parts of a request that vLLM never shows to the model, each as its path and what it is."""

    MAX_PARTS = 100

    def note(self, path: str, what: str) -> None:
        if len(self) < self.MAX_PARTS:
            self.append((path, what))


@dataclass(slots=True)
class Chat:
    """Messages and tools in the form of OpenAI's Chat Completions, and how the prompt should end."""

    messages: list[Json]
    tools: list[Json] | None = None
    add_generation_prompt: bool = True
    continue_final_message: bool = False
    reasoning_effort: str | None = None
    documents: list[Json] | None = None
    template_arguments: Mapping[str, Any] = field(default_factory=dict)
    unset_arguments: Collection[str] = ()  # Those of the template arguments whose value asks for the default.
    response_format: Json | None = None
    add_special_tokens: bool = False  # Only a wish: `ChatRenderer.adds_special_tokens` decides.
    forbids_calls: bool = False  # Whether the request's tool_choice is "none".
    is_itemized: bool = False  # Whether each message is one item: a text, reasoning, a tool call or its result.
    keeps_key_order: bool = False  # Otherwise a template gets calls and tools with their keys in OpenAI's order.
    is_as_written: bool = False  # Whether a template gets the tools and messages' own keys, as from transformers.
    dropped_parts: Sequence[tuple[str, str]] = ()
    image_marker: str | None = None  # The text that stands for an image. Only `ChatRenderer` sets it, for a format.
    # `ChatRenderer` sets these two as well. A finished chat is one to train on: nothing follows its last turn's end.
    is_finished: bool = False
    trace: Trace | None = None

    def copy(self) -> "Chat":
        """dataclasses.replace would take as long as tokenizing a short chat."""
        return Chat(*_values_of(self))

    def arguments_over(self, defaults: Mapping[str, Any]) -> Json:
        """The variables that a format is given. The chat's own fields win over its template arguments.

        >>> chat = Chat([], reasoning_effort="none", template_arguments={"style": None}, unset_arguments=["style"])
        >>> chat.arguments_over({"style": "brief"})
        {'style': 'brief', 'enable_thinking': False, 'reasoning_effort': 'none'}
        """
        arguments = {**defaults}
        for name, value in self.template_arguments.items():
            if name not in self.unset_arguments:
                arguments[name] = value
        if self.reasoning_effort is not None:
            if "enable_thinking" not in self.template_arguments:
                arguments["enable_thinking"] = self.reasoning_effort != "none"
            arguments["reasoning_effort"] = self.reasoning_effort
        if self.documents is not None:
            arguments["documents"] = self.documents
        return arguments


_values_of = attrgetter(*(each.name for each in fields(Chat)))
