"""From the spans that the assistant wrote to a mask of tokens."""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter

from tokenserve.base.budget import Budget
from tokenserve.chat.masks.trace import Span, no_mask
from tokenserve.engine import gil_slices
from tokenserve.engine.batches.plan import Plan
from tokenserve.engine.compiled import CompiledPipeline
from tokenserve.engine.ids import Ids
from tokenserve.engine.prompt import Prompt
from tokenserve.engine.single_texts import prompt_ids, segment_tokens

MASKED_RUN = re.compile(b"\x01+")


def ids_and_mask(
    compiled: CompiledPipeline, with_offsets: Plan, prompt: Prompt, spans: list[Span], budget: Budget | None
) -> tuple["array[int]", bytearray]:
    """A token is masked if it overlaps a span, as in transformers."""
    if len(prompt.segments) == 1:
        tokens = segment_tokens(compiled, with_offsets, prompt.segments[0], None, budget)
        return tokens.ids, _overlapping(tokens.spans, spans)
    ids, mask, end, first = Ids("I"), bytearray(), 0, 0
    for segment in prompt.segments:
        start, end = end, end + (1 if isinstance(segment, int) else len(segment.text))
        while first < len(spans) and spans[first][1] <= start:
            first += 1
        last = first
        while last < len(spans) and spans[last][0] < end:
            last += 1
        is_masked = last > first
        if isinstance(segment, int):
            ids.append(segment)
            mask.append(is_masked)
        elif not is_masked or (spans[first][0] <= start and end <= spans[first][1]):
            gil_slices.extend(ids, prompt_ids(compiled, Prompt((segment,)), budget))
            mask += bytes([is_masked]) * (len(ids) - len(mask))
        else:
            tokens = segment_tokens(compiled, with_offsets, segment, None, budget)
            gil_slices.extend(ids, tokens.ids)
            mask += _overlapping(tokens.spans, [(left - start, right - start) for left, right in spans[first:last]])
    return ids, mask


def _overlapping(offsets: "array[int] | None", spans: list[Span]) -> bytearray:
    assert offsets is not None
    starts, ends = memoryview(offsets)[::2], memoryview(offsets)[1::2]
    mask, done = bytearray(len(starts)), 0
    for start, end in spans:
        first, done = bisect_right(ends, start, done), bisect_left(starts, end, done)
        if first < done:
            mask[first:done] = b"\x01" * (done - first)
    return mask


def moved_past_images(mask: bytearray, ids: "array[int]", expanded: "array[int]", budget: Budget) -> bytearray:
    """The mask of `ids`, for the same ids with their images `expanded`.

    Some families change the tokens beside an image too, so the images' lengths do not tell how far a turn has moved. A
    turn is found by one of its ids that the expansion neither adds nor removes, each of which keeps its rank.
    """
    before, after = _counts(ids, budget), _counts(expanded, budget)
    moved, place, new_place = bytearray(len(expanded)), 0, 0
    for run in MASKED_RUN.finditer(mask):
        budget.tick()
        start, end = run.span()
        anchor = next((at for at in reversed(range(start, end)) if before[ids[at]] == after[ids[at]]), start)
        found = new_place - 1
        try:
            for _ in range(ids[place : anchor + 1].count(ids[anchor])):
                found = expanded.index(ids[anchor], found + 1)
        except ValueError:
            found = -1
        new_start = found - (anchor - start)
        place, new_place = end, new_start + end - start
        if new_start < 0 or expanded[new_start:new_place] != ids[start:end]:
            raise no_mask("an image changes the assistant's own tokens", "move the images to a user's message")
        moved[new_start:new_place] = run[0]
    return moved


def _counts(ids: "array[int]", budget: Budget) -> Counter[int]:
    counts: Counter[int] = Counter()
    for portion in gil_slices.sliced(ids):
        budget.tick()
        counts.update(portion)
    return counts


def kept_of(mask: bytearray, count: int, truncation_side: str) -> bytearray:
    return mask[len(mask) - count :] if truncation_side == "left" else mask[:count]


def as_array(mask: bytearray) -> "array[int]":
    """In UTF-32 each of the mask's bytes takes four, and that is far quicker than a loop.

    >>> as_array(bytearray([0, 1, 1]))
    array('I', [0, 1, 1])
    """
    return array("I", mask.decode("latin-1").encode("utf-32")[4:])
