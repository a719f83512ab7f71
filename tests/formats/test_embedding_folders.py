"""Folders that sentence-transformers has saved, and folders whose tokenizer has code of its own."""

import json
import pickle

import pytest
import tokenserve
from tokenserve.errors import InvalidField, UnsupportedVocabulary, VocabularyChanged

from tests.formats.test_folders import folder_of
from tests.references import hub_file

CASED = "bert-base-cased"
GTE_CODE = {"AutoTokenizer": ["tokenization_qwen.Qwen2Tokenizer", "tokenization_qwen.Qwen2TokenizerFast"]}


def embedding_folder(folder, files):
    folder.mkdir(exist_ok=True)
    folder_of(folder, {"vocab.txt": hub_file(CASED, "vocab.txt")}, "bert", do_lower_case=False, model_max_length=512)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return folder


def gte_folder(folder):
    folder.mkdir(exist_ok=True)
    config = {"tokenizer_class": "Qwen2Tokenizer", "auto_map": GTE_CODE, "add_eos_token": True}
    folder_of(folder, {"tokenizer.json": hub_file("gpt2")}, **config)
    model = {"model_type": "qwen2", "auto_map": {"AutoModel": "modeling_qwen.Qwen2Model"}}
    (folder / "config.json").write_text(json.dumps(model))
    return folder


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet"])
def test_each_name_of_the_config_gives_the_limit_and_lowercases(kind, tmp_path):
    files = {f"sentence_{kind}_config.json": {"max_seq_length": 128, "do_lower_case": True}}
    model = tokenserve.load(embedding_folder(tmp_path, files))
    assert (model.max_model_len, model.pieces(model.encode("One Two"))) == (128, ["one", "two"])


def test_a_setting_that_changes_ids_changes_the_fingerprint_and_no_other_does(tmp_path):
    before = tokenserve.load(embedding_folder(tmp_path, {}))
    pickled, path = pickle.dumps(before), tmp_path / "sentence_bert_config.json"
    path.write_text('{"max_seq_length": 128, "do_lower_case": false}')
    assert pickle.loads(pickled).fingerprint == before.fingerprint
    path.write_text('{"max_seq_length": 128, "do_lower_case": true}')
    after = tokenserve.load(tmp_path)
    assert after.fingerprint != before.fingerprint
    with pytest.raises(VocabularyChanged):
        pickle.loads(pickled)


@pytest.mark.parametrize(
    ("settings", "limit", "rows"),
    [
        ({"max_seq_length": 9, "tokenizer_args": {"model_max_length": 7}}, 7, [[1141, 1160], [1141, 0]]),
        ({"processor_kwargs": {"padding_side": "left", "truncation_side": "left"}}, 512, [[1160, 1210], [0, 1141]]),
        ({"processing_kwargs": {"text": {"max_length": 5, "padding_side": "left"}}}, 5, [[1141, 1160], [0, 1141]]),
        ({"processing_kwargs": {"common": {"max_length": 5}, "text": {"max_length": 6}}}, 5, [[1141, 1160], [1141, 0]]),
        ({"transformer_task": "text-generation"}, 512, [[1141, 1160], [0, 1141]]),
    ],
)
def test_what_the_config_passes_to_the_tokenizer(settings, limit, rows, tmp_path):
    model = tokenserve.load(embedding_folder(tmp_path, {"sentence_bert_config.json": settings}))
    assert model.max_model_len == limit
    assert model.encode_batch(["one two three", "one"], max_tokens=2).padded()["input_ids"].tolist() == rows


def test_an_end_token_that_the_config_asks_for(tmp_path):
    from transformers import AutoTokenizer

    folder_of(tmp_path, {"tokenizer.json": hub_file("gpt2")}, "gpt2")
    (tmp_path / "sentence_bert_config.json").write_text('{"tokenizer_args": {"add_eos_token": true}}')
    expected = AutoTokenizer.from_pretrained(tmp_path, add_eos_token=True).encode("a")
    assert tokenserve.load(tmp_path).encode("a", add_special_tokens=True).tolist() == expected == [64, 50256]


@pytest.mark.parametrize(
    ("name", "settings", "key"),
    [
        ("sentence_bert_config.json", {"tokenizer_name_or_path": "other/model"}, "tokenizer_name_or_path"),
        ("sentence_bert_config.json", {"tokenizer_args": {"strip_accents": True}}, "strip_accents"),
        ("sentence_bert_config.json", {"processing_kwargs": {"common": {"truncation": "only_second"}}}, "truncation"),
        ("sentence_bert_config.json", {"modality_config": {"text": {}, "message": {}}}, "modality_config"),
        ("sentence_bert_config.json", {"query_expansion": {"strategy": "fixed", "length": 32}}, "query_expansion"),
        ("config_sentence_transformers.json", {"prompts": {"q": "Q: "}, "default_prompt_name": "q"}, "default_prompt"),
        (
            "tokenizer_config.json",
            {"auto_map": {"AutoTokenizer": ["own.Own", None]}, "do_lower_case": False},
            "own.Own",
        ),
    ],
)
def test_what_is_not_applied_is_refused_by_name_unless_transformers_is_followed(name, settings, key, tmp_path):
    embedding_folder(tmp_path, {name: settings})
    with pytest.raises(UnsupportedVocabulary, match=f"{key}.*follow"):
        tokenserve.load(tmp_path)
    model = pickle.loads(pickle.dumps(tokenserve.load(tmp_path, follow="transformers")))
    assert model.pieces(model.encode("One")) == ["One"]


def test_nothing_else_can_be_followed():
    with pytest.raises(InvalidField, match="follow"):
        tokenserve.load("gpt2", follow="vllm")


def test_gte_qwen2_ends_each_text_and_pads_on_the_left_as_its_own_code_does(tmp_path):
    model, plain = tokenserve.load(gte_folder(tmp_path)), tokenserve.load(tmp_path, follow="transformers")
    pair = model.tokenize("a", "b", add_special_tokens=True)
    assert (pair.ids.tolist(), pair.type_ids.tolist()) == ([64, 50256, 65, 50256], [0, 0, 1, 1])
    assert (model.count("a", add_special_tokens=True), model.compiled.padding.side) == (2, "left")
    assert plain.encode("a", add_special_tokens=True).tolist() == [64]
    assert plain.fingerprint != model.fingerprint
