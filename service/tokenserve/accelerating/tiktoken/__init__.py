"""The adapter for tiktoken.

An `Encoding` keeps its class and its Python code, and its Rust core is swapped for a `stand_in`. That hands the calls
that encode to an `engine_core`, which `building` makes if `patterns` allows it. `batches` and `disallowed` take away
the costs in tiktoken's Python that would then be most of a call.
"""

import gc
from functools import cache, wraps
from typing import Any, cast

import tiktoken

from tokenserve.accelerating.tiktoken import batches, disallowed
from tokenserve.accelerating.tiktoken.stand_in import StandIn, stand_in_of
from tokenserve.accelerating.versions import why_untested

STORED_BY_INIT = ("_core_bpe", "_pat_str", "_special_tokens", "_special_token_values")


def is_its_tokenizer(tokenizer: object) -> bool:
    return isinstance(tokenizer, tiktoken.Encoding)


def accelerate_one(encoding: tiktoken.Encoding) -> None:
    if not why_untested("tiktoken") and (stand_in := _install(encoding)):
        stand_in.build()


def accelerate_all() -> None:
    if not why_untested("tiktoken"):
        _install_in_new_encodings(tiktoken.Encoding)
        for encoding in _existing_encodings():
            _install(encoding)


def why_not(encoding: tiktoken.Encoding) -> str | None:
    if reason := why_untested("tiktoken"):
        return reason
    if stand_in := stand_in_of(encoding):
        stand_in.build()
        return stand_in.reason
    if not _has_rust_core(encoding):
        return "The encoding's Rust core is not one that tiktoken made for it."
    return "tokenserve.accelerate has not been called for this encoding."


def _has_rust_core(encoding: tiktoken.Encoding) -> bool:
    """A subclass may have been set up without `Encoding.__init__`, and then lacks some of what that stores."""
    is_whole = all(hasattr(encoding, name) for name in STORED_BY_INIT)
    return is_whole and type(encoding._core_bpe) is cast(Any, tiktoken.core)._tiktoken.CoreBPE


def _install(encoding: tiktoken.Encoding) -> StandIn | None:
    if _has_rust_core(encoding):
        StandIn.install(encoding)
        batches.install()
        if len(encoding._special_token_values) >= disallowed.MANY_SPECIAL_TOKENS:
            disallowed.install()
    return stand_in_of(encoding)


@cache
def _install_in_new_encodings(encoding_class: Any) -> None:
    """`get_encoding`, unpickling and copying all end here, under whatever name a program has imported them.

    It runs once for each class, since reloading tiktoken makes a new one.
    """
    original = encoding_class.__init__

    @wraps(original)
    def __init__(self: tiktoken.Encoding, *arguments: Any, **options: Any) -> None:
        original(self, *arguments, **options)
        _install(self)

    encoding_class.__init__ = __init__


def _existing_encodings() -> list[tiktoken.Encoding]:
    """Only the garbage collector knows of the custom ones, and it does not list what `gc.freeze` has hidden."""
    classes = [tiktoken.Encoding]
    for known in classes:  # The list grows as subclasses are found.
        classes += known.__subclasses__()
    found = [each for each in gc.get_referrers(*classes) if type(each) in classes]
    return [*tiktoken.registry.ENCODINGS.values(), *found]
