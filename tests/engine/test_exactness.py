"""Every real vocabulary against its own library. With --full: the whole corpus and every code point."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import tokenserve
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.cuts import assert_every_cut_is_safe, streamed_count
from tests.references import BUILDERS, SentencePieceReference, TekkenReference, TokenizersReference, corpus, meta
from tests.texts import FRAGMENTS, awkward_text, colliding_words

DOCUMENT = 20_000


@pytest.fixture(scope="module", params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in BUILDERS])
def pair(request, tmp_path_factory):
    reference = BUILDERS[request.param](tmp_path_factory.mktemp("vocabulary"))
    return tokenserve.load(reference.source), reference


def assert_same(found, expected, text):
    if found != expected:
        at = next((at for at, (a, b) in enumerate(zip(found, expected, strict=False)) if a != b), len(found) - 1)
        near = slice(max(at - 3, 0), at + 4)
        pytest.fail(f"at {at}: {found[near]!r} != {expected[near]!r} in {text[:200]!r}")


def check(pair, text, parse):
    ours, reference = pair
    ids, offsets = reference.encode(text, parse)
    found = ours.encode(text, parse_special_tokens=parse).tolist()
    if not parse:
        special = set(ours.special_tokens.values()) - {ours.compiled.pipeline.model.unknown_id}
        assert not special.intersection(found)
        if special.intersection(ids):
            return
    assert_same(found, ids, text)
    assert ours.count(text, parse_special_tokens=parse) == len(ids)
    assert_same(ours.decode(ids), reference.decode(ids), text)
    tracked = ours.tokenize(text, parse_special_tokens=parse, offsets="char")
    assert_same(tracked.ids.tolist(), ids, text)
    if offsets is not None:
        assert_same(tracked.offsets, offsets, text)


@pytest.mark.parametrize("name", ["english", "code", "multilingual"])
def test_corpus(pair, name, full):
    text = corpus(name)
    starts = range(0, len(text), DOCUMENT)
    for start in starts if full else random.Random(name).sample(starts, 1):
        document = text[start : start + DOCUMENT]
        # Parsing can only matter where a special token's text occurs.
        has_special = (
            any(token in document for token in pair[0].special_tokens) if "<" in document or "[" in document else False
        )
        check(pair, document, False)
        if has_special and parses_special_tokens(pair[1]):
            check(pair, document, True)


@pytest.mark.parametrize(
    "block_size", [pytest.param(1, marks=pytest.mark.slow), 37, pytest.param(1000, marks=pytest.mark.slow)]
)
@pytest.mark.slow_under_sanitizers
def test_a_streamed_count_is_the_whole_one(pair, block_size, full):
    ours, seeded = pair[0], random.Random(block_size)
    awkward = "".join(seeded.choices([*FRAGMENTS, *list(ours.special_tokens)[:9], *[" some words "] * 9], k=400))
    size = block_size * (3000 if full else 10) + 300
    texts = [
        awkward,
        *(corpus(name)[seeded.randrange(5_000_000) :][:size] for name in ("english", "multilingual", "code")),
    ]
    for text in texts:
        options = {"add_special_tokens": seeded.random() < 0.5, "parse_special_tokens": seeded.random() < 0.5}
        count, slices = streamed_count(ours, text, block_size, **options)
        assert count == ours.count(text, **options)
        # sentencepiece sums a Unigram's scores over the whole text, so that no cut is safe.
        assert slices > 1 or text is not texts[1] or getattr(ours.compiled.pipeline.model, "sentencepiece", False)
    assert_every_cut_is_safe(ours, awkward[:300], 2 + block_size % 3, parse_special_tokens=True)


def parses_special_tokens(reference):
    return not isinstance(reference, SentencePieceReference | TekkenReference)


def test_code_points(pair, full):
    codes = [code for code in range(sys.maxunicode + 1) if not 0xD800 <= code <= 0xDFFF]
    if not full:
        seeded = random.Random(0)
        codes = codes[:0x180] + seeded.sample(codes[:0x3400], 500) + seeded.sample(codes[:0x20000], 500) + codes[::5003]
    ours, reference = pair
    for start in range(0, len(codes), 500):
        chars = list(map(chr, codes[start : start + 500]))
        for char in chars:
            ids, offsets = reference.encode(char, True)
            found = ours.tokenize(char, parse_special_tokens=start % 1000 == 0, offsets="char")
            assert (found.ids.tolist(), offsets and found.offsets) == (ids, offsets), ascii(char)
        check(pair, "".join(f"a{char}b 1{char}2 {char} " for char in chars), parse=start % 1000 != 0)


@given(st.data(), st.booleans())
def test_generated_text(pair, data, parse):
    ours, reference = pair
    added = [token.content for token in ours.compiled.pipeline.added_tokens]
    text = data.draw(awkward_text(added[:12] + added[-12:]))
    check(pair, text, parse and parses_special_tokens(reference))


@pytest.mark.parametrize("name", ["llama3", "llama4"])
def test_every_special_token_of_llama(name):
    reference = meta(name)
    expected = {token: reference.library.encode_single_token(token) for token in reference.library.special_tokens_set}
    assert dict(tokenserve.load(reference.source).special_tokens) == expected


def test_mixed_fragments(pair, full):
    seeded = random.Random(1)
    for _ in range(20_000 if full else 300):
        fragments = seeded.sample(FRAGMENTS[: seeded.choice([30, 50, len(FRAGMENTS)])], seeded.randint(2, 12))
        check(pair, "".join(seeded.choices(fragments, k=seeded.choice([3, 10, 120]))), False)


@pytest.mark.parametrize("alphabet", ["z", " ", "7", "ab", "abcdefghijklmnopqrstuvwxyz", "=-", "\n ", "猫が"])
def test_long_runs(pair, alphabet):
    check(pair, "".join(random.Random(2).choices(alphabet, k=6001)), False)


def test_repeats_with_breaks_in_them(pair):
    seeded = random.Random(4)
    for _ in range(6):
        units = seeded.sample(["z", "ab", "abc", "=", "-=", " ", "ing", "猫", "猫が"], 2)
        check(pair, "".join(seeded.choice(units) * seeded.randint(1, 1500) for _ in range(4)), False)


def test_new_words_of_every_size_together_and_again(pair):
    seeded = random.Random(5)
    words = ["".join(seeded.choices("etaoinshrdlu", k=size)) for size in [*range(1, 70), *range(230, 260)]]
    check(pair, " ".join(seeded.choices(words, k=400)), False)


@pytest.mark.parametrize("lead", [0, 1, 3])
def test_words_that_collide_in_the_cache(pair, lead):
    check(pair, " ".join(colliding_words(2, lead) * 2), False)


def test_threads_that_meet_the_same_new_words(pair):
    ours, reference = pair
    seeded = random.Random(6)
    words = ["".join(seeded.choices("aeioustnéя", k=seeded.randint(3, 24))) for _ in range(1500)]
    texts = [" ".join(seeded.choices(words, k=600)) for _ in range(8)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(ours.encode, texts))
    assert [ids.tolist() for ids in found] == [reference.encode(text, False)[0] for text in texts]


def test_any_ids_decode_as_in_the_reference(pair):
    ours, reference = pair
    seeded = random.Random(3)
    vocabulary = ours.compiled.pipeline.model.vocabulary
    known = sorted(
        {*range(len(vocabulary))} - {*vocabulary.gaps()} | {t.id for t in ours.compiled.pipeline.added_tokens}
    )
    for _ in range(500):
        ids = seeded.choices(seeded.choice([known, known[:10], known[:1300]]), k=seeded.randint(0, 8))
        assert ours.decode(ids) == reference.decode(ids), ids
        stream = ours.stream_decoder()
        assert "".join(map(stream.feed, ids)) + stream.finish() == ours.decode(ids), ids
        if isinstance(reference, TokenizersReference):
            assert ours.decode(ids, skip_special_tokens=True) == reference.library.decode(ids), ids


@settings(max_examples=settings().max_examples // 3)
@given(awkward_text(), st.booleans())
def test_explanations_end_in_the_same_ids(pair, text, parse):
    ours, _ = pair
    text += next(iter(ours.special_tokens))
    explained = [id for word in ours.explain(text, nbest=2, parse_special_tokens=parse) for id in word.ids]
    assert explained == ours.encode(text, parse_special_tokens=parse).tolist()
