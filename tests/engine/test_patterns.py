"""Split patterns, published and mutated, against Oniguruma (through tokenizers) and fancy-regex (through tiktoken)."""

import itertools
import random

import pytest
import tiktoken
import tokenizers
from tokenizers import pre_tokenizers
from tokenserve.engine import Encoder, Vocabulary, WordEncoder
from tokenserve.engine.patterns import known
from tokenserve.engine.patterns.automaton import automaton_for
from tokenserve.engine.patterns.syntax import parse
from tokenserve.engine.preprocessing import Regex, Split
from tokenserve.engine.stage_builders import DEEPSEEK_SPLITS, splitter_stages
from tokenserve.errors import PatternTimeout, UnsupportedVocabulary

from tests.references import unless_it_panics
from tests.texts import FRAGMENTS

PUBLISHED = [known.GPT2, known.R50K, known.CL100K, known.LLAMA3, known.QWEN2, known.QWEN3_5, known.O200K, known.TEKKEN]
PUBLISHED += [known.DEEPSEEK, known.KIMI]
RUNAWAY = "[ab]*[ac]*[ad]*[ef](?!gh)"  # It looks two characters ahead, so it has no automaton.
INSERTS = [
    *"?*+|^$.-ae 1é中",
    *(r"\b", r"\B", r"\w", r"\W", r"\d", r"\h", r"\S", r"\A", r"\z", r"\Z", r"\x41", r"\x{301}", r"\u00e9", r"\."),
    *("{2}", "{1,2}", "{,2}", "{2,}", "{2}?", "{1,2}+", "+?", "*+", "(?i)", "(?i:k)", "(?m:.)", "(?>a+)", "(?<=a)"),
    *("(?<!e)", "(?=s)", "[[:alpha:]]", "[[:^punct:]]", "&&[^a]", "[a-z]", r"[\w-]", r"\p{Han}", r"\P{Lu}", r"\p{^M}"),
]


def splitter(pattern, dialect, behavior="Isolated", invert=False):
    return splitting(splitter_stages([Split(Regex(pattern, dialect), behavior, invert)]))


def splitting(stages):
    encoder = Encoder(stages, WordEncoder(Vocabulary([]), None, (), False))
    return lambda text: [word.decode() for word, _ in encoder.words(text)]


def texts(seeded, count):
    for _ in range(count):
        fragments = seeded.sample(FRAGMENTS[: seeded.choice([26, 42, len(FRAGMENTS)])], seeded.randint(2, 14))
        yield "".join(seeded.choices(fragments, k=seeded.choice([2, 6, 20, 150])))


def mutations(seeded, count):
    for _ in range(count):
        pattern = seeded.choice([*PUBLISHED, "a", "a|e+", "[^a]s"])
        for _ in range(seeded.randint(1, 3)):
            at = seeded.randrange(len(pattern) + 1)
            pattern = pattern[:at] + seeded.choice([*INSERTS, ""]) + pattern[at + seeded.choice([0, 0, 1]) :]
        yield pattern


def oniguruma_words(pattern, text):
    return [word for word, _ in pre_tokenizers.Split(pattern, "isolated").pre_tokenize_str(text)]


def fancy_regex_words(pattern, text):
    """With every slice of the text a token, tiktoken's tokens are its matches."""
    slices = {text[start:end].encode() for start, end in itertools.combinations(range(len(text) + 1), 2)}
    ranks = {token: rank for rank, token in enumerate(sorted(slices | {bytes([byte]) for byte in range(256)} | {b""}))}
    encoding = tiktoken.Encoding("words", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    return [word for id in encoding.encode(text) if (word := encoding.decode([id]))]


@pytest.mark.parametrize("portable", ["", pytest.param("1", marks=pytest.mark.slow)])
@pytest.mark.parametrize("pattern", PUBLISHED)
def test_published_patterns(pattern, portable, full, monkeypatch):
    monkeypatch.setenv("TOKENSERVE_PORTABLE", portable)
    ours, compiled = splitter(pattern, "oniguruma"), tokenizers.Regex(pattern)
    for text in texts(random.Random(pattern), 50_000 if full else 1500):
        assert ours(text) == oniguruma_words(compiled, text), text


@pytest.mark.parametrize("portable", ["", "1"])
def test_kimis_pattern_on_every_kind_of_han(portable, full, monkeypatch):
    """Han has letters, a modifier, a numeral, a radical and a mark, and some of them take four bytes."""
    monkeypatch.setenv("TOKENSERVE_PORTABLE", portable)
    ours, compiled, seeded = splitter(known.KIMI, "rust"), tokenizers.Regex(known.KIMI), random.Random(4)
    fragments = [*"中𠀀々〇⺀\U00016ff0あ。\u0301aZ1²!/ \n", "word", "'s", "  "]
    for _ in range(50_000 if full else 2000):
        text = "".join(seeded.choices(seeded.sample(fragments, seeded.randint(2, 9)), k=seeded.choice([3, 12, 60])))
        assert ours(text) == oniguruma_words(compiled, text), text


@pytest.mark.parametrize("portable", ["", "1"])
def test_deepseeks_three_patterns_in_two_stages(portable, full, monkeypatch):
    monkeypatch.setenv("TOKENSERVE_PORTABLE", portable)
    stages = splitter_stages(DEEPSEEK_SPLITS)
    assert len(stages) == 2
    patterns = [tokenizers.Regex(step.pattern.source) for step in DEEPSEEK_SPLITS]
    ours, theirs = splitting(stages), pre_tokenizers.Sequence([pre_tokenizers.Split(p, "isolated") for p in patterns])
    for text in texts(random.Random(3), 50_000 if full else 3000):
        assert ours(text) == [word for word, _ in theirs.pre_tokenize_str(text)], text


@pytest.mark.slow_under_sanitizers
def test_mutated_oniguruma_patterns(full):
    seeded, compared = random.Random(1), 0
    for pattern in mutations(seeded, 5000 if full else 250):
        try:
            compiled = tokenizers.Regex(pattern)
            ours = splitter(pattern, "oniguruma")
        except Exception as error:
            assert type(error) in (Exception, UnsupportedVocabulary)
            continue
        compared += 1
        for text in texts(seeded, 12):
            expected = unless_it_panics(oniguruma_words, compiled, text[:40])
            assert expected is None or ours(text[:40]) == expected, (pattern, text)
    assert compared > 80


@pytest.mark.slow_under_sanitizers
def test_mutated_rust_patterns(full):
    seeded, compared = random.Random(2), 0
    for pattern in mutations(seeded, 2000 if full else 90):
        try:
            ours = splitter(pattern, "rust", "Removed", invert=True)
            fancy_regex_words(pattern, "")
        except (UnsupportedVocabulary, ValueError):
            continue
        compared += 1
        for text in texts(seeded, 4):
            assert ours(text[:30]) == fancy_regex_words(pattern, text[:30]), (pattern, text)
    assert compared > 25


def test_the_dialects_read_one_pattern_differently():
    assert splitter(r"\p{N}{1,3}+", "oniguruma")("1234567") == ["1234567"]
    assert splitter(r"\p{N}{1,3}+", "rust")("1234567") == ["123", "456", "7"]


@pytest.mark.parametrize(("pattern", "named"), [(r"(a)\1", r"\\1"), (r"\p{Age=3.0}", "Age"), ("(?x) a", "flag x")])
def test_what_is_not_supported_is_named(pattern, named):
    with pytest.raises(UnsupportedVocabulary, match=named):
        splitter(pattern, "oniguruma")


def test_a_runaway_pattern_is_stopped():
    with pytest.raises(PatternTimeout):
        splitter(RUNAWAY, "oniguruma")("a" * 100_000 + " e")


@pytest.mark.parametrize(
    ("pattern", "text", "words"),
    [
        ("[ab]*[ac]*[ad]*[ef]", "a" * 1_000_000 + " e", ["a" * 1_000_000 + " ", "e"]),
        ("(?:aa)*b|a", "a" * 1_000_000, ["a"] * 1_000_000),
        (r"\s+\z", " " * 1_000_000 + "a ", [" " * 1_000_000 + "a", " "]),
    ],
    ids=["nested", "two phases", "anchored"],
)
def test_patterns_on_which_backtracking_would_never_finish(pattern, text, words):
    assert splitter(pattern, "oniguruma")(text) == words


@pytest.mark.parametrize("pattern", ["a*b|a", "(?:aé)*b|(?:éa)+c|.", r"\s*\n|a+(?!é)", r"(?<=a)é*c|\b", "a{40,70}?b"])
def test_long_attempts_that_pass_checkpoints(pattern):
    ours, compiled, seeded = splitter(pattern, "oniguruma"), tokenizers.Regex(pattern), random.Random(pattern)
    for _ in range(300):
        runs = seeded.choices(["a", "é", "aé", " ", "b", "c", "\n"], k=6)
        text = "".join(run * seeded.choice([1, 2, 33, 70, 150]) for run in runs)
        assert ours(text) == oniguruma_words(compiled, text), text


def test_only_what_looks_past_one_character_needs_the_regex_library():
    compiled = [*PUBLISHED, r"^a|b$|\bc\B", r"(?>a+)b?+", r"(?<![ab]|\n)c(?=\s+|\z)"]
    assert all(automaton_for(parse(Regex(pattern))) for pattern in compiled)
    assert not any(automaton_for(parse(Regex(pattern))) for pattern in ("a(?=bc)", "(?<=ab)c", "(?>a|ab)c"))
