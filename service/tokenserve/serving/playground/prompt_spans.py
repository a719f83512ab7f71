"""Tells which parts of a rendered prompt come from the request, and which the chat format wrote itself.

Searching the prompt would not do: a message may be "user", or may imitate the format's own tokens. So the chat is
rendered again with a numbered mark in each of its texts. Where a mark comes out, the prompt is the request's for as
far to either side as it agrees with the text that the mark was put in:

    the message    "user"             with its mark    "userqZx0xZq"
    rendered       <|im_start|>user\\nuserqZx0xZq<|im_end|>
                                     ^^^^

Some formats parse a text that is JSON, and write it out anew. So a mark in JSON goes inside a string, and JSON that has
no string, such as [17, 23], is replaced by a mark that is a number.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tokenserve.base.fields import object_in, objects_in
from tokenserve.chat.chat import Chat, Json
from tokenserve.errors import InvalidField

Span = tuple[int, int]

# Letters and digits pass through escaping, and are allowed in a tool's name.
MARK = re.compile(r"qZx(\d+)xZq|7390461(\d{8})")
NUMBER_MARK = "7390461{:08}"
# Templates cut a message at these tags, or look for them at its ends.
TAG = re.compile(r"(</?(?:think|tool_response)>)")
# Templates parse some texts as JSON, so there the mark goes at the end of the first string.
UP_TO_FIRST_STRING_END = re.compile(r'\s*(?:[\[{][^"]*)?"(?:[^"\\]|\\.)*+(?=")')
JSON_SEPARATORS = ((", ", ": "), (",", ":"))
TEXT_FIELDS = frozenset({"content", "text", "reasoning", "reasoning_content", "thinking", "arguments", "description"})


def spans_from_request(chat: Chat, prompt: str, render: Callable[[Chat], str]) -> list[Span] | None:
    """The spans of the prompt that are the request's, in order. None if the marks change what the format does.

    >>> def render(chat):
    ...     return "".join(f"<{each['role']}>{each['content'].strip()}" for each in chat.messages)
    >>> spans_from_request(Chat([{"role": "user", "content": " user "}]), "<user>user", render)
    [(6, 10)]
    """
    for marks_names in (True, False):
        marker = _Marker()
        marked = replace(chat, messages=marker.within(chat.messages), tools=marker.within(chat.tools))
        if marks_names:
            for given, copy in zip(_functions_in(chat), _functions_in(marked), strict=True):
                copy["function"]["name"] = marker.name_of(given)
        with suppress(InvalidField):
            if (spans := marker.spans(render(marked), prompt)) is not None:
                return sorted(spans)
    return None


def _functions_in(chat: Chat) -> list[Json]:
    """The tools and the calls."""
    calls = [call for each in chat.messages for call in objects_in(each.get("tool_calls"))]
    named = (*objects_in(chat.tools), *calls)
    return [each for each in named if isinstance(object_in(each.get("function")).get("name"), str)]


class _Marker:
    def __init__(self) -> None:
        # For each mark, the ways in which a format may write what it was put in, with the mark in its place.
        # For a mark that is a number, the ways in which it may write what that stands for.
        self._spellings: list[list[str]] = []

    def within(self, value: Any) -> Any:
        """A copy of some messages or tools, with marks in it."""
        if isinstance(value, list):
            return [self.within(item) for item in value]
        if not isinstance(value, dict):
            return value
        return {key: self._field(key, item) for key, item in value.items()}

    def name_of(self, tool_or_call: Json) -> str:
        """Its name with a mark. A format that writes it as JSON has all of that JSON from the request."""
        name: str = tool_or_call["function"]["name"] + self._next_mark()
        function = tool_or_call["function"] | {"name": name}
        self._spellings.append([name, *_as_json(function), *_as_json(tool_or_call | {"function": function})])
        return name

    def spans(self, rendered: str, prompt: str) -> list[Span] | None:
        """None if the two differ in more than the marks."""
        spans, at, read = [], 0, 0
        for found in MARK.finditer(rendered):
            between, number = rendered[read : found.start()], int(found[1] or found[2])
            if not prompt.startswith(between, at) or number >= len(self._spellings):
                return None
            at, read, spellings = at + len(between), found.end(), self._spellings[number]
            if found[1]:
                spans.append(_span_around(at, prompt, [each.partition(found[0])[::2] for each in spellings]))
            else:
                length = max((len(each) for each in spellings if prompt.startswith(each, at)), default=0)
                spans.append((at, at := at + length))
        return spans if prompt[at:] == rendered[read:] else None

    def _field(self, key: str, value: Any) -> Any:
        if key == "arguments" and isinstance(value, dict) and value:
            return json.loads(self._piece("", json.dumps(value, ensure_ascii=False), ""))
        if key in ("content", "text") and isinstance(value, str) and '"' not in value:
            with suppress(ValueError, RecursionError):
                return self._number_for(value)
        if key not in TEXT_FIELDS or not isinstance(value, str) or value == "{}":
            return self.within(value)
        if not TAG.sub("", value).strip():
            return self._piece("", value, "")
        parts = ["", *TAG.split(value), ""]  # Tags and the texts between them, in turn.
        return "".join(self._piece(*parts[at - 1 : at + 2]) + parts[at + 1] for at in range(1, len(parts), 2))

    def _number_for(self, text: str) -> str:
        """It raises ValueError unless the text is JSON."""
        parsed, bare = json.loads(text), text.strip()
        mark = NUMBER_MARK.format(len(self._spellings))
        self._spellings.append([bare, json.dumps(bare)[1:-1], *_as_json(parsed)])
        return text.replace(bare, mark)

    def _piece(self, tag_before: str, text: str, tag_after: str) -> str:
        if not text.strip():
            return text
        in_json = UP_TO_FIRST_STRING_END.match(text)
        at = in_json.end() if in_json else len(text.rstrip())
        marked = text[:at] + self._next_mark() + text[at:]
        whole = tag_before + marked + tag_after
        spellings = [whole, json.dumps(whole, ensure_ascii=False)[1:-1]]
        if in_json:
            with suppress(ValueError, RecursionError):
                spellings += _as_json(json.loads(marked))
        self._spellings.append(spellings)
        return marked

    def _next_mark(self) -> str:
        return f"qZx{len(self._spellings)}xZq"


def _span_around(at: int, prompt: str, halves: list[tuple[str, str]]) -> Span:
    """As much of the prompt on either side of a mark as agrees with some spelling of what was before and after it."""
    back = max(_agreement(before[::-1], prompt[max(at - len(before), 0) : at][::-1]) for before, _ in halves)
    return at - back, at + max(_agreement(after, prompt[at : at + len(after)]) for _, after in halves)


def _as_json(value: Any) -> list[str]:
    return [json.dumps(value, ensure_ascii=False, separators=each) for each in JSON_SEPARATORS]


def _agreement(expected: str, found: str) -> int:
    """How many characters the two start with alike. The second is not the longer."""
    return (
        len(found) if expected.startswith(found) else next(at for at, char in enumerate(found) if char != expected[at])
    )
