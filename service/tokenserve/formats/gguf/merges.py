"""The merges of a GGUF file's BPE: listed, or for SentencePiece's kind, told by the tokens' scores."""

from array import array
from collections.abc import Iterable

from tokenserve.engine import Merges, reference_models
from tokenserve.engine.byte_level import ALPHABET, FALLBACK_TOKENS
from tokenserve.engine.preprocessing import Split
from tokenserve.errors import UnsupportedVocabulary, excerpt
from tokenserve.formats.gguf.header import Header
from tokenserve.formats.gguf.pre_tokenizers import split
from tokenserve.formats.gguf.tokens import Tokens

# The code points that start with each first byte of four, which vocabularies often lack.
FOUR_BYTE_STARTS = {0xF0: 0x10000, 0xF1: 0x40000, 0xF2: 0x80000, 0xF3: 0xC0000, 0xF4: 0x100000, 0xF5: 0x110000}
LONGEST_RUN = 128
NOT_IN_UTF8 = {0xC0, 0xC1, *range(0xF5, 0x100)}


def listed_merges(header: Header, tokens: Tokens) -> Merges:
    triples, ids = array("I"), tokens.ids
    for merge in map(bytes.decode, dict.fromkeys(header.require("tokenizer.ggml.merges", list))):
        cut = merge.find(" ", 1)
        left, right = ids.get(merge[:cut]), ids.get(merge[cut + 1 :])
        if cut < 0 or left is None or right is None:
            continue  # No text leads to this pair.
        if (made := ids.get(merge[:cut] + merge[cut + 1 :])) is None:
            raise UnsupportedVocabulary(f"the merge {excerpt(merge)} makes no token, which is not supported")
        triples.extend((left, right, made))
    return Merges.listed(len(ids), triples)


def scored_merges(tokens: Tokens) -> Merges:
    """Any two neighbours that spell a token are merged, whatever its type, the highest score first."""
    for char in set("".join(tokens.texts)) - tokens.ids.keys() - {" "}:
        for text in tokens.texts:
            if char in (text[0], text[-1]) and (len(text) == 2 or text.replace(char, "", 1) in tokens.ids):
                raise UnsupportedVocabulary(f"a model that has {excerpt(char)} only within tokens is not supported")
    rank_of = {score: rank for rank, score in enumerate(sorted(set(tokens.scores), reverse=True))}
    return Merges.ranked(tokens.vocabulary, [rank_of[score] for score in tokens.scores])


def splits_at_missing_bytes(tokens: Tokens, whole_words: bool) -> tuple[Split, ...]:
    """A byte that has no token is dropped. Unlike tokenizers, llama.cpp then merges nothing across its place."""
    missing = [byte for byte, char in enumerate(ALPHABET) if char not in tokens.ids and byte not in NOT_IN_UTF8]
    if not missing:
        return ()
    if whole_words or any(0x80 <= byte < 0xC0 for byte in missing):
        raise UnsupportedVocabulary(f"a vocabulary that has no token for byte {missing[0]} is not supported")
    ranges = "".join(f"\\x{{{first:X}}}-\\x{{{last:X}}}" for first, last in map(_code_points_led_by, missing))
    return (split(f"[{ranges}]", "MergedWithNext"),)


def has_byte_tokens(tokens: Tokens) -> bool:
    return not tokens.ids.keys().isdisjoint(FALLBACK_TOKENS)


def splits_at_missing_chars(tokens: Tokens, marks_spaces: bool) -> tuple[Split, ...]:
    """The same for tokens that are not spelled in bytes: a character is dropped if neither it nor its bytes are any."""
    if not has_byte_tokens(tokens):
        listed = _listed(ord(text) for text in tokens.texts if len(text) == 1)
        return (split(f"[{listed}]+", "Removed", invert=True),)
    unneeded = NOT_IN_UTF8 | {byte for byte in range(0x80) if chr(byte) in tokens.ids or (marks_spaces and byte == 32)}
    missing = [byte for byte, token in enumerate(FALLBACK_TOKENS) if token not in tokens.ids and byte not in unneeded]
    if missing and missing[-1] >= 0x80:
        raise UnsupportedVocabulary(f"a vocabulary that has no token for byte {missing[-1]} is not supported")
    return (split(f"[{_listed(missing)}]", "Removed"),) if missing else ()


def _listed(codes: Iterable[int]) -> str:
    return "".join(f"\\x{{{code:X}}}" for code in codes)


def _code_points_led_by(byte: int) -> tuple[int, int]:
    """
    >>> [hex(code) for code in _code_points_led_by(0xC3)]
    ['0xc0', '0xff']
    """
    if byte < 0x80:
        return byte, byte
    if byte < 0xE0:
        return (byte & 0x1F) << 6, (byte & 0x1F) << 6 | 0x3F
    if byte < 0xF0:
        return max((byte & 0x0F) << 12, 0x800), (byte & 0x0F) << 12 | 0xFFF
    return FOUR_BYTE_STARTS[byte], FOUR_BYTE_STARTS[byte + 1] - 1


def check_line_breaks_merge(tokens: Tokens, merges: Merges) -> None:
    """In Gemma 4's kind, a run of line breaks that is a token is taken whole. We rely on its merges to do the same."""
    for run in (text for text in tokens.texts if not text.strip("\n")):
        if len(run) > LONGEST_RUN:
            raise UnsupportedVocabulary(f"a token of over {LONGEST_RUN} line breaks is not supported")
        parts, _ = reference_models.merge([tokens.ids.get("\n", 0)] * len(run), merges.get)
        if parts != [tokens.ids[run]]:
            raise UnsupportedVocabulary(f"its token for {len(run)} line breaks is one that no merges lead to")
