"""One chat has one count, whichever way it is sent, for hosted models as for open ones."""

import json
import warnings

import grpc
import pytest
import tokenserve
from tokenserve.chat.chat import ChatOptions
from tokenserve.serving.grpc.v1 import tokenizer_pb2

from tests.chat.folders import with_config
from tests.references import TokenizersReference, data_path, hub_file, loaded
from tests.servers import free_port, run, serving
from tests.thinker import model_folder

pytestmark = pytest.mark.xdist_group("one count")

HI = [{"role": "user", "content": "Hi"}]
TOOLS = [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in ("get", "put")]
SCHEMA = {"type": "object", "properties": {f"field_{at}": {"type": "string"} for at in range(20)}}
PDF = {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBERi0="}}
# A value of each option that is not its default.
OPTIONS = {
    "add_generation_prompt": False,
    "continue_final_message": True,
    "reasoning_effort": "high",
    "documents": [{"title": "Tides", "text": "They turn."}],
    "response_format": {"type": "json_schema", "json_schema": {"name": "form", "schema": SCHEMA}},
    "chat_template_kwargs": {"signature": "Yours"},
    "tool_choice": {"type": "function", "function": {"name": "put"}},
    "parallel_tool_calls": False,
}
MODELS = ["thinker", "gpt-4o", "claude-sonnet-4-5", "gemini-2.0-flash"]


class Interfaces:
    def __init__(self, server, channel, config):
        self.server, self.config, self._channel = server, config, channel

    def estimate(self, body, **query):
        reply = self.server.client.post("/v1/estimate", json=body, params=query)
        assert reply.status_code == 200, reply.text
        assert tokenserve.estimate(body, config=self.config, **query).as_json() == reply.json()
        return reply.json()

    def grpc(self, method, **fields):
        request, reply = (getattr(tokenizer_pb2, method + kind) for kind in ("Request", "Response"))
        call = self._channel.unary_unary(f"/tokenserve.v1.Tokenizer/{method}")
        return reply.FromString(call(request(**fields).SerializeToString()))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return model_folder(tmp_path_factory.mktemp("models") / "thinker")


@pytest.fixture(scope="module")
def interfaces(folder, tmp_path_factory):
    """GPT-2's vocabulary stands in for OpenAI's, which are not on the hub. The providers' rules apply all the same."""
    substitutes = [f"{name}={hub_file('gpt2')}" for name in ("o200k_base", "cl100k_base")]
    config = tmp_path_factory.mktemp("interfaces") / "config.toml"
    config.write_text(f"vocabulary = {json.dumps([str(folder), *substitutes, 'bert-base-uncased'])}")
    with (
        serving("--config", config, "--grpc-port", port := free_port()) as server,
        grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        yield Interfaces(server, channel, config)


@pytest.fixture(scope="module")
def gpt_4o(interfaces):
    return tokenserve.load("gpt-4o", config=interfaces.config)


def test_every_option_is_tried():
    assert OPTIONS.keys() == ChatOptions.__annotations__.keys()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("option", [None, *OPTIONS])
def test_every_interface_gives_the_estimates_count(interfaces, gpt_4o, folder, model, option):
    chat = {"messages": HI, "tools": TOOLS} | ({option: OPTIONS[option]} if option else {})
    estimate = interfaces.estimate({"model": model, **chat})
    expected = estimate["input_tokens"], estimate["accuracy"], estimate["not_counted"]

    for route, more in [("/v1/count", {}), ("/v1/truncate", {"max_tokens": 4000})]:
        reply = interfaces.server.ok(route, model=model, **chat, **more)
        assert (reply["count"], reply["accuracy"], reply.get("not_counted", [])) == expected
        reply = interfaces.grpc(route.removeprefix("/v1/").title(), model=model, chat_json=json.dumps(chat), **more)
        assert (reply.count, reply.accuracy, reply.not_counted) == expected
    if model in ("thinker", "gpt-4o"):
        in_python = gpt_4o if model == "gpt-4o" else loaded(folder)
        with warnings.catch_warnings(record=True, action="always") as warned:
            assert in_python.count_chat(**chat) == in_python.truncate_chat(**chat).count == estimate["input_tokens"]
        assert bool(warned) == (estimate["accuracy"] != "exact")


def test_the_command_gives_the_same_counts(interfaces):
    bodies = [{"model": "gpt-4o", "messages": HI, "tools": TOOLS, name: value} for name, value in OPTIONS.items()]
    bodies += [{"model": model, "prompt": "Say this is a test"} for model in ("gpt-3.5-turbo-instruct", *MODELS)]
    done = run("estimate", "--json", "--config", interfaces.config, input="\n".join(map(json.dumps, bodies)).encode())
    expected = sum(interfaces.estimate(body)["input_tokens"] for body in bodies)
    assert json.loads(done.stdout)["total"]["input_tokens"] == expected


def test_a_response_schema_costs_at_least_its_own_text(interfaces):
    with_schema = interfaces.server.ok(
        "/v1/count", model="gpt-4o", messages=HI, response_format=OPTIONS["response_format"]
    )
    text = json.dumps(SCHEMA, separators=(",", ":"))
    assert with_schema["count"] > len(TokenizersReference(hub_file("gpt2")).encode(text, parse=False)[0])
    assert with_schema["accuracy"] == "estimate"


@pytest.mark.parametrize("option", ["add_generation_prompt", "continue_final_message", "chat_template_kwargs"])
def test_a_hosted_model_names_an_option_that_it_cannot_apply(interfaces, option):
    reply = interfaces.server.ok("/v1/count", model="gpt-4o", messages=HI, **{option: OPTIONS[option]})
    assert (reply["accuracy"], reply["not_counted"]) == ("estimate", [f"{option}: only a chat template takes it"])


@pytest.mark.parametrize(
    ("extra", "api"),
    [
        ({"thinking": {"type": "disabled"}}, "openai-chat"),
        ({"thinking": {"type": "enabled"}}, "openai-chat"),
        ({"messages": [HI[0] | {"source": "planner", "thinking": "Hm", "input": "Hi"}]}, "openai-chat"),
        ({"messages": [{"role": "user", "content": [{"type": "thinking", "thinking": "Hm"}]}]}, "openai-chat"),
        ({"thinking": {"type": "enabled", "budget_tokens": 1024}}, "anthropic"),
        ({"thinking": {"type": "adaptive"}}, "anthropic"),
        ({"system": "Be brief."}, "anthropic"),
        ({"messages": [{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1"}]}]}, "anthropic"),
    ],
)
def test_a_body_is_anthropics_only_if_it_cannot_be_chat_completions(interfaces, extra, api):
    body = {"model": "thinker", "messages": HI, "max_tokens": 100} | extra
    rendered = interfaces.server.ok(
        "/v1/messages/render" if api == "anthropic" else "/v1/chat/completions/render", **body
    )
    estimate = interfaces.estimate(body)
    assert (estimate["api"], estimate["input_tokens"]) == (api, len(rendered["token_ids"]))


def test_text_that_an_open_model_will_not_see_is_named(interfaces):
    reply = interfaces.estimate({"model": "thinker", "system": "Be brief.", "messages": HI, "tools": TOOLS})
    assert (reply["not_counted"], reply["context"]["fits"]) == (["system: Chat Completions has no such field"], True)
    (note,) = interfaces.estimate({"model": "thinker", "messages": HI, "thinking": {"type": "disabled"}})["not_counted"]
    assert note.startswith("thinking: vLLM ignores it")
    reply = tokenserve.estimate({"model": "smollm2", "messages": HI, "documents": OPTIONS["documents"]})
    assert reply.not_counted == ["documents: the model's chat format ignores them"]


@pytest.mark.parametrize(
    ("body", "api", "tokens", "remaining"),
    [
        # "Say this is a test" is five tokens in OpenAI's own example of this API, and in GPT-2.
        ({"model": "gpt-3.5-turbo-instruct", "prompt": "Say this is a test"}, "openai-completions", 5, 4091),
        ({"model": "davinci-002", "prompt": ["a b", "c"], "max_tokens": 4}, "openai-completions", 3, 16_378),
        ({"model": "davinci-002", "prompt": [1, 2, 3]}, "openai-completions", 3, 16_381),
        ({"model": "gpt-3.5-turbo-instruct", "prompt": "a b", "suffix": " c"}, "openai-completions", 3, 4093),
        # vLLM adds [CLS] and [SEP] to a prompt, and to an input.
        ({"model": "bert-base-uncased", "prompt": ["a [MASK]", [7]]}, "openai-completions", 5, 508),
        ({"model": "bert-base-uncased", "input": ["a b", "c"]}, "openai-embeddings", 7, 508),
    ],
)
def test_requests_without_messages(interfaces, body, api, tokens, remaining):
    reply = interfaces.estimate(body)
    assert (reply["api"], reply["input_tokens"], reply["not_counted"]) == (api, tokens, [])
    assert reply["context"]["remaining"] == remaining


def test_each_prompt_and_each_candidate_has_its_output(interfaces):
    body = {"model": "gpt-3.5-turbo-instruct", "prompt": ["a", "b"], "n": 2, "best_of": 3}
    # Six replies of 1,000 tokens, at $2 a million.
    assert interfaces.estimate(body, output_tokens=1000)["cost"]["output"] == "0.012"


@pytest.mark.parametrize("asked", [4096, 4096.0, "4096"])
def test_output_counts_however_its_number_is_written(interfaces, asked):
    assert interfaces.estimate({"model": "thinker", "messages": HI, "max_tokens": asked})["context"]["fits"] is False


def test_whether_a_request_fits_is_not_known_if_part_of_it_was_not_counted(interfaces):
    body = {"model": "gpt-4o", "messages": [{"role": "user", "content": [PDF]}]}
    assert interfaces.estimate(body)["context"] == {"limit": 128_000, "remaining": None, "fits": None}
    assert interfaces.estimate(body | {"max_tokens": 128_000})["context"]["fits"] is False


@pytest.mark.parametrize("name", ["gemma-3-27b-it", "models/gemma-3-27b-it", "gemini/gemma-3n-e4b-it"])
def test_googles_api_serves_gemma_too(interfaces, name):
    contents = {"contents": [{"role": "user", "parts": [{"text": "hello world"}]}]}
    reply = interfaces.estimate({"model": name, **contents})
    assert (reply["api"], reply["breakdown"]["messages"], reply["accuracy"]) == ("gemini", [2], "estimate")
    assert interfaces.estimate({"generate_content_request": {"model": name, **contents}}) == reply


def test_a_gemma_that_is_loaded_is_counted_in_geminis_form_too(tmp_path):
    (config := tmp_path / "config.toml").write_text('vocabulary = "gemma-3-27b-it=gpt2, o200k_base=gpt2"')
    body = {"model": "gemma-3-27b-it", "contents": {"parts": {"text": "hello world"}}}
    result = tokenserve.estimate(body, config=config)
    assert (result.breakdown.messages, result.accuracy) == ([2], "estimate")


def test_deepseeks_clients_send_thinking_in_chat_completions(tmp_path):
    folder = with_config(tmp_path, "deepseek_v4", architectures=["DeepseekV4ForCausalLM"])
    (folder / "tokenizer.json").symlink_to(data_path("vocabularies", "deepseek-v4", "tokenizer.json"))
    body = {"messages": HI, "thinking": {"type": "disabled"}, "max_tokens": 100}
    assert tokenserve.estimate(body, model=tokenserve.load(folder)).input_tokens == 84  # As vLLM 0.35 renders it.
