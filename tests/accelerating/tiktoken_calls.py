"""Small tiktoken encodings, generated calls on them, and a way to see which calls reach tiktoken's Rust."""

import random
import sys
import threading
from collections import UserString
from contextlib import contextmanager
from functools import cache
from itertools import product

import numpy
import tiktoken
from tokenserve.engine.patterns import known

from tests.texts import FRAGMENTS, PROSE

# They overlap in every way but one: none starts another. Two share an id, as two of o200k_harmony's do.
SPECIAL = {"<|end|>": 9000, "|><|": 9001, "end|": 9002, "«中»": 9003, "<|stop|>": 9000, "<\ufffd>": 9007}
WITH_PREFIXES = {
    start + end: 9000 + id for id, (start, end) in enumerate(product(["<a>", "<b>", "«a"], ["", "b", "bc", "<b>"]))
}
MANY = SPECIAL | {f"<|{number}|>": 9100 + number for number in range(120)}
SURROGATES = ["\ud83d", "\udc4d", "\ud83d\udc4d", "<\ud800>"]
METHODS = ["encode"] * 4 + ["encode_ordinary", "encode_to_numpy", "encode_batch", "encode_ordinary_batch"]


@cache
def ranks():
    """Every byte, and slices of awkward text in a random order of merging. Some ids are unused."""
    seeded = random.Random(0)
    data = (PROSE + "".join(seeded.choices(FRAGMENTS[:42], k=900) + seeded.choices(FRAGMENTS, k=300))).encode()
    slices = sorted({data[start : start + size] for start in range(len(data) - 4) for size in (2, 3, 4)})
    tokens = [bytes([byte]) for byte in range(256)] + seeded.sample(slices, len(slices))
    return {token: rank + rank // 1000 for rank, token in enumerate(tokens)}


def arguments(pattern=known.O200K, special=SPECIAL, name="small"):
    return {"name": name, "pat_str": pattern, "mergeable_ranks": dict(ranks()), "special_tokens": dict(special)}


def small(pattern=known.O200K, special=SPECIAL):
    return tiktoken.Encoding(**arguments(pattern, special))


def generated_calls(seed, spellings, count):
    """Each is a method's name, its argument and its options."""
    seeded, spellings = random.Random(seed), sorted(spellings)

    def some():
        return seeded.sample(spellings, seeded.randint(0, min(len(spellings), 4)))

    def text():
        if seeded.random() < 0.02:
            return seeded.choice([None, b"bytes", 7, ["a"], UserString("a")])
        parts = seeded.sample(FRAGMENTS, 8) + seeded.choice([[], some(), [*some(), "<|", "b", "c"], SURROGATES])
        found = "".join(seeded.choices(parts, k=seeded.choice([0, 1, 3, 10, 40, 400])))
        return numpy.str_(found) if seeded.random() < 0.05 else found

    def special(*others):
        if seeded.random() < 0.15:
            odd = [None, "", "none", some(), tuple(some()), {1}, {""}, {"\ud800"}, {"the", *some()}, {b"a"}]
            odd += [set(map(numpy.str_, some())), dict.fromkeys(some()).keys(), *others]
            return seeded.choice(odd)
        return seeded.choice(["all", set(), set(some()), frozenset(some()), set(spellings)])

    for _ in range(count):
        method, options = seeded.choice(METHODS), {}
        if "ordinary" not in method:
            # As disallowed tokens, these would spoil tiktoken's cache of regexes for the strings that they equal.
            allowed = {"allowed_special": special(set(map(UserString, some())))}
            options |= seeded.choice([{}, allowed, allowed])
            options |= seeded.choice([{}, {"disallowed_special": ()}, {"disallowed_special": special()}])
        if options.get("allowed_special") == {""} and not spellings:
            continue  # tiktoken panics, and prints that it did.
        if "batch" in method:
            options |= seeded.choice([{}, {}, {"num_threads": seeded.choice([1, 2, None, 0, "2"])}])
            texts = [text() for _ in range(seeded.randint(0, 4))]
            yield method, seeded.choice([texts, texts, texts, tuple(texts), "abc", None]), options
        else:
            yield method, text(), options


def outcome(encoding, method, given, options):
    """All that a caller can see of a result or an error."""
    try:
        found = getattr(encoding, method)(given, **options)
    except BaseException as error:  # A Rust panic is not an Exception.
        return "raised", type(error).__name__, str(error)
    flags = (found.dtype, found.flags.writeable, found.tolist()) if isinstance(found, numpy.ndarray) else repr(found)
    return "gave", type(found), flags


@contextmanager
def rust_calls():
    """Collects the name of each call that encodes in tiktoken's Rust core, on any thread."""
    names = []

    def note(frame, event, function):
        if event == "c_call" and function.__qualname__.startswith("CoreBPE.encode"):
            names.append(function.__name__)

    threading.setprofile(note)
    sys.setprofile(note)
    try:
        yield names
    finally:
        sys.setprofile(None)
        threading.setprofile(None)


def runs_on_engine(encoding):
    encoding.encode_ordinary("a")  # Building asks the Rust core.
    with rust_calls() as names:
        encoding.encode(PROSE, disallowed_special=())
        encoding.encode_ordinary_batch([PROSE])
    return not names
