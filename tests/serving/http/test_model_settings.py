"""What a model's files say of padding, truncation, case and prompts, on each route and on gRPC."""

import json

import pytest
import tokenizers

from tests.formats.test_embedding_folders import embedding_folder, gte_folder
from tests.formats.test_padding_and_truncation import BERT, TEXT, bert_folder
from tests.references import hub_file
from tests.rpc_clients import call, serving_both

pytestmark = pytest.mark.xdist_group("model-settings")

START, END = [101, 2028, 2048, 102], [101, 2176, 2274, 102]  # "one two" and "four five"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    names = ["input_ids", "attention_mask"]
    left = bert_folder(root / "left", truncation_side="left", padding_side="left", model_input_names=names)
    prompts = {"prompts": {"query": "Café: "}, "default_prompt_name": None}
    (left / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    files = {
        "sentence_distilbert_config.json": {"max_seq_length": 128, "do_lower_case": True},
        "modules.json": [{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}],
    }
    folders = left, embedding_folder(root / "lower", files), gte_folder(root / "gte")
    with serving_both(*(f"--vocabulary={folder}" for folder in folders)) as running:
        yield running


@pytest.mark.parametrize(("side", "ids"), [(None, END), ("right", START), ("left", END)])
def test_a_request_is_truncated_on_the_models_side_or_its_own(server, side, ids):
    options = {"add_special_tokens": True, "max_tokens": 4} | ({"truncation_side": side} if side else {})
    assert server.ok("/v1/encode", text=TEXT, **options)["ids"] == ids
    assert call(server.channel, "Encode", text=TEXT, **options).ids == ids
    for texts in ([TEXT], [TEXT] * 20):
        assert server.ok("/v1/encode/batch", texts=texts, **options)["results"][-1]["ids"] == ids
        assert call(server.channel, "EncodeBatch", texts=texts, **options).results[-1].ids == ids


def test_the_side_is_in_the_caches_key(server):
    options = {"text": f"{TEXT} " * 20_000, "add_special_tokens": True, "max_tokens": 4}
    for side, ids in [("left", END)] * 4 + [("right", START)]:
        assert server.ok("/v1/encode", truncation_side=side, **options)["ids"] == ids
    assert server.metric("cache_lookups_total", tier="local", result="hit")


def test_truncate_keeps_the_models_side(server):
    assert server.ok("/v1/truncate", text=TEXT, max_tokens=4)["text"] == "four five"
    assert call(server.channel, "Truncate", text=TEXT, max_tokens=4).text == "four five"
    assert server.ok("/v1/truncate", text=TEXT, max_tokens=4, keep="start")["text"] == "one two"


def test_a_padded_batch_has_the_inputs_that_the_model_takes(server):
    fields = {"texts": ["one", "one two"], "text_pairs": ["two", "two"], "padding": "longest"}
    first = server.ok("/v1/encode/batch", **fields)["results"][0]
    assert first == {"ids": [0, 2028, 2048], "count": 2, "attention_mask": [0, 1, 1]}
    assert not call(server.channel, "EncodeBatch", **fields).results[0].type_ids


def test_an_embedding_model_is_lowercased_but_not_by_vllms_tokenizer_routes(server):
    """The ids on vLLM's routes are what vLLM 0.35 answered for such a folder."""
    prompt = {"model": "lower", "prompt": "One Two Three Four"}
    assert server.ok("/v1/encode", model="lower", text="One Two", pieces=True)["pieces"] == ["one", "two"]
    reply = server.ok("/tokenize", **prompt)
    assert (reply["tokens"], reply["max_model_len"]) == ([101, 1448, 1960, 2677, 3396, 102], 128)


def test_vllm_truncates_an_embedding_models_prompt_on_the_right(server):
    """The ids are what vLLM 0.35 answered for such a folder."""
    for prompt, kept, ids in (("One Two Three Four", 4, [101, 1448, 1960, 102]), ([5, 6, 7, 8, 9], 2, [5, 6])):
        (reply,) = server.ok("/v1/completions/render", model="lower", prompt=prompt, truncate_prompt_tokens=kept)
        assert reply["token_ids"] == ids


def test_tei_puts_a_named_prompt_before_each_input(server):
    expected = tokenizers.Tokenizer.from_file(str(hub_file(BERT))).encode("Café: one").ids
    (tokens,) = server.ok("/tokenize", inputs=["one"], prompt_name="query")
    assert [token["id"] for token in tokens] == expected
    assert tokens[-2] == {"id": 2028, "text": "one", "special": False, "start": 7, "stop": 10}
    refused = server.post("/tokenize", inputs="one", prompt_name="other")
    assert (refused.status_code, refused.json()["error_type"]) == (422, "Validation")
    assert "query" in refused.json()["error"]


def test_tei_skips_an_unknown_id(server):
    ids = [2028, 40_000, 2048, 2**32 - 1]
    assert server.ok("/decode", ids=ids) == [tokenizers.Tokenizer.from_file(str(hub_file(BERT))).decode(ids)]
    replies = [server.post("/decode", ids=wrong) for wrong in ([-1], [2**32], [[2028], []])]
    assert [reply.status_code for reply in replies] == [422, 422, 400]


def test_tei_ends_a_text_for_gte_qwen2(server):
    (tokens,) = server.ok("/tokenize", model="gte", inputs="a")
    assert tokens[1:] == [{"id": 151_643, "text": "<|endoftext|>", "special": True, "start": None, "stop": None}]
    assert len(server.ok("/tokenize", model="gte", inputs="a", add_special_tokens=False)[0]) == 1
