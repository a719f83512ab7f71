import copy
import inspect
import json
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path

import pytest
import tokenizers
import tokenserve
from tokenserve import errors

from tests.references import hub_file, loaded
from tests.texts import PROSE

TEXTS = PROSE.split(". ")
CHAT = [{"role": "user", "content": "Hi"}]


def reference_ids(name):
    reference = tokenizers.Tokenizer.from_file(str(hub_file(name)))
    return [reference.encode(text, add_special_tokens=False).ids for text in TEXTS]


@pytest.mark.parametrize("source", ["xlm-roberta-base", "hf:HuggingFaceTB/SmolLM2-135M-Instruct", "tiny-bpe"])
def test_a_model_pickles_small_and_always_alike(source):
    model = loaded(source)
    restored = pickle.loads(pickled := pickle.dumps(model))
    assert len(pickled) < 10_000
    assert pickle.dumps(restored) == pickled
    assert (restored.name, restored.max_model_len, restored.fingerprint) == (
        model.name,
        model.max_model_len,
        model.fingerprint,
    )
    assert copy.deepcopy([model])[0] is model


def test_in_a_spawned_pool_that_starts_in_another_folder(own_folder):
    with chdir(own_folder.parent):
        model = tokenserve.load("./thinker")
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert [ids.tolist() for ids in pool.map(model.encode, TEXTS)] == reference_ids("smollm2")
        assert pool.submit(model.render_chat, CHAT, reasoning_effort="low").result().endswith("Reasoning: low")
        with pytest.raises(errors.UnknownId) as refusal:
            pool.submit(model.decode, [5, 999_999]).result()
    assert (refusal.value.id, refusal.value.position, refusal.value.param) == (999_999, 1, "ids[1]")


def test_in_datasets_map():
    from datasets import Dataset

    model = loaded("gpt2")
    mapped = Dataset.from_dict({"text": TEXTS}).map(lambda row: {"ids": model.encode(row["text"]).tolist()}, num_proc=2)
    assert list(mapped["ids"]) == reference_ids("gpt2")


def swap_two_ids(folder):
    document = json.loads((path := folder / "tokenizer.json").read_text())
    ids = document["model"]["vocab"]
    ids["a"], ids["b"] = ids["b"], ids["a"]
    path.write_text(json.dumps(document))


@pytest.mark.parametrize(
    "change",
    [
        swap_two_ids,
        lambda folder: (folder / "chat_template.jinja").write_text("other"),
        lambda folder: (folder / "chat_template.jinja").unlink(),
        lambda folder: (folder / "config.json").write_text('{"model_type": "qwen2"}'),
    ],
    ids=["vocabulary", "template", "removed", "added"],
)
def test_changed_files_are_an_error(own_folder, change):
    pickled = pickle.dumps(tokenserve.load(own_folder))
    assert pickle.loads(pickled) is pickle.loads(pickled)
    change(own_folder)
    with pytest.raises(errors.VocabularyChanged, match="thinker"):
        pickle.loads(pickled)


def test_changed_files_fail_a_pools_task_and_not_its_worker(own_folder):
    model = tokenserve.load(own_folder)
    swap_two_ids(own_folder)
    with multiprocessing.get_context("spawn").Pool(1) as pool, pytest.raises(errors.VocabularyChanged):
        pool.map_async(model.count, TEXTS).get(timeout=60)


def test_a_pickle_of_the_first_version_opens():
    stored = Path(__file__).with_name("gpt2-version-1.pickle").read_bytes()
    assert pickle.loads(stored).encode("hello world").tolist() == [31373, 995]


def test_a_config_under_another_name_is_a_change(tmp_path):
    (tmp_path / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nHello\nhello\n")
    (config := tmp_path / "tokenizer_config.json").write_text('{"model_type": "bert", "do_lower_case": false}')
    pickled = pickle.dumps(tokenserve.load(tmp_path))
    config.rename(tmp_path / "config.json")
    with pytest.raises(errors.VocabularyChanged):
        pickle.loads(pickled)


@pytest.mark.parametrize(
    "kind",
    [kind for kind in vars(errors).values() if inspect.isclass(kind) and issubclass(kind, errors.TokenserveError)],
)
def test_every_error_pickles(kind):
    values = {"id": 7, "position": 1, "count": 10, "limit": 9, "nearest": ["b"], "char": "x"}
    required = [name for name, each in inspect.signature(kind).parameters.items() if each.default is each.empty]
    error = kind(**{name: values.get(name, name) for name in required})
    restored = pickle.loads(pickle.dumps(error))
    assert (type(restored), str(restored), vars(restored)) == (kind, str(error), vars(error))
