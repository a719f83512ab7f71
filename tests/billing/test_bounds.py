"""Requests whose work could grow faster than their size. At these sizes, quadratic work takes minutes."""

import itertools
import json

import pytest
import tiktoken
from tokenserve.base.budget import Budget
from tokenserve.billing.counting.requests import count_request
from tokenserve.billing.lazy_resolver import LazyResolver
from tokenserve.errors import BodyTooComplex, CallerLeft, LimitExceeded, TextTooLong

from tests.billing.test_estimate import chat, fanning_out, pointing_at, with_schema
from tests.budgets import stopped_budget
from tests.references import data_path

pytestmark = pytest.mark.xdist_group("billing bounds")

SMALL, LARGE = 512 << 10, 64 << 20
MANY = 20_000
NAMES = [f"name{number}" for number in range(100_000)]


@pytest.fixture(scope="module")
def breakdown():
    data_path("vocabularies", "tiktoken-cache")
    models = LazyResolver()

    def breakdown(body, max_bytes=LARGE, budget=None):
        return count_request(models.any_model(body["model"]), body, None, budget or Budget(LARGE, max_bytes)).breakdown

    return breakdown


def tokens_in(text):
    return len(tiktoken.get_encoding("o200k_base").encode(text))


def referred_to(target):
    return pointing_at("#/$defs/target", MANY) | {"$defs": {"target": target}}


def one_line(fields):
    return "{ " + ", ".join(fields) + " }"


def with_calls(model, *arguments):
    calls = [{"function": {"name": "f", "arguments": each}} for each in arguments]
    return {"model": model, "messages": [{"role": "assistant", "tool_calls": calls}]}


# Each schema comes with the type that gpt-4o is shown for it.
REPEATING = {
    "required": (
        referred_to({"properties": {"a": {"type": "string"}}, "required": [*NAMES, "a"]}),
        one_line(f"p{at}?: {{ a: string }}" for at in range(MANY)),
    ),
    "blank description": (
        referred_to({"properties": {"a": {"description": "\n" * 500_000}}}),
        one_line(f"p{at}?: {{ a?: any }}" for at in range(MANY)),
    ),
    "types and keys": (
        {"properties": {"a": {"type": ["string"] * 5 * MANY} | dict.fromkeys(NAMES)}},
        one_line(["a?: " + " | ".join(["string"] * 5 * MANY)]),
    ),
    "a list for a type": (
        referred_to({"type": [NAMES]}),
        one_line(f"p{at}?: any" for at in range(MANY)),
    ),
}
EXPANDING = {
    "references": fanning_out(),
    "description": referred_to({"properties": {"a": {"description": "word\n" * MANY}}}),
    "enum": referred_to({"enum": NAMES}),
    "default": referred_to({"properties": {"a": {"default": NAMES}}}),
    "types and properties": {"properties": {"a": {"type": ["object"] * MANY, "properties": dict.fromkeys(NAMES)}}},
}


@pytest.mark.parametrize("name", REPEATING)
def test_a_large_part_that_is_visited_many_times_is_counted(breakdown, name):
    schema, written = REPEATING[name]
    text = f"# Tools\n\n## functions\n\nnamespace functions {{\n\ntype f = (_: {written}) => any;\n\n"
    # Recorded bills are one token short of this text.
    assert breakdown(with_schema(schema, "gpt-4o")).tools == tokens_in(text + "} // namespace functions") - 1


@pytest.mark.parametrize("name", EXPANDING)
@pytest.mark.parametrize(("max_bytes", "refusal"), [(SMALL, TextTooLong), (LARGE, LimitExceeded)])
def test_expansion_stops_at_the_budget_or_else_at_the_limit(breakdown, name, max_bytes, refusal):
    with pytest.raises(refusal):
        breakdown(with_schema(EXPANDING[name], "gpt-4o"), max_bytes)


def test_a_long_description_keeps_its_lines_whole(breakdown):
    lines = [f"line {number}" for number in range(60_000)]
    tool = {"type": "function", "function": {"name": "f", "description": " \r\n".join(lines)}}
    comments = "".join(f"// {line}\n" for line in lines)
    text = f"# Tools\n\n## functions\n\nnamespace functions {{\n\n{comments}type f = () => any;\n\n"
    assert breakdown(chat(tools=[tool])).tools == tokens_in(text + "} // namespace functions") - 1


def test_a_long_name_that_many_results_repeat_is_read_once(breakdown):
    name = "word " * MANY
    call = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": name}}]}
    results = [{"role": "tool", "tool_call_id": "1", "content": ""}] * 1000
    assert breakdown({"model": "gpt-4o", "messages": [call, *results]}, SMALL).messages == [tokens_in(name)] * 1001


def test_a_long_key_in_snake_case_changes_nothing(breakdown):
    body = {"model": "gemini-2.5-flash", "contents": [{"parts": [{"text": "hi"}], "a" * 1_000_000 + "_b": 1}]}
    assert breakdown(body).messages == [1]


@pytest.mark.parametrize("model", ["gemini-2.5-flash", "gemini-3-flash-preview"])
@pytest.mark.parametrize("name", ["references", "enum"])
def test_gemini_writes_a_target_only_a_few_times(breakdown, model, name):
    schema = EXPANDING[name]
    assert breakdown(with_schema(schema, model)).tools < 3 * len(json.dumps(schema))


@pytest.mark.parametrize("model", ["gemini-2.5-flash", "gemini-3-flash-preview"])
def test_a_long_chain_of_references_is_refused_for_gemini(breakdown, model):
    chain = {f"d{at}": pointing_at(f"#/$defs/d{at + 1}", 1) for at in range(MANY)}
    with pytest.raises(BodyTooComplex):
        breakdown(with_schema(pointing_at("#/$defs/d0", 1) | {"$defs": chain}, model))


@pytest.mark.parametrize("model", ["gpt-5", "claude-sonnet-4-5", "gemini-2.5-flash"])
@pytest.mark.parametrize("arguments", ["[" * 100_000, json.dumps([[]] * 300_000)], ids=["deep", "wide"])
def test_json_inside_a_string_has_limits_too(breakdown, model, arguments):
    with pytest.raises(BodyTooComplex):
        breakdown(with_calls(model, arguments))


def test_counting_is_not_held_to_a_templates_limit_on_time(breakdown, monkeypatch):
    monkeypatch.setattr("tokenserve.base.clock.thread_time", itertools.count(step=11).__next__)
    assert breakdown(with_schema({"properties": {"a": {"enum": [0] * 200_000}}}, "gpt-4o")).tools > 200_000


@pytest.mark.parametrize("model", ["gpt-4o", "claude-sonnet-4-5", "gemini-2.5-flash", "gemini-3-flash-preview"])
def test_work_stops_when_the_caller_has_left(breakdown, model):
    with pytest.raises(CallerLeft):
        breakdown(with_schema({"properties": {"a": {"enum": [0] * MANY}}}, model), budget=stopped_budget())
