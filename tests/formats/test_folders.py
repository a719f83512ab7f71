"""A model folder gives what transformers' AutoTokenizer gives."""

import io
import json
import shutil

import pytest
import sentencepiece
import tokenserve
from tokenserve.catalog.sources import resolve
from tokenserve.errors import UnsupportedVocabulary

from tests.formats.comparing import assert_agrees
from tests.references import data_path, hub_file
from tests.texts import PROSE


def folder_of(tmp_path, files, model_type=None, **config):
    for name, path in files.items():
        shutil.copyfile(path, tmp_path / name)
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    if model_type:
        (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type}))
    return tmp_path


@pytest.mark.parametrize(
    "name",
    [
        "gpt2",
        "roberta-base",
        "smollm2",
        "bert-base-uncased",
        "bert-base-cased",
        "bert-base-multilingual-cased",
        "distilbert-base-uncased",
        "t5-small",
        "flan-t5-small",
        "xlm-roberta-base",
        "albert-base-v2",
    ],
)
@pytest.mark.slow
def test_the_catalogs_folders(name):
    assert_agrees(resolve(name).fetch().path)


@pytest.mark.parametrize("name", ["gemma3", "deepseek-v4"])
@pytest.mark.slow
def test_other_real_folders(name, tmp_path):
    folder = data_path("vocabularies", name)
    if name == "deepseek-v4":
        folder = folder_of(
            tmp_path, {"tokenizer.json": folder / "tokenizer.json"}, tokenizer_class="LlamaTokenizerFast"
        )
    assert_agrees(folder)


@pytest.mark.parametrize(
    ("name", "files", "model_type", "config"),
    [
        ("bert-base-uncased", ["vocab.txt"], "bert", {"do_lower_case": False, "tokenize_chinese_chars": False}),
        (
            "bert-base-uncased",
            ["tokenizer.json"],
            "electra",
            {"strip_accents": False, "clean_up_tokenization_spaces": True},
        ),
        (
            "bert-base-uncased",
            ["tokenizer.json"],
            None,
            {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": "<go>"},
        ),
        (
            "gpt2",
            ["vocab.json", "merges.txt"],
            "gpt2",
            {"add_bos_token": True, "additional_special_tokens": ["<a>", "<b>"]},
        ),
        ("gpt2", ["tokenizer.json"], "gpt2", {"add_prefix_space": True, "add_bos_token": True, "pad_token": "<pad>"}),
        ("gpt2", ["tokenizer.json"], "qwen2", {"tokenizer_class": "GPT2Tokenizer"}),
        ("gpt2", ["vocab.json", "merges.txt"], None, {"tokenizer_class": "Qwen2Tokenizer"}),
        ("gpt2", ["tokenizer.json"], None, {"tokenizer_class": "Qwen3_5Tokenizer"}),
        ("roberta-base", ["vocab.json", "merges.txt"], "roberta", {"add_prefix_space": True}),
        ("albert-base-v2", ["tokenizer.json"], "xlnet", {"unk_id": 1}),
    ],
)
def test_the_config_decides(tmp_path, name, files, model_type, config):
    assert_agrees(folder_of(tmp_path, {file: hub_file(name, file) for file in files}, model_type, **config))


@pytest.fixture(scope="module", params=["trained", "mistral-v3"])
def llama_model(request, tmp_path_factory):
    if request.param != "trained":
        return data_path("vocabularies", request.param, "tokenizer.model")
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(PROSE.split(".")),
        model_writer=model,
        model_type="bpe",
        vocab_size=420,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        user_defined_symbols=["<sep>"],
        minloglevel=2,
    )
    (path := tmp_path_factory.mktemp("llama") / "tokenizer.model").write_bytes(model.getvalue())
    return path


@pytest.mark.parametrize("config", [{"add_bos_token": True}, {"legacy": True}, {"add_prefix_space": False}])
@pytest.mark.slow
def test_a_llama_class_folder(tmp_path, llama_model, config):
    from transformers import AutoTokenizer

    folder = folder_of(tmp_path, {"tokenizer.model": llama_model}, "llama", tokenizer_class="LlamaTokenizer", **config)
    assert_agrees(folder)
    AutoTokenizer.from_pretrained(folder).save_pretrained(folder)
    # Published Llama 2 files have this older pipeline, which AutoTokenizer replaces.
    document = json.loads((folder / "tokenizer.json").read_text())
    steps = [{"type": "Prepend", "prepend": "▁"}, {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]
    document |= {"normalizer": {"type": "Sequence", "normalizers": steps}, "pre_tokenizer": None}
    (folder / "tokenizer.json").write_text(json.dumps(document))
    assert_agrees(folder)


def test_a_class_that_transformers_5_has_removed_is_read_as_the_one_that_replaced_it(tmp_path):
    config = {"tokenizer_class": "ElectraTokenizer", "do_lower_case": False}
    assert_agrees(folder_of(tmp_path, {"tokenizer.json": hub_file("bert-base-uncased")}, "electra", **config), texts=5)


def test_a_folder_that_cannot_be_matched_names_the_file_that_can(tmp_path):
    name = "sentencepiece.bpe.model"
    with pytest.raises(UnsupportedVocabulary, match=f"load .*{name} itself"):
        tokenserve.load(folder_of(tmp_path, {name: hub_file("xlm-roberta-base", name)}, "xlm-roberta"))
