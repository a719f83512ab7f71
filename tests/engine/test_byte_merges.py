"""Byte-level BPE merges whole characters, and its best ranks, ahead of the rest. That must change no token.

Trained vocabularies seldom have the merges that would show a mistake: those that take a piece of a character, or that
rank above their own parts. These are made of little else.
"""

import base64
import itertools
import random

import pytest
import tiktoken
import tokenizers
import tokenserve
from tokenserve.engine.byte_level import ALPHABET

# They share first, middle and last bytes.
CHARACTERS = "ab éщп中丸上さ😀"
EARLY_RANKS = 4095
BYTES = [bytes([byte]) for byte in range(256)]
FILLERS = list(itertools.product(BYTES[14:32] + BYTES[33:97], repeat=2))


def random_text(seeded, most):
    return "".join(seeded.choices(CHARACTERS[: seeded.choice([3, 6, None, None])], k=seeded.randint(1, most)))


def random_merges(seeded):
    """Joins random neighbours in random texts. Unused merges before them put the last early rank in their midst."""
    merges = {}
    for _ in range(seeded.choice([10, 40, 120])):
        parts = [bytes([byte]) for byte in random_text(seeded, 4).encode()]
        for _ in range(seeded.randint(0, len(parts) - 1)):
            at = seeded.randrange(len(parts) - 1)
            merges[parts[at], parts[at + 1]] = None
            parts[at : at + 2] = [parts[at] + parts[at + 1]]
    merges = list(merges)
    if seeded.random() < 0.6:
        seeded.shuffle(merges)
    # tiktoken's ranks start at 256, and those of listed merges at 0.
    middle = seeded.choice([0, 0, EARLY_RANKS - 256, EARLY_RANKS])
    return FILLERS[: max(middle - len(merges) // 2, 0)] + merges


def tokens_of(merges):
    return list(dict.fromkeys(BYTES + [left + right for left, right in merges]))


def spelled(token):
    return "".join(ALPHABET[byte] for byte in token)


def assert_same_ids(ours, encode, seeded):
    texts = [random_text(seeded, seeded.choice([3, 8, 15, 70])) for _ in range(300)]
    assert [ids.tolist() for ids in map(ours.encode, texts[:150])] == list(map(encode, texts[:150]))
    # Here hundreds of new words are merged together.
    joined = "\n".join(texts[150:])
    assert ours.encode(joined).tolist() == encode(joined)


@pytest.mark.parametrize("seed", range(3))
def test_listed_merges(seed, full, tmp_path):
    seeded = random.Random(seed)
    for number in range(200 if full else 8):
        merges = random_merges(seeded)
        # Like SmolLM2, a vocabulary may lack a byte, which is then dropped. The texts have the first of these two.
        lacking = seeded.choice([None, None, b"\xa9", b"\xff"])
        merges = [pair for pair in merges if not lacking or lacking not in b"".join(pair)]
        ids = {spelled(token): id for id, token in enumerate(each for each in tokens_of(merges) if each != lacking)}
        model = tokenizers.models.BPE(ids, [(spelled(left), spelled(right)) for left, right in merges])
        reference = tokenizers.Tokenizer(model)
        reference.pre_tokenizer = tokenizers.pre_tokenizers.Sequence(
            [
                tokenizers.pre_tokenizers.Split("\n", "isolated"),
                tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
            ]
        )
        reference.save(path := str(tmp_path / f"{number}.json"))
        assert_same_ids(tokenserve.load(path), lambda text, reference=reference: reference.encode(text).ids, seeded)


@pytest.mark.parametrize("seed", range(3))
def test_ranked_tokens(seed, full, tmp_path):
    seeded, pattern = random.Random(seed), r"[^\n]+|\n"
    for number in range(200 if full else 8):
        ranks = {token: rank for rank, token in enumerate(tokens_of(random_merges(seeded)))}
        reference = tiktoken.Encoding("random", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
        path = tmp_path / f"{number}.tiktoken"
        path.write_bytes(b"".join(b"%b %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items()))
        assert_same_ids(tokenserve.load(path, pattern=pattern), reference.encode_ordinary, seeded)
