"""A model's limit is the max_model_len that vLLM 0.35.0 derives from the same files."""

import json

import pytest
import tokenserve

from tests.chat import folders

LLAMA = {"model_type": "llama", "max_position_embeddings": 4096}
BERT = {"model_type": "bert", "max_position_embeddings": 512, "position_embedding_type": "absolute"}
ORIGINAL = {"original_max_position_embeddings": 1024}


@pytest.mark.parametrize(
    ("config", "of_tokenizer", "expected"),
    [
        (LLAMA | {"max_position_embeddings": 131_072}, 16_384, 131_072),
        (LLAMA | {"rope_scaling": {"type": "linear", "factor": 4.0}}, None, 16_384),
        (LLAMA | {"rope_parameters": {"rope_type": "dynamic", "factor": 2}}, None, 8192),
        (LLAMA | {"rope_scaling": {"rope_type": "llama3", "factor": 8.0, **ORIGINAL}}, None, 4096),
        (LLAMA | {"rope_scaling": {"type": "longrope"}, **ORIGINAL}, None, 1024),
        ({"model_type": "llava", "text_config": LLAMA}, 100, 4096),
        (BERT, 128, 128),
        ({"model_type": "roberta", "max_position_embeddings": 514}, 512, 512),
        ({"model_type": "other"}, 300, 300),
        ({"model_type": "other"}, int(1e30), None),
    ],
)
def test_the_limit_comes_from_the_models_config(config, of_tokenizer, expected, tmp_path):
    folders.over_gpt2(tmp_path, "llama", [])
    (tmp_path / "config.json").write_text(json.dumps(config))
    named = {"tokenizer_class": "PreTrainedTokenizerFast", "model_max_length": of_tokenizer}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(named))
    assert tokenserve.load(tmp_path).max_model_len == expected


def test_an_embedding_models_own_limit_wins(tmp_path):
    (folders.over_gpt2(tmp_path, "llama", []) / "sentence_bert_config.json").write_text('{"max_seq_length": 256}')
    model = tokenserve.load(tmp_path)
    assert (model.max_model_len, model.max_model_len_source) == (256, "sentence_bert_config.json max_seq_length")


def test_that_limit_is_fetched_from_the_hub():
    assert tokenserve.load("hf:sentence-transformers/all-MiniLM-L6-v2").max_model_len == 256


def test_mistrals_own_config_wins_in_its_format(tmp_path):
    folders.mistral(tmp_path, "tekken", "v7")
    (tmp_path / "params.json").write_text('{"max_position_embeddings": 32768}')
    assert tokenserve.load(tmp_path).max_model_len == 32_768
