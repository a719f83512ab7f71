"""Which part of an assistant's turn the model writes, in a template that has no {% generation %} tags.

A trace tells what the template wrote for each message. Of that, the model writes what follows the generation prompt, up
to its end of turn. Both are learned once from trial chats, which also show whether the trace is to be believed.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from operator import itemgetter

from tokenserve.base.budget import Budget
from tokenserve.base.fields import Json
from tokenserve.base.frozen import frozen
from tokenserve.chat.formats.jinja.tracing import TemplateTrace, Turn
from tokenserve.chat.masks.trace import Span, no_mask
from tokenserve.chat.wire.completions import function_call
from tokenserve.errors import InvalidField

# Renders these messages with the options of the chat at hand, with a generation prompt or without.
Render = Callable[[list[Json], bool], TemplateTrace]

# Headers are compared in these units, so that <think> and <tool_call> have nothing in common.
UNIT = re.compile(r"<[^<>\s]+>|\[[^\[\]\s]+\]|\w+|.", re.DOTALL)
TAG = re.compile(r"\s*<[^<>\s]+>")
THINKING_TAG = re.compile(r"[<\[][^<>\[\]\s]*think[^<>\[\]\s]*[>\]]", re.IGNORECASE)
ROLE_NAME = re.compile("assistant|model|bot", re.IGNORECASE)
REMEDY = "give the model a template that has {% generation %} tags"

ANSWER, OTHERS = "qZxAnswer", "qZxOther"
TOOL: Json = {
    "type": "function",
    "function": {"name": "f", "description": "f", "parameters": {"type": "object", "properties": {}}},
}
_QUESTION: Json = {"role": "user", "content": OTHERS}
_ANSWER: Json = {"role": "assistant", "content": ANSWER}
_CALL: Json = {"role": "assistant", "content": "", "tool_calls": [function_call("call00001", "f", "{}")]}
# For each role, a chat that ends with it.
HISTORIES: dict[str | None, list[Json]] = {
    None: [],
    "system": [{"role": "system", "content": OTHERS}],
    "user": [_QUESTION],
    "assistant": [_QUESTION, {"role": "assistant", "content": "a"}],
    "tool": [_QUESTION, _CALL, {"role": "tool", "tool_call_id": "call00001", "name": "f", "content": OTHERS}],
}


@frozen
class _Header:
    """How a turn starts after a message of some role."""

    prompts: list[str]  # The starts of the generation prompts, the longest first.
    usual: str  # The one that the trial's turn had, up to any tag of thinking.

    def end_in(self, text: str, start: int, end: int, is_first: bool) -> int:
        """A chat's first turn may begin with a BOS, or with a whole system prompt."""
        if not is_first:
            after = self._after_prompt(text, start, end)
            if after > start or not self.usual:
                return after
        if (found := text.find(self.usual, start, end)) < 0:
            raise no_mask("a turn of the assistant does not start with the template's generation prompt", REMEDY)
        return self._after_prompt(text, found, end)

    def _after_prompt(self, text: str, start: int, end: int) -> int:
        at = start
        while at < end and text[at].isspace():
            at += 1
        for prompt in self.prompts:
            if text.startswith(prompt, at, end):
                return at + len(prompt)
        return start


class TurnEdges:
    """What is known of one template under one set of options."""

    def __init__(self, render: Render, bos: str, eos: str) -> None:
        self._headers: dict[str | None, _Header] = {}
        try:
            trace = render([_QUESTION, _ANSWER, _QUESTION, _ANSWER], False)
            self._prompt = _generation_prompt(render, [_QUESTION])
        except InvalidField:
            raise no_mask("the template refuses the plain chat that would show where its turns are", REMEDY) from None
        self._bos = "" if self._prompt.startswith(bos) else bos  # SmolLM2's starts every turn.
        self._result_tag = ""
        _, end = _answer_in(trace).spans[-1]
        ending = trace.text[trace.text.index(ANSWER) + len(ANSWER) : end]
        self._has_ending = bool(ending.strip())
        self._after_eos = ending.partition(eos)[2].rstrip() if eos else ""
        # Where a turn has no end of its own, as in GLM, the model stops by writing the tag that starts the next.
        self._stops = [] if self._has_ending else _following_tags(render)

    def spans(self, trace: TemplateTrace, render: Render, budget: Budget) -> list[tuple[Span, Turn | None]]:
        text = trace.text
        found: list[tuple[Span, Turn | None]] = []
        if "tool" not in self._headers and any(message["role"] == "tool" for message in trace.given):
            self._header_after("tool", render)  # Its trial shows that results are not taken for the assistant's.
        previous, answer = _role_before_answer(trace.given), None
        for turn in trace.turns:
            budget.tick()
            if (role := turn.message["role"]) == "assistant":
                spans = turn.spans.copy()
                start, end = spans[0]
                if not start and text.startswith(self._bos):
                    start = len(self._bos)
                header = self._headers.get(previous) or self._header_after(previous, render)
                spans[0] = header.end_in(text, start, end, turn is trace.turns[0]), end
                spans[-1] = spans[-1][0], self._end_of(text, *spans[-1])
                found += [(span, turn) for span in spans if span[0] < span[1]]
                answer = turn
            elif self._result_tag and role == "tool" and previous == "assistant":
                start, end = turn.spans[0]
                if text.startswith(self._result_tag, start, end):
                    found.append(((start, start + len(self._result_tag)), answer))
            previous = role if role in HISTORIES else "system"
        return sorted(found, key=itemgetter(0)) if self._result_tag else found

    def _end_of(self, text: str, start: int, end: int) -> int:
        if not self._has_ending:
            stop = next((stop for stop in self._stops if text.startswith(stop, end)), "")
            # A space after the turn, as in LLaVA, is part of the first token of the next header.
            return end + len(stop) if stop else start + len(text[start:end].rstrip(" "))
        turn = text[start:end].rstrip()
        return start + len(turn.removesuffix(self._after_eos))

    def _header_after(self, role: str | None, render: Render) -> _Header:
        history, prompts = HISTORIES[role], [self._prompt]
        with suppress(InvalidField):
            prompts.append(_generation_prompt(render, history))
        try:
            trace = render([*history, _ANSWER], False)
        except InvalidField:
            raise no_mask(f"the template refuses the trial of an answer after the role {role}", REMEDY) from None
        start, _ = _answer_in(trace).spans[0]
        lead = trace.text[start : trace.text.index(ANSWER)].removeprefix(self._bos)
        ordered = _starts_of(prompts, lead)
        header = next((each for each in ordered if each in lead), "")
        before, _, rest = lead.partition(header) if header else ("", "", lead)
        rest = THINKING_TAG.sub("", rest).strip()
        if ROLE_NAME.search(rest) or (rest and not header and not self._is_written_after_user(rest, role, render)):
            raise no_mask("the template's generation prompt is not how it starts the assistant's turns", REMEDY)
        if before.strip() and role in ("user", "assistant", "tool"):  # It closes the turn before.
            ordered = [before.lstrip() + each for each in ordered] + ordered
        if role == "tool":
            self._result_tag = _tag_of_inner_result(trace)
        self._headers[role] = _Header(ordered, THINKING_TAG.split(header)[0].rstrip())
        return self._headers[role]

    def _is_written_after_user(self, lead: str, role: str | None, render: Render) -> bool:
        """Whether an answer that has no header starts just as one that has a header goes on."""
        if role == "user" or not self._prompt.strip():
            return False
        self._header_after("user", render)
        return lead + ANSWER in render([_QUESTION, _ANSWER], False).text


def _role_before_answer(messages: list[Json]) -> str | None:
    """A template may write the messages that come before the first answer outside its loop."""
    previous = None
    for message in messages:
        if (role := message["role"]) == "assistant":
            break
        previous = role if role in HISTORIES else "system"
    return previous


def _starts_of(prompts: list[str], lead: str) -> list[str]:
    """The headers that these generation prompts allow, the longest first. A trial's answer came after `lead`."""
    if tag := TAG.match(lead):  # Command R's prompt has a whole turn of instructions before the header.
        first = tag[0].lstrip()
        prompts = prompts + [each[each.rindex(first) :] for each in prompts if each.count(first) > 1]
    # A turn that has lost its reasoning starts as it would have with thinking off.
    prompts = prompts + [each.replace("<think>", "</think>") for each in prompts]
    starts = {each[: unit.end()] for each in map(str.lstrip, prompts) for unit in UNIT.finditer(each)}
    # Punctuation alone, such as the # of "### Response:", could as well be the start of an answer.
    return sorted((each for each in starts if any(map(str.isalnum, each))), key=len, reverse=True)


def _tag_of_inner_result(trace: TemplateTrace) -> str:
    """Gemma 4 has a call's result inside the assistant's turn, and the model stops by writing the tag that opens it."""
    for call, result in pairwise(trace.turns):
        if (call.message["role"], result.message["role"]) == ("assistant", "tool") and result.depth > call.depth:
            return tag[0] if (tag := TAG.match(trace.text, result.spans[0][0])) else ""
    return ""


def _answer_in(trace: TemplateTrace) -> Turn:
    """The turn of a trial's first answer. The assistant's turns must have the answers, and no one else's text."""
    turns = [turn for turn in trace.turns if turn.message["role"] == "assistant"]
    texts = ["".join(trace.text[start:end] for start, end in turn.spans) for turn in turns]
    answers = [turn for turn, text in zip(turns, texts, strict=True) if ANSWER in text]
    if not answers or len(answers) != trace.text.count(ANSWER) or any(OTHERS in text for text in texts):
        raise no_mask("the template does not write its messages one at a time", REMEDY)
    return answers[0]


def _generation_prompt(render: Render, history: list[Json]) -> str:
    """What follows the last message's turn, with whatever that turn has only when a prompt is asked for."""
    opened, closed = render(history, True), render(history, False)
    (opened_turn, rest), (closed_turn, _) = _last_turn_and_rest(opened), _last_turn_and_rest(closed)
    if not opened.turns:
        return opened.text.removeprefix(closed.text) if opened.text.startswith(closed.text) else ""
    return opened_turn.removeprefix(closed_turn) + rest if opened_turn.startswith(closed_turn) else rest


def _last_turn_and_rest(trace: TemplateTrace) -> tuple[str, str]:
    start, end = max((turn.spans[-1] for turn in trace.turns), default=(0, 0))
    return trace.text[start:end], trace.text[end:]


def _following_tags(render: Render) -> list[str]:
    """The tags that come straight after an assistant's turn: before a question, a tool's result, or the chat's end."""
    tags = []
    for messages in ([_QUESTION, _ANSWER, _QUESTION], HISTORIES["tool"], [_QUESTION, _ANSWER]):
        with suppress(InvalidField):
            trace = render(messages, False)
            ends = [turn.spans[-1][1] for turn in trace.turns if turn.message["role"] == "assistant"]
            if ends and (tag := TAG.match(trace.text, ends[0])):
                tags.append(tag[0])
    return tags
