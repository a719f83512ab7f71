"""Text that tokenizers get wrong."""

import random
import string

from hypothesis import strategies as st

FRAGMENTS = [
    *"abeszAESZ019'\".,!?-_/#<>|`$ \t\n\r",
    *("  ", "   ", "\r\n", "\n\n", "'s", "'LL", "'ſ", "n't", "the", " the", "The", "123", "1234567", "``", "''", "##"),
    *(
        "é",
        "e\u0301",
        "ß",
        "İ",
        "Σ",
        "ǅ",
        "ʰ",
        "ﬁ",
        "ｅ\u0301",
        "²",
        "²\ufe0f",
        "½",
        "Ⅷ",
        "٣",
        "\ufdfa",
        "㋿",
        "Å",
        "ª",
    ),
    *("\u0301", "\u0323", "\u0345", "\u0344", "\u0f73", "\u0f74", "\u0600", "क्षि", "\u093f", "ь", "Привет", "א"),
    *("中", "文字", "か\u3099", "カー", "ｶﾞ", "한", "\u1112\u1161\u11ab", "\u11ab", "\U0002b830", "。"),
    *("🦊", "👩\u200d👧", "🇩🇪", "🇫", "‼", "\u200d", "\ufe0f", "\u200b", "\ufeff", "\ufffd", "\U000e0041", "\ue000"),
    *("▁", "Ġ", "\0", "\x01", "\x04", "\x0b", "\x1c", "\x7f", "\x85", "\xa0", "\xad", "\u2028", "\u3000", "\U00050000"),
]

PROSE = (
    "The tide came in slowly that evening, and the boats turned on their moorings. Nobody on the quay spoke. "
    "Marta counted 37 crates, wrote the number in her book, and didn't look up.\n\n"
    "By morning the harbour was full again. Was it the weather, or something else? The older men had theories; "
    "the younger ones had work to do, and they did it without complaint.\n\n"
)

# codec="utf-8" gives the same ones, but takes seconds to find them.
CHARACTERS = st.characters(exclude_categories=["Cs"])


def awkward_text(extra=(), max_size=30):
    fragment = st.sampled_from([*FRAGMENTS, *extra])
    return st.lists(st.one_of(fragment, fragment, CHARACTERS), max_size=max_size).map("".join)


def colliding_words(families, lead=1):
    """Words that the word cache stores, in families of 240 that share hashes whatever the cache's random seed is.

    The hash of a word of 33 to 48 bytes is f((g(bytes 0 to 15) + size) ^ bytes 16 to 23, the rest), so a change of size
    can be undone by a change of byte 16. A family has one start, each of the 16 sizes, each of "a" to "o" as byte 16,
    and "z" from there on. The seed decides which of its words collide, but some hash always has at least eight.
    No way is known to give different families one hash without the seed.

    `lead` is how many bytes the tokenizer puts before a word: 1 for a space, 3 for "▁", and 0 for WordPiece.
    """
    seeded = random.Random(0)
    starts = ["".join(seeded.choices(string.ascii_lowercase, k=16 - lead)) for _ in range(families)]
    return [
        (start + letter).ljust(size - lead, "z")
        for start in starts
        for size in range(33, 49)
        for letter in "abcdefghijklmno"
    ]


def scattered(words):
    """The same words with new first letters, so that they take as much work to split and do not collide."""
    seeded = random.Random(1)
    return ["".join(seeded.choices(string.ascii_lowercase, k=8)) + word[8:] for word in words]
