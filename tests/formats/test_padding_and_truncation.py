"""The sides on which a model's files say to pad and truncate, and which inputs they say that the model takes."""

import json

import pytest
import tokenizers
import tokenserve
from tokenserve.base.budget import Budget
from tokenserve.errors import InvalidField, InvalidVocabulary

from tests.chat import folders
from tests.formats.comparing import FIRSTS, LEFT_IN_FILE, SECONDS
from tests.formats.test_folders import folder_of
from tests.references import hub_file, loaded

BERT, TEXT = "bert-base-uncased", "one two three four five"


def bert_folder(folder, **config):
    folder.mkdir(exist_ok=True)
    return folder_of(folder, {"tokenizer.json": hub_file(BERT)}, "bert", **config)


@pytest.fixture(scope="module")
def left(tmp_path_factory):
    template = "{% for message in messages %}{{ message.content }}{% endfor %}"
    return tokenserve.load(bert_folder(tmp_path_factory.mktemp("left"), truncation_side="left", chat_template=template))


@pytest.mark.parametrize(("side", "kept"), [(None, "four five"), ("left", "four five"), ("right", "one two")])
def test_every_method_truncates_on_the_models_side_unless_the_call_chooses(left, side, kept):
    chosen = {"truncation_side": side} if side else {}
    options, ids = {"add_special_tokens": True, "max_tokens": 4, **chosen}, [101, *left.encode(kept), 102]
    assert left.tokenize(TEXT, **options).ids.tolist() == ids
    assert left.encode_batch([TEXT], **options).tolist() == [ids]
    assert left.encode_batch([TEXT], offsets="char", **options).tolist() == [ids]
    assert left.encode_chat([{"role": "user", "content": TEXT}], max_tokens=2, **chosen).tolist() == ids[1:-1]
    assert left.truncate(TEXT, 4, **{"keep": {"left": "end", "right": "start"}[side]} if side else {}).text == kept


def test_a_side_that_does_not_exist_is_refused(left, tmp_path):
    for method, text in ((left.tokenize, TEXT), (left.encode_batch, [TEXT])):
        with pytest.raises(InvalidField, match="truncation_side must be"):
            method(text, truncation_side="Left")
    for key in ("padding_side", "truncation_side"):
        with pytest.raises(InvalidVocabulary, match=key):
            tokenserve.load(bert_folder(tmp_path, **{key: "Left"}))


def test_a_file_alone_pads_and_truncates_as_tokenizers_does(tmp_path):
    document = json.loads(hub_file(BERT).read_text()) | LEFT_IN_FILE
    (path := tmp_path / "tokenizer.json").write_text(json.dumps(document))
    rows = tokenizers.Tokenizer.from_file(str(path)).encode_batch(list(zip(FIRSTS * 2, SECONDS * 2, strict=True)))
    batch = tokenserve.load(path).encode_batch(FIRSTS * 2, SECONDS * 2, add_special_tokens=True, max_tokens=99)
    assert {name: matrix.tolist() for name, matrix in batch.padded().items()} == {
        "input_ids": [row.ids for row in rows],
        "attention_mask": [row.attention_mask for row in rows],
        "token_type_ids": [row.type_ids for row in rows],
    }
    assert tokenserve.load(path).truncate(TEXT, 4).text == "four five"


def test_mistrals_own_format_pads_on_the_left(tmp_path):
    from transformers import MistralCommonBackend

    folders.mistral(tmp_path, "tekken", "v7")
    assert tokenserve.load(tmp_path).compiled.padding.side == MistralCommonBackend.padding_side == "left"


@pytest.mark.parametrize(("max_tokens", "error"), [(-1, InvalidField), (2.5, TypeError)])
def test_a_wrong_limit_is_refused_before_the_text_is_tokenized(max_tokens, error):
    for method in (loaded(BERT).truncate, loaded(BERT).chunks, loaded(BERT).tokenize):
        with pytest.raises(error):
            method(TEXT, max_tokens=max_tokens, budget=Budget(max_tokens=1, max_bytes=1))
