"""Truncation, overflow, word ids, masks and words that are already split, against tokenizers."""

import copy
import dataclasses
import json
import pickle
import random
import weakref
from array import array
from collections import Counter

import pyarrow
import pytest
import tokenizers
import tokenserve
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from tokenizers import models, pre_tokenizers, processors
from tokenserve.base.budget import Budget
from tokenserve.engine.prompt import ExpandedText, ParsedText, PlainText, Prompt
from tokenserve.engine.tokenizer import Tokenizer
from tokenserve.errors import CallerLeft, InvalidField, TooManyTokens, UnsupportedVocabulary

from tests.engine.test_generated_pipelines import SPECIAL, pipeline, spells_affixes_in_bytes
from tests.references import data_path, hub_file, loaded, unless_it_panics
from tests.texts import FRAGMENTS, PROSE

FIELDS = ("ids", "type_ids", "offsets", "word_ids", "sequence_ids", "special_tokens_mask")


def random_call(seeded, special):
    """Some texts, perhaps a second for each, and the options."""
    split = seeded.random() < 0.3

    def text(sizes):
        return "".join(seeded.choices([*FRAGMENTS, *"abes  " * 25, *special * 3], k=seeded.choice(sizes)))

    def column():
        if split:
            return [[text([0, 1, 2, 4]) for _ in range(seeded.choice([0, 1, 3, 6]))] for _ in range(3)]
        return [text([0, 2, 5, 10, 20]) for _ in range(3)]

    options = {
        "add_special_tokens": seeded.random() < 0.7,
        "is_split_into_words": split,
        "max_tokens": seeded.choice([None, 4, 5, 7, 10, 16, 25]),
        "truncation": seeded.choice(["longest_first", "longest_first", "only_first", "only_second"]),
        "truncation_side": seeded.choice(["left", "right"]),
        "stride": seeded.choice([None, 0, 0, 1, 2, 3]),
    }
    return column(), column() if seeded.random() < 0.5 else None, options


def reference_windows(reference, text, pair, options):
    """None where tokenizers refuses, or panics."""
    try:
        reference.no_truncation()
        if (limit := options["max_tokens"]) is not None:
            stride, strategy, side = options["stride"] or 0, options["truncation"], options["truncation_side"]
            reference.enable_truncation(limit, stride=stride, strategy=strategy, direction=side)
        found = unless_it_panics(
            reference.encode, text, pair, options["is_split_into_words"], options["add_special_tokens"]
        )
    except Exception as error:
        assert "Truncation error" in str(error) or "stride" in str(error)
        return None
    return None if found is None else [found, *([] if options["stride"] is None else found.overflowing)]


def described(encoding, fields):
    values = {name: getattr(encoding, name) for name in fields}
    values["type_ids"] = values["type_ids"] or [0] * len(encoding.ids)
    return {name: list(value) for name, value in values.items()}


def compare(ours, reference, seeded, special, calls):
    """Returns how often each kind of outcome was compared."""
    seen = Counter()
    processor = reference.post_processor
    has_text_twice = ours.compiled.text_copies > 1
    for _ in range(calls):
        texts, pairs, options = random_call(seeded, special)
        fields = set(FIELDS) - ({"offsets"} if spells_affixes_in_bytes(ours) else set())
        # tokenizers loses track of the sequences in these two cases. test_sequence_ids_that_tokenizers_loses has them.
        if has_text_twice if pairs is None else processor is None and options["stride"] is not None:
            fields.remove("sequence_ids")
        asked = options | {"parse_special_tokens": True, "offsets": "char"}
        singles = []
        for text, pair in zip(texts, pairs or [None] * len(texts), strict=True):
            if reference_windows(reference, text, pair, options | {"max_tokens": None}) is None:
                break  # Its normalizer or pre-tokenizer panics on this text.
            if (expected := reference_windows(reference, text, pair, options)) is None:
                with pytest.raises(InvalidField) as refusal:
                    ours.tokenize(text, pair, **asked)
                seen[refusal.value.param] += 1
                break
            lazy = ours.tokenize(text, pair, **asked)
            singles.append(ours.tokenize(text, pair, word_ids=True, **asked))
            for found in (lazy, singles[-1]):
                windows = [described(window, fields) for window in (found, *found.overflowing)]
                assert windows == [described(window, fields) for window in expected], (text, pair, options)
            plain = ours.tokenize(text, pair, **asked | {"offsets": None})
            assert [each.ids.tolist() for each in (plain, *plain.overflowing)] == [each.ids for each in expected]
            seen["overflow" if len(expected) > 1 else "whole"] += 1
        else:
            assert list(ours.encode_batch(texts, pairs, word_ids=True, **asked).encodings_by_text()) == singles
            rows = ours.encode_batch(texts, pairs, **asked | {"offsets": None}).tolist()
            assert rows == [window.ids.tolist() for first in singles for window in (first, *first.overflowing)]
    return seen


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("options") / "tokenizer.json"


@settings(max_examples=settings().max_examples // 2)
@given(pipeline(), st.integers(0, 1 << 30))
def test_generated_pipelines(path, document, seed):
    path.write_text(document)
    try:
        ours = tokenserve.load(path)
    except UnsupportedVocabulary:
        assume(False)
    compare(ours, tokenizers.Tokenizer.from_str(document), random.Random(seed), SPECIAL, 4)


def slow(name):
    return pytest.param(name, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    "name",
    [
        "bert-base-uncased",
        "roberta-base",
        "t5-small",
        *map(slow, ["smollm2", "albert-base-v2", "gemma3", "deepseek-v4"]),
    ],
)
def test_published_vocabularies(name):
    file = data_path("vocabularies", name, "tokenizer.json") if name in ("gemma3", "deepseek-v4") else hub_file(name)
    ours, reference = loaded(file), tokenizers.Tokenizer.from_file(str(file))
    reference.no_padding()
    seen = compare(ours, reference, random.Random(name), list(ours.special_tokens)[-3:], 120)
    assert all(seen[outcome] for outcome in ("whole", "overflow", "stride", "truncation")), seen


def small(path, model, pre_tokenizer=None, post_processor=None):
    reference = tokenizers.Tokenizer(model)
    if pre_tokenizer:
        reference.pre_tokenizer = pre_tokenizer
    if post_processor:
        reference.post_processor = post_processor
    reference.save(str(path))
    return tokenserve.load(path), reference


def test_cuts_at_merge_boundaries_start_no_word(path):
    tokens = [*(f"<0x{byte:02X}>" for byte in range(256)), *"ab ,-", "ab"]
    model = models.BPE({token: id for id, token in enumerate(tokens)}, [("a", "b")], byte_fallback=True)
    ours, reference = small(path, model, pre_tokenizers.Split("-", "removed"))
    text = "ab ab, é-" * 3 + "ab, " * 700 + "-a"
    assert len(ours.compiled.encoder.words(text)) > 700
    assert ours.tokenize(text).word_ids == reference.encode(text).word_ids


def test_a_word_with_no_tokens_takes_a_number(path):
    ours, reference = small(path, models.BPE({"a": 0}, []), pre_tokenizers.WhitespaceSplit())
    assert ours.tokenize("a x a").word_ids == reference.encode("a x a").word_ids == [0, 2]


def test_sequence_ids_that_tokenizers_loses(path):
    letters = models.BPE({"a": 0, "b": 1, "<s>": 2}, [])
    pair = small(path, letters)[0].tokenize("aa", "bb", max_tokens=2, stride=0)
    assert [window.sequence_ids for window in pair.overflowing] == [[0, 1]] * 3
    twice = processors.TemplateProcessing("$A <s> $A", "$A $B", [("<s>", 2)])
    assert small(path, letters, None, twice)[0].tokenize("a", add_special_tokens=True).sequence_ids == [0, None, 0]


def test_the_first_token_that_is_kept_is_spared_its_space(path):
    document = json.loads(hub_file("gpt2").read_text())
    document["post_processor"] |= {"trim_offsets": True, "add_prefix_space": True}
    path.write_text(json.dumps(document))
    reference, text = tokenizers.Tokenizer.from_file(str(path)), "é🦊 one two"
    reference.enable_truncation(2, direction="left")
    options = {"max_tokens": 2, "truncation_side": "left"}
    ours = tokenserve.load(path)
    assert ours.tokenize(text, offsets="char", **options).offsets == reference.encode(text).offsets == [(2, 6), (7, 10)]
    assert ours.tokenize(text, offsets="byte", **options).offsets == [(6, 10), (11, 14)]


@pytest.mark.parametrize("unit", ["char", "byte", "utf16"])
@pytest.mark.parametrize("name", ["roberta-base", "t5-small"])
def test_offsets_of_an_arrow_column(name, unit):
    model, seeded = loaded(hub_file(name)), random.Random(1)
    texts = ["".join(seeded.choices(FRAGMENTS, k=30)) for _ in range(40)]
    found = model.encode_batch(pyarrow.array(texts), offsets=unit).encodings()
    assert list(found) == [model.tokenize(text, offsets=unit) for text in texts]


def test_padded_windows_are_those_of_transformers():
    from transformers import PreTrainedTokenizerFast

    file = hub_file("bert-base-uncased")
    reference = PreTrainedTokenizerFast(tokenizer_file=str(file), pad_token="[PAD]")
    questions, contexts = ["Who counted?", "When?"] * 90, [PROSE, "At dawn."] * 90
    theirs = {"return_overflowing_tokens": True, "return_special_tokens_mask": True, "return_token_type_ids": True}
    expected = reference(questions, contexts, truncation="only_second", max_length=40, stride=8, padding=True, **theirs)
    ours = {"add_special_tokens": True, "word_ids": True, "special_tokens_mask": True, "threads": 2}
    batch = loaded(file).encode_batch(questions, contexts, truncation="only_second", max_tokens=40, stride=8, **ours)
    found = {name: matrix.tolist() for name, matrix in batch.padded().items()}
    for name in ("word_ids", "sequence_ids"):
        rows = [getattr(expected, name)(row) for row in range(len(batch))]
        assert found.pop(name) == [[-1 if number is None else number for number in row] for row in rows]
    assert found == dict(expected)


def test_samples_count_on_through_a_batchs_parts_and_nulls():
    batch = loaded("gpt2").encode_batch(["a b c " * 4000, None, ""] * 5, max_tokens=7000, stride=0)
    assert len(batch._parts) > 1
    assert batch.samples == [3 * group + text for group in range(5) for text in (0, 0, 1, 2)]
    assert [row and len(row) for row in batch.tolist()] == [7000, 5001, None, []] * 5
    assert [first and len(first.overflowing) for first in batch.encodings_by_text()] == [1, None, 0] * 5


def test_words_come_in_any_kind_of_column():
    model, texts = loaded("bert-base-uncased"), [["un", "tokenizable", ""], None, [], ["é"]]
    for column in (texts, tuple(texts), pyarrow.array(texts)):
        batch = model.encode_batch(column, is_split_into_words=True, word_ids=True)
        assert [row and row.word_ids for row in batch.encodings()] == [[0, 1, 1, 1], None, [], [0]]


@pytest.mark.parametrize("text", ["a b", None, ["a", None], [["a"]]])
def test_what_is_no_list_of_words_is_refused(text):
    with pytest.raises(TypeError, match="word"):
        loaded("gpt2").tokenize(text, is_split_into_words=True)


@pytest.mark.parametrize(("name", "value"), [("truncation", "longest"), ("stride", -1), ("truncation_side", "")])
def test_a_wrong_option_is_named(name, value):
    with pytest.raises(InvalidField) as refusal:
        loaded("gpt2").tokenize("a", **{name: value})
    assert refusal.value.param == name


def test_a_row_that_cannot_be_cut_is_named():
    with pytest.raises(InvalidField, match=r"^texts\[1\]: the first text has 3 tokens"):
        loaded("gpt2").encode_batch(["a", "a b c"], ["a b c", "a"], max_tokens=3, truncation="only_second")


def test_overflow_is_charged_before_it_is_built():
    model, text = loaded("gpt2"), " a" * 100_000
    # These would be 10 billion windows, and 2.5 billion tokens.
    for pair, options in ((text, {"max_tokens": 2, "stride": 0}), (None, {"max_tokens": 50_000, "stride": 49_999})):
        with pytest.raises(TooManyTokens, match="with its overflow, the text has over 1,000,000 tokens"):
            model.tokenize(text, pair, budget=Budget(1_000_000), **options)
        with pytest.raises(TooManyTokens, match="over 2,147,483,647"):
            model.encode_batch([text], pair and [pair], **options)


@pytest.mark.parametrize(("max_tokens", "stride", "cost"), [(60, 40, 100 + 2 * 60), (1, 0, 100 + 99 * 32)])
def test_what_overflow_costs(max_tokens, stride, cost):
    options = {"max_tokens": max_tokens, "stride": stride}
    assert loaded("gpt2").tokenize(" a" * 100, budget=Budget(cost), **options).overflowing
    with pytest.raises(TooManyTokens):
        loaded("gpt2").tokenize(" a" * 100, budget=Budget(cost - 1), **options)


def test_a_stopped_budget_stops_the_windows():
    (budget := Budget()).stop()
    with pytest.raises(CallerLeft):
        loaded("gpt2").tokenize(Prompt((1, 2, 3)), max_tokens=1, stride=0, budget=budget)


def test_late_word_ids_are_those_of_the_call():
    model, allowed = loaded("gpt2"), {"<|endoftext|>"}
    parsed = model.tokenize("a<|endoftext|>b", parse_special_tokens=allowed)
    allowed.clear()
    assert parsed.word_ids == [0, 1, 2]
    sampled = model.tokenize(PROSE, sample=tokenserve.Sample(dropout=0.5))
    words = [""] * (sampled.word_ids[-1] + 1)
    for word, piece in zip(sampled.word_ids, model.pieces(sampled.ids), strict=True):
        words[word] += piece
    assert words == [word for word, _ in pre_tokenizers.ByteLevel(False).pre_tokenize_str(PROSE)]


def test_an_encoding_made_within_a_budget_keeps_no_tokenizer():
    tokenizer = Tokenizer(loaded("gpt2").compiled)
    is_alive = weakref.ref(tokenizer)
    encodings = [tokenizer.tokenize("a b", budget=Budget(), **options) for options in ({}, {"max_tokens": 1})]
    del tokenizer
    assert is_alive() is None
    assert [encoding.word_ids for encoding in encodings] == [None, None]


def test_copies_keep_what_was_asked_for():
    asked = loaded("gpt2").tokenize("a b c", max_tokens=2, stride=1, word_ids=True)
    for again in (pickle.loads(pickle.dumps(asked)), copy.deepcopy(asked)):
        assert (again, again.overflowing[0].word_ids) == (asked, [1, 2])
    late = loaded("gpt2").tokenize("a b c", max_tokens=2)
    assert b"a b c" not in pickle.dumps(late)
    assert dataclasses.asdict(late)["ids"] == late.ids


def test_a_prompts_words_are_numbered_through_its_segments():
    model = loaded("gpt2")
    prompt = Prompt((50256, PlainText("a tokenizer"), 50256, ParsedText(" b<|endoftext|>")))
    reference = tokenizers.Tokenizer.from_file(str(hub_file("gpt2")))
    reference.enable_truncation(4, stride=1)
    expected = reference.encode(model.compiled.spell(prompt))
    found = model.tokenize(prompt, max_tokens=4, stride=1, offsets="char")
    assert [described(each, FIELDS) for each in (found, *found.overflowing)] == [
        described(each, FIELDS) for each in (expected, *expected.overflowing)
    ]


def test_no_option_cuts_an_image():
    model, prompt = loaded("gpt2"), Prompt((ExpandedText("a<image>b", array("I", range(10)), range(1, 7)),))
    fitting = model.tokenize(prompt, "a b c", max_tokens=10, truncation="only_first", special_tokens_mask=True)
    assert fitting.sequence_ids == [0] * 7 + [1] * 3
    assert len(model.tokenize(prompt, "a b c", max_tokens=11, truncation="only_second").ids) == 11
    refused = {"max_tokens": {"max_tokens": 9, "truncation": "only_first"}, "stride": {"stride": 0}}
    for param, options in (refused | {"word_ids": {"word_ids": True}}).items():
        with pytest.raises(InvalidField, match="image") as refusal:
            model.tokenize(prompt, "a b c", **options)
        assert refusal.value.param == param
