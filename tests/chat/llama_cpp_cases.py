"""Small templates that show what llama.cpp gives them, and a recorder of its prompts.

make llama-cpp-current
python -m tests.chat.llama_cpp_cases build/llama.cpp-current/bin/llama-server
"""

import json
import sys
import tempfile
from pathlib import Path

from tokenserve.engine.byte_level import ALPHABET

from tests import gguf_files
from tests.chat.examples.requests import HI, call, parts, said

RECORD = Path(__file__).with_name("llama_cpp_answers.json")
TURN = "{% if add_generation_prompt %}<a>{% endif %}"
PLAIN = "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}" + TURN
# Each message's fields, whatever they are.
DUMP = (
    "{{ enable_thinking }} {{ reasoning_effort }} {{ response_format | tojson if response_format }}"
    "{% for m in messages %}<{{ m.role }}>{{ m.content | tojson if m.content is defined }}"
    "{% for key in ('reasoning_content', 'thinking', 'task') %}{% if m[key] is defined %} {{ key }}={{ m[key] }}"
    "{% endif %}{% endfor %}{% for each in m.tool_calls or [] %} {{ each.id }}{% endfor %}<|return|>{% endfor %}" + TURN
)
SWITCHES = (
    "{{ enable_thinking }} {{ preserve_thinking }} {{ clear_thinking }} {{ truncate_history_thinking }} "
    "{{ drop_thinking }} {{ reasoning_effort }} {{ reasoning_strength }} "
    "{% for m in messages %}{% if m.reasoning_content and (preserve_thinking or loop.last) %}"
    "<think>{{ m.reasoning_content }}</think>{% endif %}{{ m.content }};{% endfor %}" + TURN
)
VALUES = (
    "{% if v is defined %}"
    "{{ v }}|{{ v | string }}|{{ v | trim }}|{{ '<' + v }}|{{ '<' ~ v }}|"
    "{{ v | default('unset') if v is not mapping }}|"
    "{{ '<' + (v | tojson(ensure_ascii=true) | safe) + '>' }}|{{ v == v }}|"
    "{% if v is string %}{{ v.strip() }}|{{ v.split() | join('+') }}{% endif %}{% endif %}" + PLAIN
)
FAMILY_MARKS = {
    "ministral": "[SYSTEM_PROMPT] [TOOL_CALLS] [ARGS]",
    "mistral small": "[SYSTEM_PROMPT] [TOOL_CALLS] [ARGS] [CALL_ID]",
    "llm-jp": "chat_format=llm-jp-harmony-v1",
    "harmony with XML": "<|channel|> <|constrain|>xml rfl:parameter",
    "gpt-oss": "<|channel|>",
    "muse spark": "to=commentary <|eom|>",
    "muse glimmer": "<atem:function_calls> <|eom|>",
    "functionary": ">>>all >>>${recipient}",
    "kimi k2": "<|tool_calls_section_begin|> <|tool_call_begin|>",
    "kimi k3": "<|open|> <|close|> <|end_of_msg|>",
    "k2 horizon": "<|ifm|im_start|> <ifm|tool_calls>",
    "ling": "<role>ASSISTANT</role> <arg_key>",
    "cohere": "<|START_TEXT|> <|START_ACTION|>",
    "lfm 2": "<|tool_list_start|> <|tool_list_end|>",
    "lfm 2.5": "List of tools: ",
    "gigachat": "<|role_sep|> <|message_sep|>",
    "minimax": "]<]minimax[>[ <tool_call> <invoke name=",
    "deepseek 3.2": "dsml_token DSML function_calls",
    "deepseek 4": "dsml_token DSML",
    "deepseek 4.1": "｜DSML｜ calls>",
    "gemma 4": "'<|tool_call>call:'",
    "minicpm": 'Tool usage guidelines: <function name=" <param name="',
    "translategemma": "[source_lang_code] [target_lang_code]",
    "qwen 3.5": "<tool_call> <function= <parameter= <think>",
    "qwen coder": "<tool_call> <function= <parameter=",
    "inkling": "<|message_user|> <|content_image|>",
    "stepfun": "You have access to the following functions in JSONSchema format",
    "deepseek r1": "content.split('</think>')",
}


def chat(*messages, **options):
    return {"messages": list(messages), **options}


THOUGHT = said("assistant", " A ", reasoning_content="Hm")
CALLS = said("assistant", "A", reasoning_content="Hm", task="t", tool_calls=[call("a", "{}"), call("b", "{}")])
OPEN_ANSWERS = [
    chat(HI),
    chat(HI, THOUGHT, reasoning_effort="low"),
    chat(HI, said("assistant", "A")),
    chat(HI, said("assistant", "", reasoning_content="Hm")),
]
FOR_FAMILIES = [
    *OPEN_ANSWERS[1:],
    chat(
        *(said("developer", "D"), HI, CALLS, said("tool", "2", tool_call_id="b"), said("tool", "1", tool_call_id="a")),
        reasoning_effort="xhigh",
        response_format={"type": "json_object"},
    ),
]
IN_PARTS = [chat(said("system", "S"), said("user", parts("a", "b")))]
WITH_CALL = [chat(HI, said("assistant", "", tool_calls=[call("a", '{"n":  1}')]), said("tool", "1", tool_call_id="a"))]


def calls_as(expression):
    return "{% for m in messages %}{{ m.content }}{% for c in m.tool_calls or [] %}" + expression + "{% endfor %}" * 2


CASES = {
    "old reasoning and effort": (
        SWITCHES,
        [
            chat(HI, THOUGHT, HI),
            chat(HI, THOUGHT, HI, chat_template_kwargs={"preserve_reasoning": False}),
            chat(HI, THOUGHT, HI, chat_template_kwargs={"preserve_thinking": False}),
            *(chat(HI, reasoning_effort=effort) for effort in ("none", "high")),
            chat(HI, reasoning_effort="low", chat_template_kwargs={"reasoning_effort": "high"}),
            chat(HI, CALLS),
        ],
    ),
    "no effort is not a level": (
        "{{ 'lazy' if reasoning_effort == 'low' }}{{ 'set' if reasoning_effort is defined }}" + PLAIN,
        [chat(HI, reasoning_effort="none", chat_template_kwargs={"reasoning_effort": "low"})],
    ),
    "no thinking": ("{{ enable_thinking }}" + PLAIN, OPEN_ANSWERS),
    "thinking is opened": (PLAIN + "{{ '<think>' if add_generation_prompt and enable_thinking }}", OPEN_ANSWERS),
    "thinking is closed": (
        PLAIN + "{{ '<t>' + ('' if enable_thinking else '</t>') if add_generation_prompt }}",
        OPEN_ANSWERS,
    ),
    "values": (
        VALUES,
        [
            chat(HI, chat_template_kwargs={"v": value})
            for value in (None, 0.1234567, True, "\xa0a\nb  c\x7f", ["a\t", "it's", 1.0, None], {"a": [1]})
        ],
    ),
    "only text": (PLAIN, IN_PARTS),
    "only parts": ("{% for m in messages %}{% for p in m.content %}({{ p.text }}){% endfor %}{% endfor %}", IN_PARTS),
    "text or parts": (
        "{% for m in messages %}{% if m.content is string %}{{ m.content }}"
        "{% else %}{% for p in m.content %}({{ p.text }}){% endfor %}{% endif %}{% endfor %}",
        IN_PARTS,
    ),
    "no system": ("{% for m in messages if m.role != 'system' %}{{ m.content }};{% endfor %}", IN_PARTS),
    "arguments as JSON": (calls_as("{{ c.function.arguments | tojson }}"), WITH_CALL),
    "arguments joined": (calls_as("{{ '>' + c.function.arguments }}"), WITH_CALL),
    "deferred tools": (
        "{{ tools | tojson if tools }}" + PLAIN,
        [chat(HI, tools=[{"type": "function", "defer_loading": True, "function": {"name": "f"}}])],
    ),
    "gemma 4 after a turn": (
        f"{{# {FAMILY_MARKS['gemma 4']} #}}" + "{% for m in messages %}{{ m.content + '<turn|>\\n' }}{% endfor %}",
        OPEN_ANSWERS,
    ),
    **{name: (f"{{# {marks} #}}{DUMP}", FOR_FAMILIES) for name, marks in FAMILY_MARKS.items()},
}


def write_gguf(path, template, weights=False, **more):
    fields = {"model": "gpt2", "pre": "gpt-2", "tokens": [*ALPHABET, "ab"], "merges": ["a b"]}
    return gguf_files.write(path, fields | {"tokenizer.chat_template": template} | more, weights)


def _record(program):
    from load.llama_agreement import answer_from, llama_server

    answers = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, (template, requests) in CASES.items():
            with llama_server(program, write_gguf(Path(scratch, "model.gguf"), template, weights=True)) as client:
                answers[name] = [answer_from(client, "/apply-template", request) for request in requests]
    RECORD.write_text(json.dumps(answers, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    _record(sys.argv[1])
