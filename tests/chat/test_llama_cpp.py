"""A chat gets the prompt that llama-server, at commit f5e6915, gave for the same template and request."""

import json

import pytest
import tokenserve
from tokenserve.errors import InvalidField

from tests.chat import folders, llama_cpp_cases
from tests.chat.examples.requests import HI, call, parts, said
from tests.servers import serving

pytestmark = pytest.mark.xdist_group("llama.cpp")

TEMPLATE = (
    "{{ date_string is defined }} {{ enable_thinking }} {{ tools | tojson if tools }}"
    "{% for message in messages %}[{{ message.role }}]"
    "{% if message.reasoning_content %}<think>{{ message.reasoning_content }}</think>{% endif %}"
    "{{ message.content | trim }}"
    "{% for call in message.tool_calls or [] %}{{ call.function.name }}"
    "{% for name, value in call.function.arguments | items %} {{ name }}={{ value | string }}{% endfor %}"
    "{% endfor %}[end]{% endfor %}{% if add_generation_prompt %}[assistant]{% endif %}"
)
TOOL = {"type": "function", "function": {"name": "f", "parameters": {"default": 1.0, "maximum": 1234567.0}}}
CALLS = [HI, said("assistant", None, tool_calls=[call("a", '{"n": 2.0}')]), said("tool", "Rain", tool_call_id="a")]
CASES = {
    "parts": (
        {"messages": [said("developer", parts("", "a", "b")), said("user", " \u2028c\n")]},
        "True True [system]a\nb[end][user]\u2028c[end][assistant]",
    ),
    "a tool": (
        {"messages": [HI], "tools": [TOOL]},
        'True True [{"type": "function", "function": {"name": "f", "description": "", '
        '"parameters": {"default": 1.0, "maximum": 1234567.0}}}][user]Hi[end][assistant]',
    ),
    "a call": ({"messages": CALLS}, "True True [user]Hi[end][assistant]weather n=2.0[end][tool]Rain[end][assistant]"),
    "thinking off": (
        {"messages": [HI], "chat_template_kwargs": {"enable_thinking": False}},
        "True False [user]Hi[end][assistant]",
    ),
    "no effort": ({"messages": [HI], "reasoning_effort": "none"}, "True False [user]Hi[end][assistant]"),
    "an open answer": (
        {"messages": [HI, said("assistant", parts("a", "b"))]},
        "True True [user]Hi[end][assistant]<think></think>a\n\nb",
    ),
    "open reasoning": (
        {"messages": [HI, said("assistant", "", reasoning_content="Hm")]},
        "True True [user]Hi[end][assistant]<think>Hm",
    ),
    "an empty answer": ({"messages": [HI, said("assistant", "")]}, "True True [user]Hi[end]"),
}
ENDS = "{{ bos_token }}{{ messages[0].content }}{{ eos_token }}"
# For each GGUF file: its template, its other fields, and the prompt for a greeting. Its token 256 is "ab".
FILES = {
    "adds-both": (ENDS, {"eos_token_id": 256, "add_bos_token": True, "add_eos_token": True}, "Hi"),
    "names-no-bos": (ENDS, {"eos_token_id": 256, "pre": "glm4"}, "Hiab"),
    "only-for-tools": ("chatml", {"tokenizer.chat_template.tool_use": "T{{ messages[0].content }}"}, "THi"),
    "names-documents": ("{{ documents }}{{ messages[0].content }}", {}, "Hi"),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    options, folder = ["-v", folders.echoing(tmp_path_factory.mktemp("llama"), TEMPLATE)], tmp_path_factory.mktemp("g")
    for name, (template, fields, _) in FILES.items():
        options += ["-v", llama_cpp_cases.write_gguf(folder / f"{name}.gguf", template, **fields)]
    with serving(*options) as running:
        yield running


@pytest.mark.parametrize("name", CASES)
def test_the_prompt_is_llama_cpps(name, server):
    request, prompt = CASES[name]
    assert server.ok("/apply-template", **request) == {"prompt": prompt}


@pytest.mark.parametrize("name", FILES)
def test_what_a_gguf_file_says_of_its_template(name, server):
    assert server.ok("/apply-template", model=name, messages=[HI]) == {"prompt": FILES[name][2]}


RECORDED = json.loads(llama_cpp_cases.RECORD.read_bytes())


@pytest.mark.parametrize("name", RECORDED)
def test_a_gguf_files_prompts_are_those_recorded(name, tmp_path):
    template, requests = llama_cpp_cases.CASES[name]
    model = tokenserve.load(llama_cpp_cases.write_gguf(tmp_path / "model.gguf", template))
    for request, prompt in zip(requests, RECORDED[name], strict=True):
        if prompt is None:
            with pytest.raises(InvalidField):
                model.render_chat(**request)
        else:
            assert model.render_chat(**request) == prompt, request


def test_two_final_answers_are_refused(server):
    assert server.post("/apply-template", messages=[HI, *[said("assistant", "a")] * 2]).status_code == 400


def test_documents_never_reach_a_gguf_files_template_and_are_named(server):
    fields = {"model": "names-documents", "messages": [HI], "documents": [{"text": "Rain"}]}
    assert server.ok("/apply-template", **fields) == {"prompt": "Hi"}
    (note,) = server.ok("/v1/count", **fields)["not_counted"]
    assert note.startswith("documents")
