"""Worked examples of whose a prompt's text is, and of what fitting drops from each provider's request."""

import json

import pytest
from tokenserve.billing.counting.fitting import fit_request
from tokenserve.billing.counting.message_sizes import message_sizes
from tokenserve.chat.chat import Chat
from tokenserve.serving.playground.prompt_spans import spans_from_request

CALL = {"type": "function_call", "call_id": "1"}
RESULT = {"type": "function_call_output", "call_id": "1"}
USER, ASSISTANT = {"role": "user"}, {"role": "assistant"}


@pytest.mark.parametrize(
    ("field", "items", "dropped"),
    [
        ("input", [{"role": "developer"}, USER, ASSISTANT, USER, CALL, USER, RESULT], [1, 2]),
        ("messages", [USER, ASSISTANT, USER, ASSISTANT, USER | {"content": [{"type": "tool_result"}]}], [0, 1]),
        (
            "contents",
            [{"parts": []}, {"role": "model"}, {"parts": []}, {"role": "model"}, {"parts": [{"functionResponse": {}}]}],
            [0, 1],
        ),
    ],
)
def test_a_call_is_never_parted_from_its_result_or_its_question(field, items, dropped):
    kept = [item for at, item in enumerate(items) if at not in dropped]
    assert fit_request({field: items}, lambda body: len(body[field]), room=len(items) - 1) == ({field: kept}, dropped)


@pytest.mark.parametrize(
    ("content", "written", "expected"),
    [
        ("<think>Hm</think>So", lambda text: text.rpartition("</think>")[2], ["So"]),
        (
            "<tool_response>a</tool_response>",
            lambda text: text * text.endswith(">"),
            ["<tool_response>a</tool_response>"],
        ),
        ("<think>", str, ["<think>"]),
        ("Hi", lambda text: text[:2].upper(), []),
        ("Hi", lambda text: str(len(text)), None),
    ],
)
def test_a_template_that_cuts_or_rewrites_a_message(content, written, expected):
    def render(chat):
        return f"[{written(chat.messages[0]['content'])}]"

    prompt = render(chat := Chat([{"role": "user", "content": content}]))
    spans = spans_from_request(chat, prompt, render)
    assert (spans and [prompt[start:end] for start, end in spans]) == expected


@pytest.mark.parametrize("result", ["[17,23]", "22", "-1.50", "true", "null", "{}", "[ ]", '"sunny"', '{"a":1}'])
@pytest.mark.parametrize("rewrite", [str, json.dumps, lambda text: json.dumps(json.loads(text))])
def test_a_json_result_is_found_whether_the_format_copies_quotes_or_parses_it(result, rewrite):
    def render(chat):
        return f"<a>{rewrite(chat.messages[0]['content'])}<b>{chat.messages[1]['content']}<c>"

    prompt = render(chat := Chat([{"role": "tool", "content": result}, USER | {"content": "So?"}]))
    found = [prompt[start:end] for start, end in spans_from_request(chat, prompt, render)]
    written = rewrite(result)
    assert found == [written[1:-1] if rewrite is json.dumps else written, "So?"]


def test_calls_and_reasoning_count_with_their_message_only_if_the_prompt_has_them():
    calling = ASSISTANT | {"content": "ok", "tool_calls": [{"function": {"name": "look", "arguments": "{}"}}]}
    messages = [USER | {"content": "a</think>b"}, ASSISTANT | {"content": "<think>old</think>one"}, calling]
    assert message_sizes(messages, "a</think>b one ok", len) == [10, 3, 2]
    assert message_sizes(messages, "a</think>b old one ok look({})", len) == [10, 6, 8]
