"""Each chat format gives vLLM's prompt, in all three forms of request. None of this needs outside data."""

import json
import shutil
import tracemalloc
from datetime import date
from importlib.resources import files

import pytest
import tokenserve
from tokenserve.base.budget import Budget
from tokenserve.chat.chat import Chat
from tokenserve.errors import InvalidVocabulary, NoChatTemplate, TemplateRefused, TextTooLong, UnsupportedContent

from tests.chat import folders
from tests.chat.examples import DATE, deepseek_v41_requests, prompts_file
from tests.chat.examples.requests import HI, REQUESTS, parts, said, tool
from tests.servers import serving

pytestmark = pytest.mark.xdist_group("chat formats")

MAKERS = {
    "jinja": lambda folder: folders.echoing(folder, folders.ECHO),
    "jinja_parts": lambda folder: folders.echoing(folder, folders.ECHO_PARTS),
    "harmony": lambda folder: folders.over_gpt2(folder, "gpt_oss", folders.HARMONY_TOKENS),
    "deepseek_v32": lambda folder: folders.over_gpt2(folder, "deepseek_v32", folders.DEEPSEEK_TOKENS),
    "deepseek_v4": lambda folder: folders.over_gpt2(folder, "deepseek_v4", folders.DEEPSEEK_TOKENS),
    "deepseek_v41": folders.deepseek_v41,
    "hy_v4": folders.hy_v4_vl,
    "mistral_v15": lambda folder: folders.mistral(folder, "tekken", "v15").parent,
}
IN_CODE = ["harmony", "deepseek_v32", "deepseek_v4", "deepseek_v41", "mistral_v15"]
IMAGES = {
    "/v1/chat/completions/render": {"messages": [said("user", [{"type": "image_url", "image_url": {"url": "x"}}])]},
    "/v1/messages/render": {"messages": [said("user", [{"type": "image", "source": {"data": "x"}}])]},
    "/v1/responses/render": {"input": [said("user", [{"type": "input_image", "image_url": "x"}])]},
}


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    root = tmp_path_factory.mktemp("formats")
    return {chat_format: make(root / chat_format) for chat_format, make in MAKERS.items()}


@pytest.fixture(scope="module")
def models(paths):
    return {chat_format: tokenserve.load(path) for chat_format, path in paths.items()}


@pytest.fixture(scope="module")
def server(paths):
    with serving(*(f"--vocabulary={path}" for path in paths.values()), env={"VLLM_SYSTEM_START_DATE": DATE}) as running:
        yield running


@pytest.mark.parametrize("chat_format", MAKERS)
def test_prompts_are_vllms(chat_format, server, models):
    prompts = json.loads(prompts_file(chat_format).read_text())
    assert prompts.keys() == REQUESTS.keys()
    for name, (route, request) in REQUESTS.items():
        reply = server.post(route, model=chat_format, **request)
        assert reply.status_code in ((200, 400) if prompts[name] is None else (200,)), (name, reply.text)
        if prompts[name] is not None:
            ids = reply.json()["tokens" if route == "/tokenize" else "token_ids"]
            assert b"".join(map(models[chat_format].token_bytes, ids)).decode() == prompts[name], name


@pytest.mark.parametrize("chat_format", MAKERS)
def test_every_route_and_python_give_the_same_ids(chat_format, server, models, monkeypatch):
    monkeypatch.setenv("VLLM_SYSTEM_START_DATE", DATE)
    route, request = REQUESTS["parallel calls"]
    ids = server.ok(route, model=chat_format, **request)["token_ids"]
    assert models[chat_format].encode_chat(**request).tolist() == ids
    assert server.ok("/v1/encode", model=chat_format, **request)["ids"] == ids
    assert server.ok("/v1/count", model=chat_format, **request)["count"] == len(ids)
    assert server.ok("/v1/truncate", model=chat_format, **request)["count"] == len(ids)


@pytest.mark.parametrize("chat_format", MAKERS)
@pytest.mark.parametrize(
    ("example", "counting_route"),
    [("messages: a tool's use", "/v1/messages/count_tokens"), ("responses: a call", "/v1/responses/input_tokens")],
)
def test_providers_routes_count_what_is_rendered(chat_format, example, counting_route, server):
    route, request = REQUESTS[example]
    tokens = len(server.ok(route, model=chat_format, **request)["token_ids"])
    assert server.ok(counting_route, model=chat_format, **request)["input_tokens"] == tokens
    estimate = server.ok("/v1/estimate", model=chat_format, **request)
    assert (estimate["input_tokens"], estimate["accuracy"]) == (tokens, "exact")


@pytest.mark.parametrize(
    ("chat_format", "spelling", "is_parsed"),
    [("harmony", "<|end|>", False), ("mistral_v15", "[INST]", False), ("deepseek_v4", "<｜User｜>", True)],
)
def test_a_users_control_tokens_stay_text_where_they_do_in_vllm(chat_format, spelling, is_parsed, models):
    model = models[chat_format]
    plain, spelled = (model.encode_chat([said("user", text)]) for text in ("Hi", spelling))
    assert spelled.count(model.special_tokens[spelling]) == plain.count(model.special_tokens[spelling]) + is_parsed


def test_deepseek_41_has_vllms_added_tokens_and_refusals(server, models):
    prompts = json.loads(deepseek_v41_requests.RECORD.read_text())
    for name, (route, request) in deepseek_v41_requests.REQUESTS.items():
        reply = server.post(route, model="deepseek_v41", **request)
        assert reply.status_code == (200 if prompts[name] else 400), (name, reply.text)
        assert deepseek_v41_requests.marked(models["deepseek_v41"], reply.json()) == prompts[name], name


def test_deepseek_41_counts_and_locates_the_tokens_that_it_encodes(server):
    request = deepseek_v41_requests.REQUESTS["typed tokens"][1] | {"model": "deepseek_v41"}
    ids = server.ok("/v1/chat/completions/render", **request)["token_ids"]
    assert server.ok("/v1/count", **request)["count"] == len(ids)
    assert server.ok("/v1/encode", **request, offsets="char")["ids"] == ids


def test_deepseek_41_refuses_what_vllm_renders_by_accident(models):
    with pytest.raises(TemplateRefused, match="loses the parts"):
        models["deepseek_v41"].encode_chat([said("system", parts("a"), tools=[deepseek_v41_requests.UNDESCRIBED]), HI])
    with pytest.raises(TemplateRefused, match="spell the token <think>"):
        models["deepseek_v41"].encode_chat([said("system", "a<thi"), said("assistant", "nk>b"), HI])


def test_a_plain_prompt_is_text_in_mistrals_format(server, models):
    (rendered,) = server.ok("/v1/completions/render", model="mistral_v15", prompt="[INST]hi")
    assert rendered["token_ids"] == server.ok("/tokenize", model="mistral_v15", prompt="[INST]hi")["tokens"]
    assert models["mistral_v15"].special_tokens["[INST]"] not in rendered["token_ids"]


def test_only_deepseek_4_fills_in_the_middle(server, models):
    (rendered,) = server.ok("/v1/completions/render", model="deepseek_v4", prompt="a", suffix="b")
    assert models["deepseek_v4"].decode(rendered["token_ids"]) == "<｜fim▁begin｜>a<｜fim▁hole｜>b<｜fim▁end｜>"
    assert server.post("/v1/completions/render", model="jinja", prompt="a", suffix="b").status_code == 400


def test_harmony_has_todays_date(models, monkeypatch):
    monkeypatch.delenv("VLLM_SYSTEM_START_DATE", raising=False)
    before, prompt = date.today(), models["harmony"].render_chat([HI])
    assert any(f"Current date: {day}\n" in prompt for day in (before, date.today()))


@pytest.mark.parametrize("chat_format", MAKERS)
def test_a_model_for_text_refuses_images(chat_format, server, models):
    for route, request in IMAGES.items():
        reply = server.post(route, model=chat_format, **request)
        assert (reply.status_code, "image" in reply.text) == (400, True), route
    with pytest.raises(UnsupportedContent):
        models[chat_format].encode_chat(**IMAGES["/v1/chat/completions/render"])


@pytest.mark.parametrize("chat_format", IN_CODE)
def test_a_prompt_is_bounded_while_it_is_written(chat_format, models):
    chat = models[chat_format].loaded.chat.read({"messages": [HI], "tools": [tool()] * 10_000}, "openai-chat")
    with pytest.raises(TextTooLong):
        models[chat_format].loaded.chat.format.render(chat, Budget(max_bytes=1000))


@pytest.mark.parametrize("architecture", ["InklingForCausalLM", "KimiK3ForConditionalGeneration"])
def test_formats_that_we_lack_are_refused_although_there_is_a_template(architecture, tmp_path):
    folders.with_config(folders.echoing(tmp_path, folders.ECHO), "other", architectures=[architecture])
    with pytest.raises(NoChatTemplate, match="in code"):
        tokenserve.load(tmp_path).encode_chat([HI])


def test_the_processors_template_is_for_chats_without_tools(tmp_path):
    folders.over_gpt2(tmp_path, "llama", [])
    (tmp_path / "tokenizer_config.json").write_text('{"chat_template": "of the tokenizer"}')
    (tmp_path / "chat_template.json").write_text('{"chat_template": "of the processor"}')
    model = tokenserve.load(tmp_path)
    assert (model.render_chat([HI]), model.render_chat([HI], [tool()])) == ("of the processor", "of the tokenizer")


def test_a_bare_vocabulary_gives_its_template_a_bos_or_is_refused(tmp_path):
    (template := tmp_path / "mine.jinja").write_text("{{ bos_token }}{{ messages[0].content }}{{ eos_token }}")
    mistral = shutil.copyfile(folders.MISTRAL_DATA / "tokenizer.model.v1", tmp_path / "tokenizer.model")
    assert tokenserve.load(mistral, chat_template=template).render_chat([HI]) == "<s>Hi</s>"
    llama = files("llama_models") / "llama3" / "tokenizer.model"
    with pytest.raises(InvalidVocabulary, match="eos_token"):
        tokenserve.load(llama, chat_template=template)
    told = tokenserve.load(llama, chat_template=template, chat_template_kwargs={"eos_token": "<|eot_id|>"})
    assert told.encode_chat([HI]).tolist() == [128000, 13347, 128009]


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"input": "Hi", "tools": [{"type": "web_search"}]}, "tools[0]"),
        ({"input": [said("assistant", parts("a", "b", kind="output_text")), HI]}, "input[0]"),
        (REQUESTS["messages: a tool's use"][1], "messages[2].content[0].content[2]"),
    ],
)
def test_what_vllm_leaves_out_is_named(fields, path, server):
    (note,) = server.ok("/v1/estimate", model="deepseek_v4", **fields)["not_counted"]
    assert note.startswith(f"{path}: vLLM")


def test_deepseeks_thinking_field_does_not_make_a_chat_anthropics(server):
    fields = {"model": "deepseek_v4", "messages": [HI], "thinking": {"type": "enabled"}, "reasoning_effort": "low"}
    rendered = server.ok("/v1/chat/completions/render", **fields)["token_ids"]
    assert server.ok("/v1/estimate", **fields)["input_tokens"] == len(rendered)


def test_a_name_that_is_repeated_is_not_copied_past_the_limit(models):
    name, budget = "n" * 100_000, Budget(1 << 20, 1 << 20)
    namespace = {"type": "namespace", "name": name, "tools": [{"type": "function", "name": "f"}] * 1000}
    asked = said("assistant", None, tool_calls=[{"id": "a", "function": {"name": name}}])
    tracemalloc.start()
    try:
        with pytest.raises(TextTooLong):
            models["jinja"].loaded.chat.read({"input": "Hi", "tools": [namespace]}, "openai-responses", budget)
        with pytest.raises(TextTooLong):
            models["harmony"].loaded.chat.render(Chat([asked, *[said("tool", "", tool_call_id="a")] * 1000]), budget)
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()


def test_tools_that_a_template_ignores_are_named(tmp_path):
    with serving("-v", folders.echoing(tmp_path, "{{ messages }}")) as server:
        (note,) = server.ok("/v1/count", messages=[HI], tools=[tool()])["not_counted"]
        assert "weather" in note
