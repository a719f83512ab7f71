"""What a template of no known family writes around reasoning, found as llama.cpp's chat-diff-analyzer.cpp finds it."""

import re
from collections.abc import Callable, Iterable
from itertools import takewhile
from operator import eq

from tokenserve.base.fields import Json
from tokenserve.chat.formats.llama_cpp.environment import ASCII_SPACE
from tokenserve.chat.formats.llama_cpp.families import Family

THOUGHT = "THOUGHT_MARK"
TAG = r"(?:<[^>]*>|\[[^\]]*\])"
SEGMENT = re.compile(rf"{TAG}|[^<\[]+|.+", re.DOTALL)
ANCHOR_CHARS = 64
THINK = ("<think>", "</think>")
GRANITE_3_3 = "Write your thoughts between <think></think> and write your response between <response></response>"
NEMOTRON_NANO_2 = ("<SPECIAL_10>", "<SPECIAL_11>", "<SPECIAL_12>", "<TOOL_RESPONSE>")

Marks = tuple[str, str]
Render = Callable[..., str | None]  # From messages and other variables to a prompt, or None if the template fails.


def inferred_family(source: str, render: Render, call: Json, tool: Json) -> Family:
    question, answer = {"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}
    thoughtful = answer | {"reasoning_content": THOUGHT}
    with_thought = render([question, thoughtful], enable_thinking=True)
    marks = _around_thought(with_thought or "", keeps_space=True)
    off, on = (render([question], add_generation_prompt=True, enable_thinking=each) for each in (False, True))
    if off is not None and on is not None:
        marks = _completed(marks, off, on)
    plain, calling = (
        render([question, each], enable_thinking=True, tools=[tool])
        for each in (thoughtful, thoughtful | {"content": None, "tool_calls": [call]})
    )
    if plain is not None and THOUGHT not in plain and THOUGHT in (calling or ""):
        start, end = _around_thought(calling or "", keeps_space=False)
        marks = start or marks[0], end
    start, end = _corrected(marks, source)
    return Family(None, start, end, cuts_turn=True, thinks=bool(start or end))


def _around_thought(prompt: str, keeps_space: bool) -> Marks:
    """
    >>> _around_thought(f"<a>Hi<think> {THOUGHT} </think> Hello", True)
    ('<think> ', ' </think> ')
    """
    if found := re.search(rf"({TAG}\s*){THOUGHT}(\s*)({TAG}\s*)", prompt):
        return found[1], found[2] * keeps_space + found[3]
    return "", found[1] if (found := re.search(rf"{THOUGHT}\s*({TAG}\s*)", prompt)) else ""


def _completed(marks: Marks, off: str, on: str) -> Marks:
    """With what the generation prompt shows when thinking is turned off and on."""
    (start, end), (only_off, only_on) = marks, _differing(off, on)
    bare_off, bare_on = only_off.strip(ASCII_SPACE), only_on.strip(ASCII_SPACE)
    if bare_on and not bare_off:
        return (start or only_on, end) if on.endswith(bare_on) else marks
    if bare_off and not bare_on:
        if end or not off.endswith(bare_off):
            return marks
        *_, before, last = "", "", *_without_spaces(off)
        return before if last == bare_off and re.fullmatch(TAG, before) else start, only_off
    for shorter, longer in ((on, off), (off, on)) if bare_on else ():
        _, anchor, rest = longer.rpartition(shorter[-ANCHOR_CHARS:] or longer)
        tags = _without_spaces(rest)
        if anchor and len(tags) == 2 and all(re.fullmatch(TAG, tag) for tag in tags):
            return start or tags[0], end or tags[1]
    return marks


def _differing(one: str, other: str) -> tuple[str, str]:
    """Each without the tags and texts that both start or end with.

    >>> _differing("<a>Hi<b></b>", "<a>Hi<c>")
    ('<b></b>', '<c>')
    """
    segments = [SEGMENT.findall(text) for text in (one, other)]
    for _ in ("start", "end"):
        shared = shared_length(*segments)
        segments = [each[shared:][::-1] for each in segments]
    one, other = ("".join(each) for each in segments)
    shared = 0 if re.match(TAG, one) or re.match(TAG, other) else shared_length(one, other)
    return one[shared:], other[shared:]


def shared_length(one: Iterable[str], other: Iterable[str]) -> int:
    """How many items the two start with alike."""
    return sum(takewhile(bool, map(eq, one, other)))


def _without_spaces(text: str) -> list[str]:
    return [segment for segment in SEGMENT.findall(text) if segment.strip(ASCII_SPACE)]


def _corrected(marks: Marks, source: str) -> Marks:
    if all(piece in source for piece in NEMOTRON_NANO_2):
        return "<think>\n", "</think>"
    # DeepSeek R1's template shows no reasoning, and only cuts it from old answers.
    only_cuts = "content.split('</think>')" in source and not re.search("reasoning_content|<SPECIAL_12>", source)
    if GRANITE_3_3 in source or (only_cuts and not any(marks)):
        return THINK
    return (marks[0].strip(ASCII_SPACE), marks[1].strip(ASCII_SPACE)) if "laguna_glm_thinking" in source else marks
