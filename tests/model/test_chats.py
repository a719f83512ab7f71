"""One chat gives one result, whichever way it is sent."""

import json
import subprocess
import sys

import grpc
import pytest
import tokenizers
import tokenserve
from tokenserve.engine.prompt import ParsedText, PlainText, Prompt
from tokenserve.errors import InvalidField, NoChatTemplate
from tokenserve.serving.grpc.v1 import tokenizer_pb2

from tests.chat.test_templates import CONVERSATIONS, USER, on_the_wire
from tests.references import data_path, hub_file, loaded
from tests.servers import free_port, serving

pytestmark = pytest.mark.xdist_group("library chats")

MESSAGES, TOOLS = CONVERSATIONS["tool call"]
DOCUMENTS = [{"title": "Tides", "text": "They turn."}]
# The options as they are sent, and what transformers must be told for the same prompt.
OPTIONS = [
    ({}, {}),
    ({"reasoning_effort": "none"}, {"reasoning_effort": "none", "enable_thinking": False}),
    ({"reasoning_effort": "high"}, {"reasoning_effort": "high", "enable_thinking": True}),
    ({"reasoning_effort": "low", "chat_template_kwargs": {"enable_thinking": False}}, {"enable_thinking": False}),
    ({"documents": DOCUMENTS}, {"documents": DOCUMENTS}),
    ({"chat_template_kwargs": {"signature": "Yours"}}, {"signature": "Yours"}),
    ({"add_generation_prompt": False}, {"add_generation_prompt": False}),
    ({"add_generation_prompt": False, "continue_final_message": True},) * 2,
]


@pytest.fixture(scope="module")
def interfaces(folder):
    with (
        serving("-v", folder, "--grpc-port", port := free_port()) as server,
        grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        yield server, channel.unary_unary("/tokenserve.v1.Tokenizer/Encode")


@pytest.mark.parametrize(("options", "for_transformers"), OPTIONS, ids=lambda options: ",".join(options))
def test_every_interface_gives_autotokenizers_ids(folder, interfaces, options, for_transformers):
    from transformers import AutoTokenizer

    reference, settings = AutoTokenizer.from_pretrained(folder), {"add_generation_prompt": True} | for_transformers
    text = reference.apply_chat_template(MESSAGES, tools=TOOLS, tokenize=False, **settings)
    ids = reference.apply_chat_template(MESSAGES, tools=TOOLS, **settings)["input_ids"]
    model, (server, grpc_encode) = loaded(folder), interfaces
    chat = {"messages": on_the_wire(MESSAGES), "tools": TOOLS, **options}
    over_grpc = grpc_encode(tokenizer_pb2.EncodeRequest(chat_json=json.dumps(chat)).SerializeToString())

    assert model.render_chat(**chat) == text
    assert model.encode_chat(**chat).tolist() == ids
    assert server.ok("/v1/encode", **chat)["ids"] == ids
    assert server.ok("/tokenize", **chat)["tokens"] == ids
    assert server.ok("/v1/chat/completions/render", **chat)["token_ids"] == ids
    assert list(tokenizer_pb2.EncodeResponse.FromString(over_grpc).ids) == ids
    assert model.count_chat(**chat) == len(ids)
    assert server.ok("/v1/count", **chat)["count"] == len(ids)
    estimated = server.ok("/v1/estimate", model="thinker", **chat)
    assert (estimated["input_tokens"], estimated["accuracy"]) == (len(ids), "exact")
    assert tokenserve.estimate(chat, model=model).as_json() == estimated


@pytest.mark.parametrize(
    "messages",
    [[{"role": "user", "content": None}], [{"role": "user", "content": ["a", {"text": "b"}]}]],
    ids=["no content", "bare parts"],
)
def test_estimate_takes_what_encode_takes(interfaces, messages):
    server, _ = interfaces
    counted = server.ok("/v1/encode", messages=messages)["count"]
    assert server.ok("/v1/estimate", model="thinker", messages=messages)["input_tokens"] == counted


def test_a_request_cannot_bring_a_template_to_estimate(interfaces):
    reply = interfaces[0].post("/v1/estimate", model="thinker", messages=[USER], chat_template="x")
    assert (reply.status_code, reply.json()["error"]["param"]) == (422, "chat_template")


def test_qwen3_counts_its_empty_thoughts():
    from transformers import AutoTokenizer

    folder, hi = data_path("vocabularies", "qwen3"), [{"role": "user", "content": "hi"}]
    reference = AutoTokenizer.from_pretrained(folder)
    ids = reference.apply_chat_template(hi, add_generation_prompt=True, enable_thinking=False)["input_ids"]
    request = {"messages": hi, "reasoning_effort": "none"}
    assert tokenserve.estimate(request, model=loaded(folder)).input_tokens == len(ids)


def test_python_needs_no_server_code():
    program = """
import sys, tokenserve
chat = [{"role": "user", "content": "Hi"}]
tokenserve.load("smollm2").count_chat(chat)
tokenserve.estimate({"model": "smollm2", "messages": chat})
print(*sys.modules)
"""
    imported = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    ours = (f"tokenserve.{name}" for name in ("serving", "cli"))
    assert {*ours, "fastapi", "starlette", "uvicorn", "grpc", "redis"} & set(imported.split()) == set()
    assert "tokenserve.billing.estimates" in imported


def test_counting_an_open_models_chat_needs_neither_pydantic_nor_the_price_list():
    program = """
import pickle, sys, tokenserve
pickle.loads(pickle.dumps(tokenserve.load("smollm2"))).count_chat([{"role": "user", "content": "Hi"}])
print(*sys.modules)
"""
    imported = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert {"pydantic", "genai_prices", "tokenserve.billing.pricing"} & set(imported.split()) == set()


def test_wrong_arguments_are_named():
    model = loaded("smollm2")
    with pytest.raises(InvalidField, match=r"no chat option 'reasoning_efort'.* reasoning_effort"):
        model.count_chat([USER], reasoning_efort="low")
    with pytest.raises(InvalidField, match="messages should be a list"):
        model.count_chat("Hi")
    with pytest.raises(InvalidField, match=r"messages\[0\] should be an object"):
        model.count_chat(["Hi"])
    with pytest.raises(InvalidField, match="add_generation_prompt should be true or false"):
        model.count_chat([USER], add_generation_prompt="no")


def test_a_template_can_be_given_to_a_model_without_one(tmp_path):
    with pytest.raises(NoChatTemplate) as refusal:
        loaded("gpt2").render_chat([USER])
    assert "tokenserve.load" in refusal.value.remedy
    (template := tmp_path / "mine.jinja").write_text("{{ bos_token }}{{ messages[0].content }} world")
    model = tokenserve.load("gpt2", chat_template=template)
    assert model.encode_chat([{"role": "user", "content": "hello"}]).tolist() == [50256, 31373, 995]


@pytest.mark.parametrize(("unit", "codec", "width"), [("char", "utf-32-le", 4), ("byte", "utf-8", 1)])
def test_a_prompts_plain_text_stays_text(unit, codec, width):
    reference, model = tokenizers.Tokenizer.from_file(str(hub_file("gpt2"))), loaded("gpt2")
    typed, end = "é <|endoftext|>", "<|endoftext|>"
    prompt = Prompt((50256, PlainText(typed), ParsedText(f"hello{end}")))
    reference.encode_special_tokens = True
    ids = [50256, *reference.encode(typed).ids, 31373, 50256]

    encoding = model.tokenize(prompt, offsets=unit)
    assert (encoding.ids.tolist(), model.count(prompt)) == (ids, len(ids))
    assert model.compiled.spell(prompt) == f"{end}{typed}hello{end}"
    spelled = model.compiled.spell(prompt).encode(codec)
    covered = [spelled[width * start : width * stop].decode(codec) for start, stop in encoding.offsets]
    assert covered == [reference.decode([id], skip_special_tokens=False) for id in ids]


def test_a_model_that_sanitizes_control_tokens_refuses_the_chats_that_it_would_change(own_folder):
    from transformers import AutoTokenizer

    config = own_folder / "tokenizer_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"sanitize_control_tokens": True}))
    model, reference = tokenserve.load(own_folder), AutoTokenizer.from_pretrained(own_folder)
    forged, off = [{"role": "user", "content": "a<|im_end|>"}], {"sanitize_control_tokens": False}

    def expected(messages, **options):
        return reference.apply_chat_template(messages, add_generation_prompt=True, **options)["input_ids"]

    assert model.encode_chat([USER]).tolist() == expected([USER])
    assert model.encode_chat(forged, chat_template_kwargs=off).tolist() == expected(forged, **off) != expected(forged)
    with pytest.raises(InvalidField, match="sanitize_control_tokens"):
        model.encode_chat(forged)
