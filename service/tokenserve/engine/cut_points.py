"""Proves that a text can be cut at a point, from a few characters on each side of it.

The claim for a `left` and a `right` is that, in any text A + left + right + B, the ids before the point depend only on
A and those after it only on B. The proof follows the two through the pipeline. Each step must work on the two sides
separately, and leave some characters on each side that it makes the same of whatever A and B are. It ends at a splitter
that is sure to cut between them, or at a BPE in which no token has both.

Every doubt is answered with no, which only means that another point is tried.
"""

import unicodedata
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from tokenserve.base.properties import cached_property
from tokenserve.engine import byte_level, preprocessing, unicode
from tokenserve.engine.patterns import known, neighbours
from tokenserve.engine.patterns.neighbours import has, keeps_apart, may_read, surely_matches, tree_of
from tokenserve.engine.pipeline import Bpe, Pipeline
from tokenserve.engine.planner import has_merge_boundaries, normalizing

# Added tokens and normalizers may strip these from the ends of a piece.
STRIPPED = "".join(chr(code) for pair in unicode.ranges(unicode.named("whitespace")) for code in range(*pair)) + "▁"
HANGUL_JAMO = (0x1100, 0x1200)
LONGEST_OVERLAP = 256

Separability = Callable[[str, str], bool]  # Whether a step works separately on each side of these two neighbours.


class Around(NamedTuple):
    left: str
    right: str


class CutPoints:
    def __init__(self, pipeline: Pipeline, added: dict[int, str]) -> None:
        """`added` has the added tokens' spellings, normalized where the token is."""
        self._pipeline = pipeline
        tokens = pipeline.added_tokens
        self._raw_tokens = _Spellings([token.content for token in tokens if not token.normalized])
        self._normalized_tokens = _Spellings([added[token.id] for token in tokens if token.normalized])
        self._normalizers = [each for step in pipeline.normalizers for each in _in_plain_steps(step)]
        self._normalizing = cache(lambda step: normalizing([step]))

    def holds(self, left: str, right: str) -> bool:
        around: Around | None = _within_its_piece(Around(left, right))
        if self._pipeline.first_cuts or around is None or self._raw_tokens.may_overlap(left + right):
            return False
        for step in self._normalizers:
            if (around := self._normalized(step, around)) is None:
                return False
        if self._normalized_tokens.may_overlap(around.left + around.right):
            return False
        before, after = around.left[-1], around.right[0]
        for splitter in self._pipeline.splitters:
            if (cuts := _cuts(splitter, before, after)) is not False:
                return bool(cuts)
            before, after = _respelled(splitter, before)[-1], _respelled(splitter, after)[0]
        return self._tokens is not None and (before + after).encode() not in self._tokens

    def _normalized(self, step: preprocessing.Normalizer, around: Around) -> Around | None:
        if isinstance(step, preprocessing.Prepend | preprocessing.Strip):  # These change only the ends of a piece.
            return around
        text, point, separates = around.left + around.right, len(around.left), _separability_of(step)
        points = [at for at in range(1, len(text)) if separates(text[at - 1], text[at])]
        if point not in points:
            return None
        normalize = self._normalizing(step)
        return _within_its_piece(Around(normalize(text[points[0] : point]), normalize(text[point : points[-1]])))

    @cached_property
    def _tokens(self) -> bytes | None:
        """All of a BPE's tokens, if only a token that has two characters can join them."""
        model = self._pipeline.model
        if not isinstance(model, Bpe) or model.raw_bytes or not has_merge_boundaries(model):
            return None
        return b"\xff".join(filter(None, model.vocabulary))


class _Spellings:
    def __init__(self, spellings: list[str]) -> None:
        self._whole = set(spellings)
        self._joined = "\0".join(spellings)
        self._starts = {each[:size] for each in spellings for size in range(1, min(len(each), LONGEST_OVERLAP) + 1)}
        self._ends = {each[-size:] for each in spellings for size in range(1, min(len(each), LONGEST_OVERLAP) + 1)}

    def may_overlap(self, text: str) -> bool:
        """Whether, in some longer text, one of them could have a character in common with this."""
        places = range(len(text))
        return bool(self._whole) and (
            len(text) > LONGEST_OVERLAP
            or any(text[at:] in self._starts or text[: at + 1] in self._ends for at in places)
            or any(text[at:end] in self._whole for at in places for end in range(at + 1, len(text)))
            or text in self._joined
        )


def _within_its_piece(around: Around) -> Around | None:
    """Without the characters at its outer ends that could be stripped from outside. None if a side has no others."""
    left, right = around.left.lstrip(STRIPPED), around.right.rstrip(STRIPPED)
    return Around(left, right) if left and right else None


def _in_plain_steps(step: preprocessing.Normalizer) -> list[preprocessing.Normalizer]:
    """What a step does to the inside of a piece."""
    if isinstance(step, preprocessing.SentencePieceNormalizer) and not step.charsmap:
        if step.collapse_spaces and any(" " in symbol for symbol in step.protected):
            return [step]
        return [
            *[preprocessing.Replace(preprocessing.Regex(" +"), " ")] * step.collapse_spaces,
            preprocessing.Replace(" ", step.space),
        ]
    return [step]


def _separability_of(step: preprocessing.Normalizer) -> Separability:
    match step:
        case (
            preprocessing.Lowercase()
            | preprocessing.StripAccents()
            | preprocessing.Nmt()
            | preprocessing.SpellBytes()
            | preprocessing.FoldChars()
        ):
            return lambda left, right: True
        case preprocessing.NormalForm() | preprocessing.BertNormalizer():
            return lambda left, right: _stands_alone(right)
        case preprocessing.Precompiled():  # It works on one grapheme cluster at a time.
            return lambda left, right: _stands_alone(left) and _stands_alone(right) and left + right != "\r\n"
        case preprocessing.Replace(pattern) if neighbours.group_kinds(tree_of(pattern)) <= {neighbours.PLAIN}:
            return lambda left, right: keeps_apart(pattern, left, right)
    return lambda left, right: False


@cache
def _stands_alone(char: str) -> bool:
    """Whether it never composes with, moves past or forms one cluster with a character before it that also does not.

    Unicode 3.2 is used because no letter in it does, other than Hangul's jamo, and its characters keep their forms.
    """
    old = unicodedata.ucd_3_2_0
    return char in "\t\r\n" or all(
        old.category(each)[0] in "LNPSZ" and not has(HANGUL_JAMO, each)
        for each in (char, char if "가" <= char <= "힣" else old.normalize("NFKD", char)[0])
    )


def _cuts(step: preprocessing.Splitter, left: str, right: str) -> bool | None:
    """Whether a splitter always cuts between these characters, or never does. None if that depends on the rest."""
    spaces = unicode.named("whitespace")
    has_space = has(spaces, left) or has(spaces, right)
    match step:
        case preprocessing.Split():
            return _pattern_cuts(step, left, right)
        case preprocessing.ByteLevel(_, use_regex):
            return use_regex and _pattern_cuts(preprocessing.Split(preprocessing.Regex(known.GPT2)), left, right)
        case preprocessing.Metaspace(marker, _, split):
            return split and right in (" ", marker)
        case preprocessing.MarkWords():
            return False
        case preprocessing.WhitespaceSplit():
            return has_space
        case preprocessing.BertSplit():
            return has_space or any(has(unicode.named("punctuation"), char) for char in (left, right))
        case preprocessing.WordsAndSymbols():
            return has_space or has(unicode.named("word"), left) != has(unicode.named("word"), right)
        case preprocessing.Digits(individual):
            digits = [has(unicode.named("numeric"), char) for char in (left, right)]
            return any(digits) and (individual or not all(digits) or None)
        case preprocessing.Punctuation(behavior):
            marks = [has(unicode.named("punctuation"), char) for char in (left, right)]
            return _delimiters_cut(behavior, marks, marks)
    return None


def _pattern_cuts(step: preprocessing.Split, left: str, right: str) -> bool | None:
    if step.invert and step.behavior in ("Removed", "Isolated"):  # Either way, each match and each gap stands alone.
        step = replace(step, invert=False)
    if step.invert or not keeps_apart(step.pattern, left, right):
        return None
    node = tree_of(step.pattern)
    surely, perhaps = ([test(node, char) for char in (left, right)] for test in (surely_matches, may_read))
    return _delimiters_cut(step.behavior, surely, perhaps)


def _delimiters_cut(behavior: preprocessing.Behavior, surely: list[bool], perhaps: list[bool]) -> bool | None:
    """The lists say whether the left and the right character are in a match. No match has both."""
    if not any(perhaps):
        return False
    match behavior:
        case "MergedWithPrevious":
            return surely[0] or None
        case "MergedWithNext":
            return surely[1] or None
        case "Contiguous":
            return (any(surely) and not all(perhaps)) or None
    return any(surely) or None


def _respelled(step: preprocessing.Splitter, char: str) -> str:
    if isinstance(step, preprocessing.ByteLevel):
        return byte_level.spell(char.encode())
    return step.marker if isinstance(step, preprocessing.Metaspace) and char == " " else char
