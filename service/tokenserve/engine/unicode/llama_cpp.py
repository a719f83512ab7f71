"""Unicode as llama.cpp sees it: version 15.1, with one character for each case mapping and decomposition."""

import unicodedata
from functools import cache

from tokenserve.engine import unicode
from tokenserve.engine.unicode import Edges

LAST_MAPPED = 0x2FA1D


def as_known(members: Edges) -> Edges:
    """Those of a property's members that llama.cpp counts."""
    return unicode.intersection(members, tuple(unicode.table("llama_cpp")["assigned"]))


@cache
def folded_chars(lowercase: bool, strip_accents: bool) -> dict[str, str]:
    """Python's own tables will do: no mapping of these characters differs between Unicode 14 and 16.

    >>> folded_chars(True, True)["É"], folded_chars(True, False)["É"]
    ('e', 'é')
    """
    folded = {}
    for start, stop in unicode.ranges(unicode.table("llama_cpp")["assigned"]):
        for char in map(chr, range(start, min(stop, LAST_MAPPED + 1))):
            base = unicodedata.normalize("NFD", char)[0] if strip_accents else char
            if (result := base.lower()[0] if lowercase else base) != char:
                folded[char] = result
    return folded
