"""tiktoken, accelerated, against what the same encodings answered before.

Accelerating patches tiktoken, which is the reference of other tests, so each test here has a process of its own.
"""

import copy
import gc
import multiprocessing
import os
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from pathlib import Path

import pytest
import tiktoken
import tokenserve
from tiktoken import get_encoding
from tokenserve.engine.patterns import known

from tests.accelerating.tiktoken_calls import (
    MANY,
    SPECIAL,
    WITH_PREFIXES,
    arguments,
    generated_calls,
    outcome,
    ranks,
    runs_on_engine,
    rust_calls,
    small,
)
from tests.texts import PROSE

# One that backtracks a little, and one that tiktoken runs without backtracking and that skips characters.
CUSTOM_PATTERNS = [known.CL100K.replace("{1,3}", "{1,2}"), r"\w+|[.']\s?"]


def in_its_own_process(test):
    @wraps(test)
    def run():
        program = f"from tests.accelerating.test_tiktoken import *; {test.__name__}.__wrapped__()"
        root = Path(__file__).parents[2]
        done = subprocess.run([sys.executable, "-c", program], cwd=root, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr[-3000:]

    return run


def answers(encoding, calls):
    return [outcome(encoding, *call) for call in calls]


def check(encoding, calls, expected):
    for call, wanted in zip(calls, expected, strict=True):
        assert (found := outcome(encoding, *call)) == wanted, ascii((encoding._pat_str, call, found, wanted))[:2000]


def allows_only_its_own(encoding, allowed):
    return allowed == "all" or all(type(each) is str and each in encoding.special_tokens_set for each in allowed or ())


def check_generated_calls(encodings, count):
    calls = [list(generated_calls(seed, each.special_tokens_set, count)) for seed, each in enumerate(encodings)]
    expected = list(map(answers, encodings, calls))
    for encoding, its_calls, wanted in zip(encodings, calls, expected, strict=True):
        assert tokenserve.accelerate(encoding) is encoding and type(encoding) is tiktoken.Encoding
        assert tokenserve.acceleration(encoding), tokenserve.acceleration(encoding).reason
        check(encoding, its_calls, wanted)
        answered = [call for call, result in zip(its_calls, wanted, strict=True) if result[0] == "gave"]
        usual = [call for call in answered if allows_only_its_own(encoding, call[2].get("allowed_special", "all"))]
        assert count / 3 < len(usual) <= len(answered) < 0.9 * count
        with rust_calls() as names:
            answers(encoding, usual)
        assert names == []


@in_its_own_process
def test_generated_calls():
    encodings = [small(pattern) for pattern in (known.R50K, known.CL100K, *CUSTOM_PATTERNS)]
    check_generated_calls(encodings + [small(special=special) for special in (WITH_PREFIXES, MANY, {})], 250)


@pytest.mark.slow
@pytest.mark.skipif("TOKENSERVE_TEST_DATA" not in os.environ, reason="TOKENSERVE_TEST_DATA is not set")
@in_its_own_process
def test_generated_calls_on_the_published_encodings():
    encodings = list(map(get_encoding, tiktoken.list_encoding_names()))
    characters = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
    texts = ["".join(f"a{char}'s{char}1" for char in characters[at : at + 4096]) for at in range(0, 0x110000, 4096)]
    expected = get_encoding("o200k_base").encode_ordinary_batch(texts)
    others = [small(pattern) for pattern in (known.GPT2, known.LLAMA3, known.QWEN3_5, known.TEKKEN, known.KIMI)]
    check_generated_calls(encodings + others, 600)
    assert get_encoding("o200k_base").encode_ordinary_batch(texts) == expected


@pytest.mark.slow
@in_its_own_process
def test_the_runs_on_which_each_pattern_fails():
    """A new version of tiktoken may fail on other runs. Version 0.12 fails on a million letters."""
    patterns = [known.GPT2, known.R50K, known.CL100K, known.LLAMA3, known.QWEN3_5, known.O200K, known.KIMI]
    encodings = list(map(small, [*patterns, known.O200K.replace("{1,3}", "{1,2}"), *CUSTOM_PATTERNS]))
    runs = [unit * (1_010_000 // len(unit)) for unit in (*" \naA中!1\u0301", " \n", "/\n")]
    calls = [("encode", text + "a", {}) for text in (*runs, " " * 399_998)]
    failures = 0
    for encoding in encodings:
        expected = answers(encoding, calls)
        failures += sum(result[0] == "raised" for result in expected)
        assert runs_on_engine(tokenserve.accelerate(encoding))
        check(encoding, calls, expected)
    assert failures >= len(patterns)


@in_its_own_process
def test_long_texts_and_large_batches():
    encoding = small()
    too_many_spaces, batch = "a" + " " * 1_000_000 + "a", [PROSE[at:] * 9 for at in range(60)]
    fast = [("encode", PROSE * 600, {}), ("encode_batch", batch, {"num_threads": 2})]
    failing = [(method, too_many_spaces, {}) for method in ("encode", "encode_ordinary", "encode_to_numpy")]
    failing += [("encode_batch", [*batch, "<|stop|>", *batch, "<|end|>"], {})]
    expected = answers(encoding, fast + failing)
    assert [result[0] for result in expected] == ["gave"] * len(fast) + ["raised"] * len(failing)
    check(tokenserve.accelerate(encoding), fast + failing, expected)
    with rust_calls() as names:
        answers(encoding, fast)
    assert names == []


@in_its_own_process
def test_encodings_that_were_changed_or_cannot_be_matched():
    def changed(change, special=SPECIAL):
        change(encoding := small(special=special))
        return encoding

    def with_ranks(ranks):
        return tiktoken.Encoding(**arguments() | {"mergeable_ranks": ranks})

    cases = [
        (changed(lambda each: each._mergeable_ranks.clear()), None),
        (changed(lambda each: each.special_tokens_set.add("1"), MANY), None),
        (changed(lambda each: each._special_tokens.update({"the": 9999})), "_special_tokens"),
        (changed(lambda each: each._special_tokens.update({"«中»": 9001, "|><|": 9003})), "_special_tokens"),
        (changed(lambda each: each._special_tokens.pop("end|")), "_special_tokens"),
        (changed(lambda each: setattr(each, "_pat_str", known.O200K.replace("{1,3}", "{1,2}"))), "_pat_str"),
        (changed(lambda each: setattr(each, "_pat_str", known.LLAMA3)), "_pat_str"),
        (small(r"(?:a+(?!c))+b|(?s:.)"), "backtracking"),
        (small(known.DEEPSEEK), "skip characters"),
        (small(r"(a)\1|(?s:.)"), "not supported"),
        (small(r"(?s:.)+|"), "empty text"),
        (small(special={"<|end|>": 5}), "an ordinary token's id"),
        (with_ranks({token: rank for token, rank in ranks().items() if token != b"\xff"}), "every byte"),
        (with_ranks(ranks() | {b"far away": 2**31}), "more ids"),
    ]
    calls = [("encode", "a" * 30, {}), *generated_calls(0, SPECIAL, 40)]
    expected = [answers(encoding, calls) for encoding, _ in cases]
    tokenserve.accelerate()
    for (encoding, cause), wanted in zip(cases, expected, strict=True):
        check(encoding, calls, wanted)
        found = tokenserve.acceleration(encoding)
        assert cause in (found.reason or "") if cause else found, (cause, found)
        assert bool(found) == runs_on_engine(encoding)

    encoding, other = cases[0][0], cases[7][0]
    encoding._core_bpe = tiktoken._tiktoken.CoreBPE(ranks(), SPECIAL, other._pat_str)
    check(encoding, calls, expected[7])
    assert not tokenserve.acceleration(encoding)


@in_its_own_process
def test_the_process():
    class Subclass(tiktoken.Encoding):
        pass

    tiktoken.list_encoding_names()
    for name in ("early", "late"):
        tiktoken.registry.ENCODING_CONSTRUCTORS[name] = lambda name=name: arguments(name=name)
    named = get_encoding("early")
    gc.freeze()
    custom, of_subclass, alone = small(special=MANY), Subclass(**arguments()), small()
    kept = [named, custom, custom.encode]
    expected, pickles, encode = custom.encode(PROSE), list(map(pickle.dumps, kept)), custom.encode

    version, tiktoken.__version__ = tiktoken.__version__, "0.1.0"
    tokenserve.accelerate()
    assert not runs_on_engine(tokenserve.accelerate(alone))
    assert "tiktoken 0.1.0 has not been tested" in tokenserve.acceleration(alone).reason
    tiktoken.__version__ = version

    assert runs_on_engine(tokenserve.accelerate(alone)) and not runs_on_engine(custom)
    assert "has not been called" in tokenserve.acceleration(custom).reason
    assert tokenserve.accelerate() is None and tokenserve.accelerate() is None

    with ThreadPoolExecutor(4) as threads:  # These race to build it.
        assert list(threads.map(encode, [PROSE] * 40)) == [expected] * 40
    assert list(map(pickle.dumps, [named, custom, custom.encode])) == pickles
    copies = [copy.copy(named), copy.deepcopy(custom), pickle.loads(pickles[1])]
    for encoding in (named, custom, of_subclass, get_encoding("late"), small(), *copies):
        assert runs_on_engine(encoding) and encoding.encode(PROSE) == expected
        assert encoding.decode_batch([expected]) == [PROSE]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map(custom.encode, [PROSE]) == [expected] and pool.map(runs_on_engine, kept[:2]) == [True, True]

    gc.disable()
    tables = weakref.ref(tokenserve.accelerate(small())._core_bpe.stand_in.engine_core)
    assert tables() is None
