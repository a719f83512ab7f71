"""Rendering, against transformers; and each of vLLM's steps before it, by worked examples."""

import copy
import json

import pytest
from tokenserve.base.budget import Budget
from tokenserve.chat.chat import Chat
from tokenserve.chat.formats.base import NoFormat
from tokenserve.chat.formats.jinja.format import JinjaFormat
from tokenserve.errors import InvalidField, NoChatTemplate, TemplateRefused, TextTooLong, UnsupportedContent
from tokenserve.serving.http.dialects.vllm import TokenizeChat

from tests.references import data_path, hub_file

TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}
PARAMETERS = {
    "type": "object",
    "properties": {"z": {"type": "string", "description": "x < 3 & y's"}, "a": {"type": "number", "description": "n"}},
}
TOOLS = [{"type": "function", "function": {"name": "weather", "description": "查询天气", "parameters": PARAMETERS}}]
# Its keys are in the order that vLLM puts them in, which a template that prints the whole call shows.
CALL = {"id": "abcdefghi", "function": {"arguments": {"z": "Zürich", "a": 1.5}, "name": "weather"}, "type": "function"}
USER = {"role": "user", "content": " Hi\x1c\n"}
CONVERSATIONS = {
    "plain": ([USER], None),
    "multi-turn": (
        [{"role": "system", "content": "Be brief."}, USER, {"role": "assistant", "content": "Yes?"}, USER],
        None,
    ),
    "out of turn": ([USER, USER], None),
    "tools": ([USER], TOOLS),
    "tool call": (
        [
            USER,
            {"role": "assistant", "content": "", "tool_calls": [CALL]},
            {"role": "tool", "content": "12", "tool_call_id": "abcdefghi"},
        ],
        TOOLS,
    ),
}
# Read off the templates: those that loop over a message's content.
WITH_PARTS = {"trl-gemma3", "trl-glm4moe", "trl-qwen3_5_think", "gemma3"}


def text_of(chat_format, chat, max_chars=1 << 20):
    (segment,) = chat_format.render(chat, Budget(max_bytes=max_chars)).segments
    return segment.text


def on_the_wire(messages):
    messages = copy.deepcopy(messages)
    for call in (call for message in messages for call in message.get("tool_calls", [])):
        call["function"]["arguments"] = json.dumps(call["function"]["arguments"])
    return messages


def in_parts(messages):
    return [m if m["role"] == "tool" else m | {"content": [{"type": "text", "text": m["content"]}]} for m in messages]


@pytest.fixture(scope="module")
def reference():
    from transformers import PreTrainedTokenizerFast

    return PreTrainedTokenizerFast(tokenizer_file=str(hub_file("bert-base-uncased")), **TOKENS)


def templates(group):
    if group == "smollm2":
        return {group: json.loads(hub_file(group, "tokenizer_config.json").read_text())["chat_template"]}
    gemma = json.loads(data_path("vocabularies", "gemma3", "tokenizer_config.json").read_text())["chat_template"]
    found = {path.stem: path.read_text() for path in data_path("chat-templates").glob("*.jinja")}
    assert len(found) == 16
    return found | {"gemma3": gemma}


@pytest.mark.parametrize("group", ["smollm2", "others"])
def test_as_transformers_renders_it_and_fails_where_it_fails(reference, group):
    for name, source in templates(group).items():
        chat_format, rendered = JinjaFormat({"default": source}, TOKENS), 0
        for messages, tools in CONVERSATIONS.values():
            for prompts, continues in ((True, False), (False, False), (False, True)):
                chat = Chat(on_the_wire(messages), tools, prompts, continues)
                try:
                    expected = reference.apply_chat_template(
                        in_parts(messages) if name in WITH_PARTS else messages,
                        tools=tools,
                        chat_template=source,
                        add_generation_prompt=prompts,
                        continue_final_message=continues,
                        tokenize=False,
                    )
                except Exception:
                    with pytest.raises(TemplateRefused):
                        text_of(chat_format, chat)
                else:
                    assert text_of(chat_format, chat) == expected, name
                    rendered += 1
        assert rendered >= 3, name


def test_a_template_that_never_names_content_cannot_be_continued(reference):
    source = "{{ messages[0].values() | list | last }}"
    with pytest.raises(ValueError, match="content"):
        reference.apply_chat_template([USER], chat_template=source, continue_final_message=True, tokenize=False)
    with pytest.raises(TemplateRefused):
        text_of(JinjaFormat({"default": source}, {}), Chat([USER], None, False, True))


def test_a_null_tool_call_id_is_left_out(reference):
    source, messages = "{{ messages }}", [{"role": "tool", "content": "a", "tool_call_id": None}]
    expected = reference.apply_chat_template(messages, chat_template=source, tokenize=False)
    assert text_of(JinjaFormat({"default": source}, {}), Chat(messages)) == expected


LOOP = "{% for m in messages %}{% for part in m['content'] %}{% endfor %}{% endfor %}"


def given_to_template(messages, extra="", **options):
    source = extra + "{{ {'messages': messages, 'tools': tools, 'x': x} | tojson }}"
    return json.loads(text_of(JinjaFormat({"default": source}, {"x": "server"}), Chat(messages, **options)))


def contents(messages, extra=""):
    return [message["content"] for message in given_to_template(messages, extra)["messages"]]


@pytest.mark.parametrize(
    ("source", "parts"),
    [
        (LOOP, True),
        (
            "{% set rest = messages[1:] %}{% for m in rest %}{% for p in m.content | list %}{% endfor %}{% endfor %}",
            True,
        ),
        ("{% set n = namespace(a=messages) %}{% for m in n.a %}{% for p in m.content %}{% endfor %}{% endfor %}", True),
        (
            "{% macro f(c) %}{% for p in c %}{% endfor %}{% endmacro %}"
            "{% for m in messages %}{% set _ = f(m.content) %}{% endfor %}",
            True,
        ),
        ("{% for p in content %}{% endfor %}", True),
        ("{% macro f(content) %}{% for p in content %}{% endfor %}{% endmacro %}", False),
        ("{% for m in messages %}{% for c in m.tool_calls %}{% endfor %}{% endfor %}", False),
    ],
)
def test_1_the_syntax_tree_decides_the_content_format(source, parts):
    assert contents([{"role": "user", "content": "a"}], source) == [[{"type": "text", "text": "a"}] if parts else "a"]


def test_2_and_3_content_becomes_a_string_or_parts():
    parts = [{"type": "input_text", "text": "a"}, {"type": "text", "text": ""}, {"type": "thinking", "thinking": "b"}]
    parts += [{"type": "output_text", "text": "c"}, {"type": "refusal", "refusal": "d"}]
    messages = [
        {"role": "user", "content": None},
        {"role": "tool", "content": parts},
        {"role": "assistant", "refusal": "no"},
    ]
    assert contents(messages) == ["", "a\nb\nc\nd", "no"]
    assert contents(messages, LOOP) == [[], "a\n\nb\nc\nd", [{"type": "text", "text": "no"}]]
    with pytest.raises(UnsupportedContent, match="image"):
        contents([{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}])


def test_4_only_some_keys_survive():
    everything = {"content": "", "name": "n", "task": "t", "tool_call_id": "i", "reasoning_content": "r", "other": 1}
    messages = [everything | {"role": role} for role in ("user", "tool", "assistant")]
    user, tool, assistant = given_to_template(messages)["messages"]
    assert (user.keys(), tool.keys() - user.keys()) == ({"role", "content", "name", "task"}, {"tool_call_id"})
    assert (assistant["reasoning"], assistant["reasoning_content"]) == ("r", "r")
    source = "{{ messages[2] | list | tojson }}"
    on_tokenize = TokenizeChat(messages=messages).chat_for(chat_format := JinjaFormat({"default": source}, {}))
    assert set(json.loads(text_of(chat_format, on_tokenize))) == user.keys()


def test_5_arguments_become_objects():
    calls = [{"function": {"name": "f", "arguments": given}} for given in ('{"b": 1, "a": 2}', "", "{", "[1]")]
    first, second = given_to_template([{"role": "assistant", "tool_calls": c} for c in (calls, [])])["messages"]
    assert [list(call["function"]["arguments"]) for call in first["tool_calls"]] == [["b", "a"], [], [], []]
    assert "tool_calls" not in second
    with pytest.raises(InvalidField, match="type function"):
        contents([{"role": "assistant", "tool_calls": [{"type": "custom"}]}])


def test_6_a_billing_header_is_dropped_from_system_text():
    text = "x-anthropic-billing-header: a\nrest"
    parts = [{"type": "text", "text": text}]
    assert contents([{"role": "system", "content": parts}, {"role": "user", "content": parts}]) == ["rest", text]


def test_7_developer_messages_become_one_system_message():
    messages = [{"role": role, "content": role} for role in ("user", "system", "developer")]
    assert given_to_template(messages)["messages"] == [
        {"role": "system", "content": "system\n\ndeveloper"},
        messages[0],
    ]
    assert given_to_template(messages, "{# 'developer' #}")["messages"] == messages
    assert given_to_template(messages[:2])["messages"] == messages[:2]


def test_8_tools_are_rebuilt_in_a_fixed_order():
    tools = [
        {"function": {"parameters": {"z": 1, "a": 2}, "other": 1, "strict": True, "name": "f"}, "type": "function"}
    ]
    function = {"name": "f", "description": None, "parameters": {"z": 1, "a": 2}, "strict": True}
    expected = json.dumps([{"type": "function", "function": function}])
    assert json.dumps(given_to_template([USER], tools=tools)["tools"]) == expected


def test_9_arguments_override_defaults_and_fields_override_both():
    assert given_to_template([USER])["x"] == "server"
    seen = given_to_template([USER], tools=TOOLS, template_arguments={"x": "request", "tools": None})
    assert (seen["x"], seen["tools"]) == ("request", TOOLS)


def test_10_no_template_is_refused():
    with pytest.raises(NoChatTemplate, match="no chat template"):
        NoFormat().render(Chat([USER]), Budget(max_bytes=100))


def test_a_prompt_is_bounded_and_tools_can_have_their_own_template():
    chat_format = JinjaFormat({"default": "{% generation %}{{ 'a' * 9 }}{% endgeneration %}", "tool_use": "tools"}, {})
    assert [text_of(chat_format, Chat([USER], tools), 9) for tools in (None, TOOLS)] == ["a" * 9, "tools"]
    with pytest.raises(TextTooLong):
        chat_format.render(Chat([USER]), Budget(max_bytes=8))
