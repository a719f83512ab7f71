"""An accelerated tokenizer of transformers does all that a plain one does, and does the common calls on the engine."""

import copy
import multiprocessing
import pickle
import pickletools
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache, partial

import pytest
import tokenserve
import transformers
from tokenizers import AddedToken, Regex, models, normalizers, pre_tokenizers, processors
from tokenserve.accelerating import versions
from tokenserve.accelerating.transformers import tracking
from tokenserve.catalog import published

from tests.accelerating.transformers_twins import TEMPLATE, Twins, common_calls, counting_backend_calls, described
from tests.formats import class_folders
from tests.texts import PROSE

# WordPiece, byte-level BPE, BPE with byte fallback and Unigram. The last two change their backends at each call.
CLASSES = ["Bert", "Roberta", "Llama", "XLNet", "MBart", "CodeLlama"]
PUBLISHED = ["bert-base-uncased", "gpt2", "roberta-base", "smollm2", "t5-small", "xlm-roberta-base", "albert-base-v2"]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """Gives a new tokenizer of a class, over a small vocabulary."""
    class_folders.write_stand_ins(root := tmp_path_factory.mktemp("classes"))

    @cache
    def pickled(name):
        (root / name).mkdir()
        kind = getattr(transformers, f"{name}Tokenizer")
        tokenizer = class_folders.from_stand_ins(kind, name, root, root / name)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        if name == "MBart":
            tokenizer.tgt_lang = "ro_RO"
        return pickle.dumps(tokenizer)

    return lambda name="Bert": pickle.loads(pickled(name))


def on_the_engine(call, *arguments):
    with counting_backend_calls() as backend_calls:
        result = call(*arguments)
    assert not backend_calls
    return result


def assert_twins_agree(load, seeds, steps):
    # CodeLlama edits its own backend, and how many calls fall in the pause after that would depend on the clock.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tracking, "PAUSE_FACTOR", 0)
        unchanged, changed = Twins(load, 0).run(steps, change_rate=0), Counter()
    for seed in range(1, seeds + 1):
        changed += Twins(load, seed).run(40, change_rate=0.25)
    print(unchanged, changed)
    assert unchanged["on the engine"] > 2 * unchanged["on the backend"] > 0 < unchanged["raised"]
    assert changed["on the engine"] > 3 * seeds
    assert changed["tokenizers panicked"] < changed.total() / 50


@pytest.mark.parametrize("name", CLASSES)
def test_generated_calls_and_changes(load, name, full):
    assert_twins_agree(partial(load, name), *((250, 4000) if full else (4, 120)))


@pytest.mark.parametrize("name", ["Bert", "Roberta", "Llama"])
def test_an_assistants_mask_needs_no_second_encoding(load, name):
    chat = [{"role": "user", "content": PROSE[:60]}, {"role": "assistant", "content": PROSE[60:120]}]

    def masks(tokenizer):
        options = {"chat_template": TEMPLATE, "return_assistant_tokens_mask": True, "padding": True}
        return tokenizer.apply_chat_template([chat, chat * 2], **options)

    found, expected = on_the_engine(masks, tokenserve.accelerate(load(name))), masks(load(name))
    assert 1 in expected["assistant_masks"][0]
    assert described(found) == described(expected)
    assert type(found.encodings[0]) is type(expected.encodings[0])


@pytest.mark.slow
@pytest.mark.parametrize("name", PUBLISHED)
def test_generated_calls_and_changes_on_published_tokenizers(name):
    entry = published.entries()[name]
    load = partial(transformers.AutoTokenizer.from_pretrained, entry.repository, revision=entry.revision)
    assert described(on_the_engine(common_calls, tokenserve.accelerate(load()))) == described(common_calls(load()))
    assert_twins_agree(load, 3, 3000)


@pytest.mark.parametrize("name", CLASSES)
def test_common_calls_run_on_the_engine(load, name):
    fast, plain = tokenserve.accelerate(load(name)), load(name)
    assert type(fast) is type(plain)
    assert described(on_the_engine(common_calls, fast)) == described(common_calls(plain))
    assert on_the_engine(fast.tokenize, "the license") == plain.tokenize("the license")
    with counting_backend_calls() as backend_calls:
        plain("a")
    assert backend_calls and "has not been called" in tokenserve.acceleration(plain).reason


@pytest.mark.parametrize(
    "change",
    [
        lambda backend: backend.add_tokens(["tide"]),
        lambda backend: backend.add_special_tokens(["came"]),
        lambda backend: setattr(backend, "normalizer", None),
        lambda backend: setattr(backend.normalizer, "lowercase", False),
        lambda backend: setattr(backend, "pre_tokenizer", pre_tokenizers.WhitespaceSplit()),
        lambda backend: setattr(backend, "post_processor", processors.BertProcessing(("a", 7), ("b", 8))),
        lambda backend: setattr(backend, "model", models.WordPiece({"[UNK]": 0, "the": 1})),
    ],
)
def test_the_next_call_follows_a_change_and_an_earlier_result_does_not(load, change):
    fast, plain = tokenserve.accelerate(load()), load()
    earlier, expected = fast(PROSE), plain(PROSE)
    change(fast.backend_tokenizer)
    change(plain.backend_tokenizer)
    assert on_the_engine(fast, PROSE) == plain(PROSE) != expected
    assert described(earlier.encodings) == described(expected.encodings)


def test_edits_and_calls_by_turns_do_not_each_rebuild(load):
    fast, plain, words = tokenserve.accelerate(load()), load(), [f"word{number}" for number in range(50)]
    with counting_backend_calls() as backend_calls:
        found = [(fast.add_tokens([word]), fast.encode(word)) for word in words]
    assert found == [(plain.add_tokens([word]), plain.encode(word)) for word in words]
    assert backend_calls
    assert tokenserve.acceleration(fast)


def test_short_calls_are_not_encoded_twice_while_every_result_is_asked_for_its_encodings(load):
    fast = tokenserve.accelerate(load())
    for _ in range(10):
        assert fast("the")[0].tokens == ["[CLS]", "the", "[SEP]"]
    with counting_backend_calls() as backend_calls:
        fast("the")
    assert backend_calls
    assert on_the_engine(fast, [PROSE] * 9)
    for _ in range(600):
        fast("the")
    assert on_the_engine(fast, "the")


@pytest.mark.parametrize(("name", "option"), [("Roberta", "dropout"), ("XLNet", "alpha")])
def test_random_splits_are_left_to_tokenizers_while_they_are_on(load, name, option):
    fast, expected = tokenserve.accelerate(load(name)), load(name)(PROSE)
    earlier = fast(PROSE)
    setattr(fast.backend_tokenizer.model, option, 0.3)
    assert len({tuple(fast.encode(PROSE)) for _ in range(5)}) > 1
    assert "at random" in tokenserve.acceleration(fast).reason
    assert described(earlier.encodings) == described(expected.encodings)
    setattr(fast.backend_tokenizer.model, option, None)
    assert tokenserve.acceleration(fast) and fast(PROSE) == expected


class Shouting:
    def normalize(self, text):
        text.uppercase()


def edit_normalizer_under_a_token(backend):
    backend.add_tokens([AddedToken("Tide", normalized=True)])
    backend.normalizer.lowercase = False


@pytest.mark.parametrize(
    ("reason", "change"),
    [
        ("written in Python", lambda it: setattr(it, "normalizer", normalizers.Normalizer.custom(Shouting()))),
        ("edited or trained in place", lambda it: setattr(it.model, "max_input_chars_per_word", 3)),
        ("normalizer was edited", edit_normalizer_under_a_token),
        ("WordLevel", lambda it: setattr(it, "model", models.WordLevel({"a": 0}, "a"))),
        ("same id", lambda it: setattr(it, "model", models.WordPiece({"[UNK]": 0, "the": 1, "in": 1}))),
        ("no faster", lambda it: setattr(it, "pre_tokenizer", pre_tokenizers.Split(Regex("(?<=th)e"), "isolated"))),
        ("repeats a text", lambda it: setattr(it, "post_processor", processors.TemplateProcessing("$A $A"))),
        ("encode_batch", lambda it: setattr(it, "encode_batch", lambda *_, **__: [it.encode("a")])),
    ],
)
def test_what_cannot_be_matched_is_left_to_the_original_with_a_reason(load, reason, change):
    fast, plain = tokenserve.accelerate(load()), load()
    change(fast.backend_tokenizer)
    change(plain.backend_tokenizer)
    assert fast(PROSE) == plain(PROSE)
    assert reason in tokenserve.acceleration(fast).reason


def test_an_override_of_what_the_original_calls_is_obeyed(load):
    class Reversing(transformers.BertTokenizer):
        def _convert_encoding(self, encoding, **_):
            return {"input_ids": [encoding.ids[::-1]]}, [encoding]

    fast = tokenserve.accelerate(load())
    fast.__class__ = Reversing
    assert fast.encode("the") == load().encode("the")[::-1]
    assert "_convert_encoding" in tokenserve.acceleration(fast).reason


def test_a_tokenizer_in_python_and_an_untested_version_are_not_accelerated(load, monkeypatch):
    assert "tokenizers library" in tokenserve.acceleration(tokenserve.accelerate(transformers.ByT5Tokenizer())).reason
    monkeypatch.setitem(versions.TESTED_VERSIONS, "tokenizers", ("0.1",))
    tokenizer = tokenserve.accelerate(load())
    with counting_backend_calls() as backend_calls:
        tokenizer("a")
    assert backend_calls and "not been tested" in tokenserve.acceleration(tokenizer).reason


def test_unigram_scores_are_read_to_the_last_bit(load):
    """tokenizers' own JSON parser reads the first score one bit lower, as the second is, and then they tie."""
    scores = [("<unk>", -9.0), ("ab", -2.0122928619384766), ("a", -1.0), ("c", -1.0), ("bc", -2.012292861938477)]
    fast = tokenserve.accelerate(load())
    fast.backend_tokenizer.model = models.Unigram(scores, 0, False)
    result = on_the_engine(fast, "abc")
    assert result["input_ids"] == fast.backend_tokenizer.encode("abc").ids == result[0].ids
    assert result.tokens()[1:-1] == ["ab", "c"]


@pytest.mark.parametrize("name", ["Bert", "Roberta", "XLNet"])
def test_copies_and_pickles_stay_accelerated_and_saved_files_are_the_same(load, name, tmp_path):
    fast, plain = tokenserve.accelerate(load(name)), load(name)
    for folder, tokenizer in (("fast", fast), ("plain", plain)):
        tokenizer([PROSE, "a"], padding=True, truncation=True, max_length=16)
        tokenizer.save_pretrained(tmp_path / folder)
    saved = [{path.name: path.read_bytes() for path in (tmp_path / folder).iterdir()} for folder in ("fast", "plain")]
    assert saved[0] == saved[1] and b'"max_length": 16' in saved[0]["tokenizer.json"]
    for made in (copy.copy, copy.deepcopy, lambda tokenizer: pickle.loads(pickle.dumps(tokenizer))):
        assert on_the_engine(made(fast), PROSE) == made(plain)(PROSE)
    names = [value for _, value, _ in pickletools.genops(pickle.dumps([fast, fast("a")])) if isinstance(value, str)]
    assert "tokenizers" in names and not [name for name in names if name.startswith("tokenserve")]


def test_threads_share_a_tokenizer_with_options_of_their_own(load):
    def work(tokenizer, limit):
        result = tokenizer([PROSE * 9, "a"], truncation=True, max_length=limit, padding="max_length")
        return described([result, result.word_ids(1), result[0].tokens])

    fast, limits, interval = tokenserve.accelerate(load()), range(4, 44), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(partial(work, fast), limits))
    finally:
        sys.setswitchinterval(interval)
    assert found == list(map(partial(work, load()), limits))


@pytest.mark.parametrize("method", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_worker_processes(load, method):
    fast, expected = tokenserve.accelerate(load()), load()(PROSE)
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        for has_asked in (False, True):
            found = pool.submit(fast, PROSE).result()
            assert described([found, found.encodings]) == described([expected, expected.encodings])
            is_accelerated = bool(pool.submit(tokenserve.acceleration, fast).result())
            # A spawned worker has patched nothing until it calls `accelerate` itself.
            assert is_accelerated == (method == "fork" or has_asked)
            pool.submit(tokenserve.accelerate).result()
