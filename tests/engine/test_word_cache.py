"""The word cache is replaced when it is full, and ids never depend on what it holds."""

import gc
import os
import random
import string
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest
import tokenserve

from tests.references import TokenizersReference, hub_file
from tests.texts import PROSE, colliding_words, scattered

CACHE_BYTES = 16 << 20
# A stored word takes its own bytes, and four for each of its ids.
ID_BYTES = 4
LETTERS = (string.ascii_lowercase.encode() * 10)[:256]


def cache_of(tokenizer):
    """The cache is private to the compiled code, but the garbage collector can follow references to it."""
    found = [tokenizer._encoder]
    for _ in range(2):
        found = gc.get_referents(*found)
    (word_cache,) = (each for each in found if type(each).__name__ == "WordCache")
    return word_cache


def times_to_fill(text, ids):
    """After this many times, a cache that stored all the words anew each time would be full."""
    return CACHE_BYTES // (len(text) + ID_BYTES * len(ids)) + 1


@pytest.mark.parametrize("name", ["gpt2", "bert-base-uncased", "t5-small"])
def test_a_full_cache_is_renewed_and_ids_stay_right(name):
    ours, reference = tokenserve.load(hub_file(name)), TokenizersReference(hub_file(name))
    seeded, first = random.Random(0), cache_of(ours)

    def new_words(count):
        return b" ".join(seeded.randbytes(seeded.randint(2, 90)).translate(LETTERS) for _ in range(count)).decode()

    def assert_right(text):
        assert ours.encode(text).tolist() == reference.encode(text, False)[0]

    old, stored = PROSE + new_words(200), 0
    assert_right(old)
    while cache_of(ours) is first:
        assert stored < 2 * CACHE_BYTES, "the cache was never renewed"
        text = new_words(2000)
        stored += len(text) + ID_BYTES * len(ours.encode(text))
        # This meets the old cache as it fills, and then the new one with only the vocabulary's words in it.
        assert_right(old + text[-2000:])
    assert stored > CACHE_BYTES / 2
    second = cache_of(ours)
    assert_right(old + text)
    assert cache_of(ours) is second


@pytest.mark.parametrize(("name", "lead"), [("gpt2", 1), ("bert-base-uncased", 0), ("t5-small", 3)])
@pytest.mark.slow_under_sanitizers
def test_the_colliding_words_are_stored_and_do_collide(name, lead):
    """A word is stored again only when it has been pushed out, so a repeated text fills the cache only by colliding."""
    ours, reference = tokenserve.load(hub_file(name)), TokenizersReference(hub_file(name))

    def fills_the_cache(words):
        text, before = " ".join(words), cache_of(ours)
        ids = reference.encode(text, False)[0]
        # Most of the words are stored again each time, but not all.
        for _ in range(2 * times_to_fill(text, ids)):
            assert ours.encode(text).tolist() == ids
        return cache_of(ours) is not before

    words = colliding_words(10, lead)
    assert not fills_the_cache(scattered(words))
    assert fills_the_cache(words)


@cache
def texts_that_fill_a_cache(name):
    """Texts with their ids. Short words become entries and long ones records, so both are read as they are written."""
    reference, seeded, texts, stored = TokenizersReference(hub_file(name)), random.Random(0), [], 0
    while stored < 1.2 * CACHE_BYTES:
        sizes = seeded.choices([3, 4, 5, 40, 90], k=4000)
        text = " ".join("".join(seeded.choices(string.ascii_lowercase, k=size)) for size in sizes)
        texts.append((text, reference.encode(text, False)[0]))
        stored += len(text) + ID_BYTES * len(texts[-1][1])
    return texts


@pytest.mark.parametrize("portable", ["", "1"])
@pytest.mark.slow
def test_threads_fill_and_renew_one_cache(portable, monkeypatch):
    """`make threads` runs this under ThreadSanitizer. The threads share a text, so each reads the others' words."""
    monkeypatch.setenv("TOKENSERVE_PORTABLE", portable)
    ours, renewals = tokenserve.load(hub_file("gpt2")), 0
    with ThreadPoolExecutor(4) as pool:
        for text, ids in texts_that_fill_a_cache("gpt2") * 2:
            before = cache_of(ours)
            assert all(found.tolist() == ids for found in pool.map(ours.encode, [text] * 4))
            renewals += cache_of(ours) is not before
    assert renewals >= 2


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_the_child_of_a_fork_caches_although_a_writer_held_the_lock():
    ours, word = tokenserve.load(hub_file("gpt2")), "averylongwordthatneedsarecord"
    ids = TokenizersReference(hub_file("gpt2")).encode(word, False)[0]
    empty = cache_of(ours)._arena_used
    cache_of(ours)._writing = 1
    if not (child := os.fork()):
        is_right = False
        try:
            is_right = ours.encode(word).tolist() == ids and cache_of(ours)._arena_used > empty
        finally:
            os._exit(not is_right)
    assert os.waitpid(child, 0)[1] == 0
