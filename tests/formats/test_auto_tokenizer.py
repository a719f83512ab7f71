"""Each of transformers' classes, and the config keys that change ids. `make classes` compares every class."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tokenserve
from tokenserve.errors import InvalidField, UnsupportedVocabulary

from tests.formats import class_folders
from tests.formats.comparing import SIDE_SETTINGS, assert_agrees, assert_batches_agree, with_sides
from tests.formats.test_folders import folder_of
from tests.references import data_path, hub_file

pytestmark = pytest.mark.xdist_group("classes")

SAMPLE = [
    "BigBird", "Camembert", "CLIP", "CodeLlama", "Cohere", "Deberta", "DebertaV2", "GPTNeoX", "Herbert", "MBart50",
    "MPNet", "Nllb", "Reformer", "Siglip2", "Whisper", "XGLM",
]  # fmt: skip


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    class_folders.save_all(root := tmp_path_factory.mktemp("classes"), [*SAMPLE, "Lasr", "SeamlessM4T", "XLNet"])
    return root


def changed(saved, name, tmp_path, **settings):
    folder = shutil.copytree(saved / f"{name}-5", tmp_path / name)
    config = json.loads((folder / "tokenizer_config.json").read_text())
    (folder / "tokenizer_config.json").write_text(json.dumps(config | settings))
    return folder


@pytest.mark.slow
def test_the_table_is_what_the_pinned_transformers_gives():
    script = Path(__file__).parents[2] / "scripts" / "generate_class_table.py"
    checked = subprocess.run([sys.executable, script, "--check"], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stderr


@pytest.mark.parametrize("name", SAMPLE)
def test_a_class_rebuilds_a_file_that_disagrees_with_it(name, saved, tmp_path):
    document = json.loads(((folder := changed(saved, name, tmp_path)) / "tokenizer.json").read_text())
    others = {"normalizer": {"type": "NFKD"}, "pre_tokenizer": {"type": "Whitespace"}, "decoder": None}
    (folder / "tokenizer.json").write_text(json.dumps(document | others))
    assert_agrees(folder, texts=40)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("Whisper", {"language": "German", "task": "translate", "predict_timestamps": True}),
        ("Nllb", {"src_lang": "fra_Latn", "legacy_behaviour": True}),
        ("DebertaV2", {"do_lower_case": True, "split_by_punct": True}),
        ("GPTNeoX", {"split_special_tokens": True}),
        ("Cohere", {"image_token": {"__type": "AddedToken", "content": "<image>", "lstrip": True}}),
    ],
)
def test_settings_that_change_ids(name, settings, saved, tmp_path):
    assert_agrees(changed(saved, name, tmp_path, **settings), texts=40)


@pytest.mark.parametrize("setting", SIDE_SETTINGS)
@pytest.mark.parametrize("name", ["Cohere", "Deberta", "XLNet"])
def test_the_class_the_file_and_the_config_choose_how_to_pad_and_truncate(name, setting, saved, tmp_path):
    from transformers import AutoTokenizer

    folder = with_sides(saved / f"{name}-5", tmp_path / name, setting)
    assert_batches_agree(tokenserve.load(folder), AutoTokenizer.from_pretrained(folder))


def test_a_file_for_this_version_of_transformers_wins(tmp_path):
    files = {"tokenizer.json": hub_file("gpt2"), "tokenizer.4.0.0.json": hub_file("smollm2")}
    names = ["tokenizer.4.0.0.json", "tokenizer.99.0.0.json"]
    assert_agrees(folder_of(tmp_path, files, tokenizer_class="TokenizersBackend", fast_tokenizer_files=names), texts=5)


@pytest.mark.slow
def test_mistrals_pattern_is_fixed_on_request(tmp_path):
    files = {"tokenizer.json": data_path("vocabularies", "qwen3", "tokenizer.json")}
    assert_agrees(folder_of(tmp_path, files, "mistral", tokenizer_class="TokenizersBackend", fix_mistral_regex=True))


def test_code_llamas_fill_token_is_refused_where_it_would_be_parsed(saved):
    model = tokenserve.load(saved / "CodeLlama-5")
    assert model.decode(model.encode("a<FILL_ME>b")) == "a<FILL_ME>b"
    with pytest.raises(InvalidField, match="FILL_ME"):
        model.encode("a<FILL_ME>b", parse_special_tokens=True)


@pytest.mark.parametrize("class_name", ["LasrTokenizer", "BertweetTokenizer", "RoFormerTokenizerFast"])
def test_a_class_that_cannot_be_matched_names_the_file_that_loads(class_name, saved, tmp_path):
    folder = changed(saved, "Lasr", tmp_path, tokenizer_class=class_name)
    with pytest.raises(UnsupportedVocabulary, match=f"{class_name.removesuffix('Fast')}.*tokenizer.json itself"):
        tokenserve.load(folder)


def test_seamless_m4t_is_refused_since_transformers_gives_it_two_answers(saved):
    from transformers import AutoTokenizer

    reference = AutoTokenizer.from_pretrained(saved / "SeamlessM4T-5")
    assert reference.encode("a") != reference("a")["input_ids"]
    with pytest.raises(UnsupportedVocabulary, match="SeamlessM4TTokenizer"):
        tokenserve.load(saved / "SeamlessM4T-5")


def test_clip_with_and_without_its_tokenizer_json(tmp_path):
    from transformers import AutoTokenizer

    folder = data_path("vocabularies", "clip")
    assert tokenserve.load(folder).decode([320, 2368]) == "a cat"
    AutoTokenizer.from_pretrained(folder).backend_tokenizer.model.save(str(tmp_path))
    shutil.copyfile(folder / "tokenizer_config.json", tmp_path / "tokenizer_config.json")
    assert_agrees(tmp_path, texts=60)


@pytest.mark.parametrize(("model_type", "config"), [("t5", {}), ("mt5", {"extra_ids": 0})])
def test_t5_with_only_its_model_file(model_type, config, tmp_path):
    assert_agrees(folder_of(tmp_path, {"spiece.model": hub_file("t5-small", "spiece.model")}, model_type, **config), 60)


@pytest.mark.parametrize("config", [{"add_bos_token": True}, {"legacy": False}])
def test_mistral_with_only_its_model_file(config, tmp_path):
    (model_file := tmp_path / "trained").write_bytes(class_folders.sentencepiece_model(is_bpe=True))
    files = {"tokenizer.model": model_file}
    (tmp_path / "added_tokens.json").write_text('{"<X>": 800}')
    assert_agrees(folder_of(tmp_path, files, "mistral", tokenizer_class="LlamaTokenizer", **config), texts=60)


def test_tokens_that_only_the_older_files_name(tmp_path):
    (tmp_path / "special_tokens_map.json").write_text('{"extra_special_tokens": ["<X>"]}')
    config = {"extra_special_tokens": ["<Y>"], "model_specific_special_tokens": {"image_token": "<Z>"}}
    assert_agrees(folder_of(tmp_path, {"tokenizer.json": hub_file("gpt2")}, "gpt2", **config), texts=10)
