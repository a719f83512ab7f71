"""A render stops at its limits on size and CPU time, and when its caller leaves."""

import gc
import json
import sys
import tracemalloc
from contextlib import contextmanager
from itertools import count

import pytest
from tokenserve.base.budget import Budget
from tokenserve.base.json import reader
from tokenserve.chat.chat import Chat
from tokenserve.chat.formats.jinja.format import JinjaFormat
from tokenserve.errors import BodyTooComplex, CallerLeft, LimitExceeded, TextTooLong

from tests.budgets import stopped_budget
from tests.chat.rendering import theirs
from tests.references import data_path

USER = {"role": "user", "content": "a"}
MAX_CHARS = 1 << 19
SLOW = [
    "{% for a in range(3000) %}{% for b in range(3000) %}{% endfor %}{% endfor %}",
    "{% for a in range(99999) if range(99) | sum < 0 %}{% endfor %}",
    "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(20) }}",
    "{{ ([[0] * 2000] * 2000) | tojson }}",
    "{% set all = [[0] * 50] * 500000 %}{{ ([0] * 49 + [1]) in all }}",
]


def render(source, chat=None, budget=None):
    budget = budget or Budget(max_bytes=MAX_CHARS)
    return JinjaFormat({"default": source}, {}).render(chat or Chat([USER]), budget).segments[0].text


@contextmanager
def memory_under(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 1e6
    finally:
        tracemalloc.stop()


def calling(*arguments):
    calls = [{"function": {"name": "f", "arguments": text}} for text in arguments]
    return Chat([{"role": "assistant", "tool_calls": calls}])


@pytest.mark.parametrize(
    "expression",
    ["tools | tojson(indent=4)", "tools | tojson", "tools", "tools | string", "'' ~ tools", "tools | join"],
)
def test_a_deep_and_wide_tool_is_refused_in_little_memory(expression):
    parameters = [0] * 1_200_000
    for _ in range(115):
        parameters = {"a": parameters}
    chat = Chat([USER], [{"function": {"name": "f", "parameters": parameters}}])
    with memory_under(3), pytest.raises(TextTooLong):
        render("{{ " + expression + " }}", chat)


@pytest.mark.parametrize(
    "source",
    [
        "{{ text * 100 }}",
        "{{ text | indent(100, blank=true) }}",
        "{{ text | replace('\\n', 'a' * 100) }}",
        "{{ text.replace('\\n', 'a' * 100) }}",
        "{{ text.join(['a'] * 100) }}",
        "{{ ([text] * 100) | join }}",
        "{% set all %}{% for _ in range(100) %}{{ text }}{% endfor %}{% endset %}",
        "{% set n = namespace(a=text) %}{% for _ in range(7) %}{% set n.a = n.a + n.a %}{% endfor %}",
        "{% macro f(n) %}{{ text + 'a' }}{{ f(n - 1) if n }}{% endmacro %}{{ f(100) }}",
    ],
)
def test_a_long_text_is_refused_before_it_is_built(source):
    chat = Chat([USER], template_arguments={"text": "\n" * 200_000})
    with memory_under(3), pytest.raises(TextTooLong):
        render(source, chat)


@pytest.mark.parametrize("source", SLOW)
def test_work_stops_when_the_caller_has_left(source):
    with pytest.raises(CallerLeft):
        render(source, budget=stopped_budget())


def test_reading_arguments_stops_when_the_caller_has_left():
    with pytest.raises(CallerLeft):
        render("", calling(json.dumps([0] * 900_000)), stopped_budget())


def test_time_that_the_request_spent_earlier_counts(monkeypatch):
    budget = Budget()
    monkeypatch.setattr("tokenserve.base.clock.thread_time", lambda: 0)
    budget.start_clock()
    monkeypatch.setattr("tokenserve.base.clock.thread_time", lambda: 11)
    with pytest.raises(LimitExceeded, match="10 seconds"):
        render(SLOW[0], budget=budget.renewed())


def test_a_render_whose_clock_was_not_started_has_a_limit_too(monkeypatch):
    monkeypatch.setattr("tokenserve.base.clock.thread_time", count(step=6).__next__)
    with pytest.raises(LimitExceeded, match="10 seconds"):
        render(SLOW[0])


def test_a_chat_of_4000_messages_is_answered():
    source = data_path("chat-templates", "trl-qwen3.jinja").read_text()
    turns = [{"role": ("user", "assistant")[at % 2], "content": f"Turn {at}"} for at in range(4000)]
    assert render(source, Chat(turns)) == theirs(source, messages=turns, add_generation_prompt=True)


def test_the_arguments_of_all_calls_share_one_limit(monkeypatch):
    monkeypatch.setattr(reader, "MAX_ARGUMENT_VALUES", 1000)
    arguments = json.dumps({"a": [0] * 600})
    assert render("", calling(arguments)) == ""
    with pytest.raises(BodyTooComplex):
        render("", calling(arguments, arguments))


def test_arguments_are_refused_before_they_are_all_read(monkeypatch):
    monkeypatch.setattr(reader, "MAX_ARGUMENT_VALUES", 1000)
    chat = calling(json.dumps({"a": [[]] * 1_000_000}))
    with memory_under(1), pytest.raises(BodyTooComplex):
        render("", chat)


def test_arguments_too_deep_for_python_count_as_broken():
    assert render("{{ messages[0].tool_calls[0].function.arguments }}", calling('{"a":' + "[" * 200_000)) == "{}"


def test_a_template_with_a_macro_lets_go_of_the_chat_without_the_garbage_collector():
    text = "a" * len(SLOW)
    chat = Chat([{"role": "user", "content": text}])
    references = sys.getrefcount(text)
    gc.disable()
    try:
        render("{% macro f() %}{{ messages[0].content }}{% endmacro %}{{ f() }}", chat)
        assert sys.getrefcount(text) == references
    finally:
        gc.enable()
