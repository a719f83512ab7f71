"""render_replies.jsonl has what vLLM 0.35.0 answered, less ids and parse_context, with GENERATION as defaults."""

import json
import shutil
from pathlib import Path

import pytest

from load.render_options import option_differences
from tests.references import hub_file
from tests.servers import serving

GENERATION = {"temperature": 0.6, "top_k": 50, "top_p": 0.95, "presence_penalty": 0.5, "max_new_tokens": 2048}
CHAT, COMPLETIONS = "/v1/chat/completions/render", "/v1/completions/render"
HI = [{"role": "user", "content": "Hi"}]
TOOLS = [{"type": "function", "function": {"name": "f"}}]


@pytest.fixture(scope="module")
def renderer(tmp_path_factory):
    folder, damaged = tmp_path_factory.mktemp("model"), tmp_path_factory.mktemp("damaged")
    for each, generation in ((folder, json.dumps(GENERATION)), (damaged, "{")):
        shutil.copyfile(hub_file("bert-base-uncased"), each / "tokenizer.json")
        (each / "config.json").write_text('{"max_position_embeddings": 131072}')
        (each / "chat_template.jinja").write_text("{{ messages[0].content }}{{ tools }}")
        (each / "generation_config.json").write_text(generation)
    with serving("-v", f"m={folder}", "-v", f"damaged={damaged}") as server:
        yield server


def test_options_are_handed_on_as_vllm_hands_them(renderer):
    for line in Path(__file__).with_name("render_replies.jsonl").read_text("utf-8").splitlines():
        case = json.loads(line)
        reply = renderer.ok(case["route"], **case["request"])
        reply = reply[0] if case["route"] == COMPLETIONS else reply
        assert not option_differences(case["request"], {"parse_context": None} | case["reply"], reply), case["request"]
        assert "sampling_params.structured_outputs" not in reply["not_rendered"]


def test_no_request_gets_the_options_of_an_earlier_one(renderer):
    for fields, expected in (({"top_k": 3}, 3), ({"top_k": 4}, 4), ({"top_k": 3, "model": "damaged"}, 3), ({}, 50)):
        params = renderer.ok(CHAT, messages=HI, **fields)["sampling_params"]
        assert (params["top_k"], params["temperature"]) == (expected, 1.0 if "model" in fields else 0.6)


def test_the_header_names_a_request_before_the_body_does(renderer):
    for id in ("plain", "not so plain"):
        body = {"prompt": ["a", "b"], "request_id": "other"}
        replies = renderer.client.post(COMPLETIONS, json=body, headers={"x-request-id": id}).json()
        assert [reply["request_id"] for reply in replies] == [f"cmpl-{id}-0", f"cmpl-{id}-1"]


def test_what_cannot_be_given_is_named(renderer):
    def lacking(**fields):
        return renderer.ok(CHAT, messages=HI, **fields)["not_rendered"]

    always = ["parse_context", "reasoning_ended", "reasoning_parser_kwargs"]
    special = "sampling_params.skip_special_tokens"
    assert lacking(skip_special_tokens=False) == always
    assert lacking() == lacking(tools=TOOLS, tool_choice="none") == [*always, special]
    assert lacking(tools=TOOLS)[3:] == ["sampling_params.structured_outputs", special]
    assert lacking(model="damaged")[4:] == ["generation_config.json"]
    # With Gemma 4's tool parser, vLLM turns it off for this request, which has no tools.
    assert special in renderer.ok("/v1/messages/render", messages=HI, max_tokens=5)["not_rendered"]
    assert renderer.ok(COMPLETIONS, prompt="Hi")[0]["not_rendered"] == []


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"seed": "soon"}, "seed"),
        ({"temperature": "hot"}, "temperature"),
        ({"logit_bias": {"yes": 1}}, "logit_bias"),
        ({"response_format": {"type": "json_schema"}}, "response_format.json_schema"),
        ({"kv_transfer_params": {"prompt_token_ids": [1]}}, "kv_transfer_params.prompt_token_ids"),
    ],
)
def test_a_bad_option_is_refused_by_name(renderer, fields, param):
    reply = renderer.post(CHAT, messages=HI, **fields)
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, param)


def test_a_clients_own_values_come_back_whole_and_bounded(renderer):
    schema = {"maximum": 10**30}
    asked = {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}}
    reply = renderer.ok(CHAT, messages=HI, response_format=asked, kv_transfer_params=schema)
    assert reply["sampling_params"]["structured_outputs"]["json"] == schema
    assert reply["kv_transfer_params"] == {"maximum": 1e30}
    repeated = renderer.post(COMPLETIONS, prompt=["a"] * 200, stop="x" * 200_000)
    assert "repeated for each of 200 prompts" in repeated.json()["error"]["message"]


def test_version_and_ping(renderer):
    assert renderer.client.get("/version").json() == {"version": "0.35.0"}
    for method in ("GET", "POST"):
        reply = renderer.client.request(method, "/ping")
        assert (reply.status_code, reply.content) == (200, b"")
