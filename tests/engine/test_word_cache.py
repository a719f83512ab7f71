"""The word cache is replaced when it is full, and ids never depend on what it holds."""

import gc
import random
import string

import pytest
import tokenserve

from tests.references import TokenizersReference, hub_file
from tests.texts import PROSE, colliding_words, scattered

CACHE_BYTES = 16 << 20
# A stored word takes its own bytes, and four for each of its ids.
ID_BYTES = 4


def cache_of(tokenizer):
    """The cache is private to the compiled code, but the garbage collector can follow references to it."""
    found = [tokenizer._encoder]
    for _ in range(2):
        found = gc.get_referents(*found)
    (cache,) = (each for each in found if type(each).__name__ == "WordCache")
    return cache


def times_to_fill(text, ids):
    """After this many times, a cache that stored all the words anew each time would be full."""
    return CACHE_BYTES // (len(text) + ID_BYTES * len(ids)) + 1


@pytest.mark.parametrize("name", ["gpt2", "bert-base-uncased", "t5-small"])
def test_a_full_cache_is_renewed_and_ids_stay_right(name):
    ours, reference = tokenserve.load(hub_file(name)), TokenizersReference(hub_file(name))
    seeded, first = random.Random(0), cache_of(ours)

    def new_words(count):
        return " ".join("".join(seeded.choices(string.ascii_lowercase, k=seeded.randint(2, 90))) for _ in range(count))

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
