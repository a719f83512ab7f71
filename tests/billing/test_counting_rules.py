"""One worked example for each rule. A tool's text is written out here, and only its tokens are left to count."""

import pytest
import tiktoken
from tokenserve.billing.counting.providers.tables import row_for

from tests.billing.counted import counted, text_tokens
from tests.billing.test_estimate import chat, with_schema

pytestmark = pytest.mark.xdist_group("billing rules")

CLAUDE = "claude-sonnet-4-5"
TRIP = {
    "title": "Trip",
    "type": "object",
    "properties": {"note": {"type": "string"}, "to": {"$ref": "#/$defs/City"}},
    "required": ["to"],
    "$defs": {"City": {"title": "City", "description": "Où.", "type": "string"}},
}


def total(body):
    return counted(body).breakdown.total


def past_call(model, arguments="{}", **fields):
    call = {"type": "function_call", "call_id": "1", "name": "f", "arguments": arguments, **fields}
    return {"model": model, "input": [call]}


def test_o1_mini_frames_a_question_as_it_was_billed():
    assert total(chat(model="o1-mini")) == 14


def test_openai_writes_the_titles_of_the_root_and_of_a_target_as_comments():
    declared = "type f = (_: // Trip\n{\nnote?: string,\nto: // City\n// Où.\nstring,\n}) => any;"
    text = f"# Tools\n\n## functions\n\nnamespace functions {{\n\n{declared}\n\n}} // namespace functions"
    # Recorded bills are one token short of the text.
    assert (
        counted(with_schema(TRIP, "gpt-4o")).breakdown.tools
        == len(tiktoken.get_encoding("o200k_base").encode(text)) - 1
    )


def test_an_item_id_costs_three_tokens_before_gpt_5():
    added = [total(past_call(model, id="fc_1")) - total(past_call(model)) for model in ("gpt-4o", "gpt-5")]
    assert added == [3, 0]


def test_gpt_5_compacts_a_calls_arguments():
    spaced, compact = '{"a": 1, "b": 2}', '{"a":1,"b":2}'
    assert total(past_call("gpt-5", spaced)) == total(past_call("gpt-5", compact))
    assert total(past_call("gpt-4o", spaced)) > total(past_call("gpt-4o", compact))


def test_a_refusal_is_billed_as_content_is():
    refusal, content = ({"role": "assistant", key: "I cannot help with that."} for key in ("refusal", "content"))
    assert total(chat(messages=[refusal])) == total(chat(messages=[content]))


def test_a_deferred_tool_is_listed_and_not_billed():
    plain = {"model": "gpt-5.4", "input": "Hello"}
    deferred = counted(plain | {"tools": [{"type": "function", "name": "f", "defer_loading": True}]})
    assert (deferred.breakdown.total, len(deferred.conversation.not_counted)) == (total(plain), 1)


@pytest.mark.parametrize(
    ("model", "auto", "any"),
    [
        ("claude-sonnet-4-0", 313, 315),
        ("claude-opus-4-1", 313, 315),
        ("claude-haiku-4-5", 496, 588),
        ("claude-sonnet-4-6", 497, 589),
        ("claude-opus-4-7", 675, 804),
        ("claude-opus-4-8", 290, 410),
        ("claude-sonnet-5", 354, 474),
        ("claude-opus-5", 286, 406),
    ],
)
def test_claudes_tools_are_sorted_json_after_a_prompt_of_the_published_size(model, auto, any):
    tools = [{"name": "f", "description": "", "input_schema": {"type": "object", "title": "Où"}}]
    line = r'<function>{"name": "f", "parameters": {"title": "O\u00f9", "type": "object"}}</function>'
    for choice, prompt in (("auto", auto), ("any", any)):
        breakdown = counted(chat(model=model, tools=tools, tool_choice={"type": choice})).breakdown
        assert breakdown.tools == prompt + 1 + text_tokens(line, model)


def test_a_named_tool_of_claudes_costs_two_more_than_any_and_its_name():
    body = with_schema({"type": "object"}, CLAUDE)
    named, any = ({"tool_choice": choice} for choice in ({"type": "tool", "name": "f"}, {"type": "any"}))
    assert total(body | named) - total(body | any) == 2 + 1


def test_gemini_3_sees_a_declaration():
    model = "gemini-3-flash-preview"
    properties = "note:{type:<d>STRING<d>},to:{description:<d>Où.<d>,title:<d>City<d>,type:<d>STRING<d>}"
    rest = "required:[<d>to<d>],title:<d>Trip<d>,type:<d>OBJECT<d>"
    text = "declaration:f{parameters:{properties:{" + properties + "}," + rest + "}}"
    between = sum(text_tokens(piece, model) for piece in text.split("<d>"))
    assert counted(with_schema(TRIP, model)).breakdown.tools == between + text.count("<d>") + 2


def test_gemini_2_5_sees_a_python_function():
    model = "gemini-2.5-flash"
    signature = "def f(\n    to: str,\n    note: str | None = None,\n) -> dict:\n"
    docstring = '  """\n\n  Args:\n    to: Où.\n    note: \n  """'
    assert counted(with_schema(TRIP, model)).breakdown.tools == text_tokens(signature + docstring, model) + 1


def test_gemini_bills_each_digit_in_a_result():
    def with_result(value):
        part = {"functionResponse": {"name": "f", "response": {"a": value}}}
        return {"model": "gemini-2.5-flash", "contents": [{"parts": [part]}]}

    assert total(with_result(12345)) - total(with_result("")) == 5


@pytest.mark.parametrize(
    ("file", "newer", "newest"),
    [
        ("openai", "gpt-6-astra", "gpt-5.6"),
        ("openai", "gpt-5.10", "gpt-5.6"),
        ("anthropic", "claude-sonnet-6", "claude-sonnet-5"),
        ("anthropic", "claude-opus-4-9", "claude-opus-5"),
        ("anthropic", "claude-haiku-6", "claude-opus-5"),
        ("gemini", "gemini-4-pro", "gemini-3-pro-preview"),
    ],
)
def test_a_newer_name_has_the_newest_rules(file, newer, newest):
    assert row_for(file, newer) is row_for(file, newest)


def test_a_reference_in_geminis_own_spelling_costs_what_its_target_does():
    def with_parameters(schema):
        tools = [{"functionDeclarations": [{"name": "f", "parameters": schema}]}]
        return {"model": "gemini-3-flash-preview", "contents": [], "tools": tools}

    city = {"type": "STRING", "description": "Where to go."}
    referring = {"items": {"ref": "#/defs/City"}, "defs": {"City": city}}
    assert total(with_parameters(referring)) == total(with_parameters({"items": city}))
