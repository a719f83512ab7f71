"""Each trainer follows its own rule: held to worked examples and to the obvious, slow versions."""

import math
from collections import Counter
from itertools import pairwise

import pytest
import tokenserve
from hypothesis import given
from hypothesis import strategies as st
from tokenserve.engine import Vocabulary
from tokenserve.training.kernels.counting import Spelled, WordCounts
from tokenserve.training.kernels.lattice import Lattice
from tokenserve.training.kernels.substrings import frequent_substrings
from tokenserve.training.merges import learn_merges
from tokenserve.training.options import TrainingOptions

corpora = st.dictionaries(st.text("abé", min_size=1, max_size=9), st.integers(1, 6), min_size=1, max_size=12)


def counted(corpus):
    words = WordCounts()
    for word, count in corpus.items():
        words.add(word, count)
    return words


def learned(corpus, **options):
    return learn_merges(counted(corpus), TrainingOptions(**options), [], lambda *_: None)


def test_the_textbook_example():
    words = ["low"] * 5 + ["lower"] * 2 + ["newest"] * 6 + ["widest"] * 3
    tokenizer = tokenserve.train(texts=words, algorithm="bpe", style="characters", vocab_size=1 + 10 + 4).tokenizer
    splits = [" ".join(tokenizer.pieces(tokenizer.encode(word))) for word in ("newest", "lower", "lowest")]
    assert splits == ["n e w est", "low e r", "low est"]


def test_bpe_takes_the_commonest_pair_and_wordpiece_the_most_telling():
    # t and h occur 10,000 and 8,000 times, n and g 4,000 and 3,500; the x and y pairs are worse by either rule.
    corpus = {"th": 6000, "t": 4000, "xh": 2000, "x": 90_000, "ng": 3000, "n": 1000, "xg": 500}
    assert learned(corpus, algorithm="bpe", style="characters", vocab_size=6).merges == [("t", "h")]
    assert learned(corpus, algorithm="wordpiece", score="ratio", vocab_size=8, min_frequency=1).merges == [("n", "##g")]


def log_likelihood(counts):
    return sum(count * math.log(count / counts.total()) for count in counts.values() if count)


def likelihood_gain(pair, count, symbols):
    count = min(count, symbols[pair[0]] // 2) if pair[0] == pair[1] else count
    after = symbols.copy()
    after.subtract(pair * count)
    after[pair] = count
    return log_likelihood(after) - log_likelihood(symbols)


SCORES = {
    "count": lambda pair, count, symbols: count,
    "ratio": lambda pair, count, symbols: count / (symbols[pair[0]] * symbols[pair[1]]),
    "likelihood": likelihood_gain,
}


def joined(word, pair, made):
    result = []
    for symbol in word:
        result = [*result[:-1], (made,)] if [*result[-1:], symbol] == list(pair) else [*result, symbol]
    return [symbol[0] if isinstance(symbol, tuple) else symbol for symbol in result]


@pytest.mark.parametrize("score", SCORES)
@given(corpus=corpora, least=st.integers(1, 3))
def test_merge_for_merge_as_the_naive_trainer(score, corpus, least):
    prefix = "" if score == "count" else "##"
    options = {"algorithm": "wordpiece", "score": score} if prefix else {"algorithm": "bpe", "style": "characters"}
    result = learned(corpus, vocab_size=500, min_frequency=least, **options)
    words = [([word[0], *(prefix + char for char in word[1:])], count) for word, count in corpus.items()]
    for merge in [*result.merges, None]:
        symbols = Counter(symbol for word, count in words for symbol in word * count)
        pairs = Counter(pair for word, count in words for pair in list(pairwise(word)) * count)
        scores = {pair: SCORES[score](pair, count, symbols) for pair, count in pairs.items() if count >= least}
        best = [
            pair for pair, value in scores.items() if value >= max(scores.values()) - 1e-9 * (score == "likelihood")
        ]
        if score == "likelihood" and merge:
            assert merge in best
        else:
            assert merge == min(best, key=lambda pair: (result.ids[pair[0]], result.ids[pair[1]]), default=None)
        words = (
            [(joined(word, merge, merge[0] + merge[1][len(prefix) :]), count) for word, count in words] if merge else []
        )


def substrings_of(corpus):
    return Counter(
        word[start:end]
        for word, count in corpus.items()
        for start in range(len(word))
        for end in [*range(start + 1, min(start + 4, len(word)) + 1)] * count
    )


def all_splits(word, pieces):
    if not word:
        return [[]]
    return [
        [piece, *rest] for piece in pieces if word.startswith(piece) for rest in all_splits(word[len(piece) :], pieces)
    ]


@given(corpora)
def test_expected_counts_match_enumeration(corpus):
    seeds = substrings_of(corpus)
    expected, likelihood = Counter(), 0
    for word, count in corpus.items():
        splits = [(split, math.prod(seeds[p] / seeds.total() for p in split)) for split in all_splits(word, seeds)]
        total = sum(probability for _, probability in splits)
        likelihood += count * math.log(total)
        for split, probability in splits:
            for piece in split:
                expected[piece] += count * probability / total
    found, found_likelihood = Lattice(Vocabulary(map(str.encode, seeds))).expected_counts(
        counted(corpus), seeds.values()
    )
    assert (list(found), found_likelihood) == (pytest.approx([expected[p] for p in seeds]), pytest.approx(likelihood))


@given(corpora)
def test_an_em_step_never_lowers_the_likelihood(corpus):
    seeds = substrings_of(corpus)
    lattice, counts, likelihoods = Lattice(Vocabulary(map(str.encode, seeds))), seeds.values(), []
    for _ in range(8):
        counts, likelihood = lattice.expected_counts(counted(corpus), counts)
        likelihoods.append(likelihood)
    assert all(after >= before - 1e-9 for before, after in pairwise(likelihoods))


def test_a_loss_is_the_likelihood_that_the_corpus_gives_up():
    counts = Counter({"a": 5, "b": 7, "ab": 4, "abab": 3})
    losses = Lattice(Vocabulary(map(str.encode, counts))).losses(counts.values())
    without = [Counter({"a": 9, "b": 11, "abab": 3}), Counter({"a": 5, "b": 7, "ab": 10})]
    assert list(losses) == pytest.approx([math.inf] * 2 + [log_likelihood(counts) - log_likelihood(c) for c in without])


@given(corpora)
def test_seeds_are_the_substrings_that_no_longer_one_stands_for(corpus):
    codes, counts = {char: ord(char) for char in "abé"}, substrings_of(corpus)
    expected = {
        piece: count
        for piece, count in counts.items()
        if len(piece) > 1 and count > 1 and all(counts[piece + char] < count for char in "abé")
    }
    assert frequent_substrings(Spelled(counted(corpus), codes, codes, False), 4, 1000, 2) == expected
