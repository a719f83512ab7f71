"""Which special tokens a call lets text become: none, all, or those of some spellings."""

from collections.abc import Collection, Iterable
from itertools import repeat

ParseSpecial = bool | Collection[str]


def chosen_special_tokens(given: ParseSpecial) -> bool | frozenset[str]:
    """A value that no later change to the caller's own can affect. The forms are those of tiktoken's allowed_special.

    >>> chosen_special_tokens("all"), chosen_special_tokens(["<s>"]), chosen_special_tokens(())
    (True, frozenset({'<s>'}), False)
    """
    if type(given) is bool:
        return given
    if isinstance(given, str):
        if given == "all":
            return True
    elif not isinstance(given, Iterable):
        return bool(given)  # Such as NumPy's booleans.
    elif isinstance(given, Collection) and all(map(isinstance, given, repeat(str))):
        return frozenset(given) or False
    raise TypeError('parse_special_tokens must be True, False or a collection of spellings, such as {"<|endoftext|>"}')
