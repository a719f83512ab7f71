"""Builds the engine's core from what the Rust core holds.

The Rust core took copies of the encoding's `_mergeable_ranks`, `_special_tokens` and `_pat_str`, and a program may have
changed those since. So the ranks are read from the core. It does not show the other two, so they are tried against it.
"""

import random
from collections.abc import Iterator
from itertools import product
from typing import Any

from tokenserve.accelerating.tiktoken.engine_core import EngineCore
from tokenserve.accelerating.tiktoken.patterns import why_unsuitable
from tokenserve.engine import MAX_IDS, Encoder, Vocabulary
from tokenserve.engine.compiled import CompiledPipeline
from tokenserve.errors import TokenserveError
from tokenserve.formats.ranks import ranked_pipeline

# Split patterns differ in where they cut between these.
FRAGMENTS = (" ", "  ", "\n", "\r\n", "\t", "the", "The", "A", "'s", "'T", "1", "2024", ".", "/", "é", "\u0301", "中")
SAMPLED_TOKENS = 2000


class Unmatched(Exception):
    """The encoding stays with tiktoken. The message says why, in a sentence."""


def build_core(rust_core: Any, pattern: object, special_tokens: Any, special_ids: set[int]) -> EngineCore:
    if not _has_special_tokens(rust_core, special_tokens, special_ids):
        raise Unmatched("The encoding's _special_tokens have been changed, or one of them is also an ordinary token.")
    special = {str.__str__(spelling): int(id) for spelling, id in special_tokens.items()}
    try:
        if isinstance(pattern, str) and (encoder := _tried_encoder(rust_core, pattern, special)):
            return EngineCore(rust_core, encoder, special)
    except TokenserveError as error:
        raise Unmatched(f"The engine cannot run this encoding: {error.cause}.") from error
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # Rust's panics have no class that can be imported.
            raise
    raise Unmatched("The encoding's Rust core does not split text as its _pat_str says, which may have been changed.")


def _has_special_tokens(rust_core: Any, special_tokens: Any, special_ids: set[int]) -> bool:
    try:
        listed = {spelling: rust_core.encode_single_token(str.encode(spelling)) for spelling in special_tokens}
    except (KeyError, TypeError, UnicodeEncodeError):
        return False
    return bool(listed == special_tokens and set(listed.values()) == special_ids)


def _tried_encoder(rust_core: Any, pattern: str, special_tokens: dict[str, int]) -> Encoder | None:
    if reason := why_unsuitable(pattern):
        raise Unmatched(reason)
    vocabulary = _vocabulary(rust_core)
    # Of two special tokens that start at one place, the Rust core finds whichever its hash table lists first. So a
    # token may never be found, and among those that can be, the longest wins, as it does in the engine.
    findable = {text: id for text, id in special_tokens.items() if not text or rust_core.encode(text, {text}) == [id]}
    encoder = CompiledPipeline(ranked_pipeline(vocabulary, pattern, findable, first=())).encoder
    if encoder.uses_regex:
        raise Unmatched("The engine would need a regex library for this encoding's pattern, and would be no faster.")
    agrees = all(encoder.encode_list(text) == rust_core.encode_ordinary(text) for text in _trials(vocabulary))
    return encoder if agrees else None


def _vocabulary(rust_core: Any) -> Vocabulary:
    tokens = rust_core.token_byte_values()
    ranks = list(map(rust_core.encode_single_token, tokens))
    if (size := max(ranks, default=0) + 1) > MAX_IDS:
        raise Unmatched(f"The encoding has more ids than the {MAX_IDS:,} that the engine takes.")
    by_rank: list[bytes | None] = [None] * size
    for rank, token in zip(ranks, tokens, strict=True):
        by_rank[rank] = token
    vocabulary = Vocabulary(by_rank)
    if any(vocabulary.id_of(bytes([byte])) is None for byte in range(256)):
        raise Unmatched("The encoding does not have a token for every byte.")
    return vocabulary


def _trials(vocabulary: Vocabulary) -> Iterator[str]:
    """A cut shows in the ids only if it falls inside a token, so the vocabulary's own tokens are tried as well."""
    yield from map("".join, product(FRAGMENTS, repeat=3))
    ids = random.Random(0).sample(range(len(vocabulary)), min(SAMPLED_TOKENS, len(vocabulary)))
    tokens = [(vocabulary.token(id) or b"").decode(errors="ignore") for id in ids]
    yield from tokens
    for start in range(0, len(tokens), 8):
        yield "".join(tokens[start : start + 8])
