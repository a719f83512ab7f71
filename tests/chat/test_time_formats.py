"""What a format says that its prompts depend on beside the chat, which is part of a cached prompt's key."""

from datetime import datetime
from types import SimpleNamespace

import pytest
from tokenserve.chat.formats.jinja.format import JinjaFormat

from tests.references import data_path


@pytest.fixture(autouse=True)
def leap_day(monkeypatch):
    monkeypatch.setattr(
        "tokenserve.chat.formats.jinja.environment.datetime", SimpleNamespace(now=lambda: datetime(2024, 2, 29, 13))
    )


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ messages | map('trim') | map(attribute='role') | list }}", ()),
        ("{{ strftime_now('%Y') if strftime_now is defined }}{{ strftime_now('%H') }}", ("13", "2024")),
        ("{{ strftime_now(style) }}", None),
        ("{{ strftime_now(format='%Y') }}", None),
        ("{% set now = strftime_now %}{{ now('%Y') }}", None),
        ("{{ messages | random }}", None),
        ("{{ messages | map('random') | list }}", None),
        ("{{ messages | map(name) | list }}", None),
        ("{{ lipsum() }}", None),
    ],
)
def test_the_time_is_named_and_chance_is_not_cached(source, expected):
    assert JinjaFormat({"default": source}, {}).cache_key() == expected


def test_the_template_for_tools_counts_too():
    assert JinjaFormat({"default": "", "tool_use": "{{ strftime_now('%d') }}"}, {}).cache_key() == ("29",)
    assert JinjaFormat({"default": "", "tool_use": "{{ lipsum() }}"}, {}).cache_key() is None


def test_real_templates_depend_on_the_date_at_most():
    # These are read off the templates.
    dated = {"meta-llama-Llama-3.2-3B-Instruct": ("29 Feb 2024",), "trl-gptoss": ("2024-02-29",)}
    for path in data_path("chat-templates").glob("*.jinja"):
        assert JinjaFormat({"default": path.read_text()}, {}).cache_key() == dated.get(path.stem, ()), path.stem
