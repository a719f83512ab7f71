"""One text, one pair or one chat's prompt to an `Encoding`, through the same kernels as a batch."""

from array import array
from collections.abc import Callable, Sequence
from typing import Any

from tokenserve.base.arguments import as_text
from tokenserve.base.budget import Budget
from tokenserve.base.gil import offering_gil
from tokenserve.engine import gil_slices
from tokenserve.engine.batches.plan import Plan
from tokenserve.engine.compiled import CompiledPipeline
from tokenserve.engine.ids import Ids
from tokenserve.engine.kernels.batch.columns import rows_of
from tokenserve.engine.kernels.batch.encoding import Tokens
from tokenserve.engine.kernels.offsets import convert
from tokenserve.engine.post_processor import Encoding, kept_of_first
from tokenserve.engine.prompt import ExpandedText, LiteralText, ParsedText, Prompt, Segment
from tokenserve.engine.sampling import Sample
from tokenserve.errors import InvalidField


def encoding_of(
    compiled: CompiledPipeline,
    plan: Plan,
    texts: Sequence[Any],
    samples: Sequence[Sample | None],
    budget: Budget | None,
) -> Encoding:
    """`texts` has one text or two, and `samples` has the seeded sample of each."""
    try:
        encoded = [_tokens_of(compiled, plan, texts[0], samples[0], budget)]
        if len(texts) == 2:
            encoded.append(_tokens_of(compiled, plan, texts[1], samples[1], budget))
        part = plan.assemble(encoded, bytearray(1), budget)
    except InvalidField as error:
        vars(error).pop("row", None)
        raise
    truncated = part.truncated is not None and part.truncated[0] == 1
    if truncated and isinstance(texts[0], Prompt):
        _check_images_kept(texts[0], plan, [len(tokens.ids) for tokens in encoded])
    if plan.stride is None:
        return Encoding(part.ids, part.spans, part.type_ids, truncated, part.word_ids, part.sequence_ids)
    (encoding,) = filter(None, part.encodings_by_text())
    return encoding


def note_origins(encoding: Encoding, origin: tuple[Any, ...]) -> None:
    """Lets an encoding and its overflow work their word ids out when they are first read. See `Encoding.origin`."""
    encoding.set_origin(origin)
    if encoding.windows:
        # The windows must not refer to the encoding that holds them, or only the garbage collector could free it.
        whole = Encoding(encoding.ids)
        whole.set_origin(origin)
        encoding.set_origin((whole.detailed,))
        for index, window in enumerate(offering_gil(encoding.windows)):
            window.set_origin((_window_of, whole.detailed, index))


def _window_of(detailed: Callable[[], Encoding], index: int) -> Encoding:
    return detailed().overflowing[index]


def prompt_ids(compiled: CompiledPipeline, prompt: Prompt, budget: Budget | None) -> "array[int]":
    if len(prompt.segments) == 1 and isinstance(whole := prompt.segments[0], ParsedText):
        return compiled.encoder.encode(whole.text if type(whole.text) is str else as_text(whole.text), True, budget)
    ids = Ids("I")
    for segment in prompt.segments:
        if isinstance(segment, int):
            ids.append(segment)
        elif isinstance(segment, ExpandedText):
            gil_slices.extend(ids, _paid_for(segment.ids, budget))
        else:
            encoder = compiled.literal_encoder if type(segment) is LiteralText else compiled.encoder
            gil_slices.extend(ids, encoder.encode(as_text(segment.text), isinstance(segment, ParsedText), budget))
    return ids


def segment_count(compiled: CompiledPipeline, segment: Segment, budget: Budget | None) -> int:
    if isinstance(segment, int):
        return 1
    if isinstance(segment, ExpandedText):
        return len(segment.ids)
    encoder = compiled.literal_encoder if type(segment) is LiteralText else compiled.encoder
    return encoder.count(segment.text, isinstance(segment, ParsedText), budget)


def _tokens_of(
    compiled: CompiledPipeline, plan: Plan, text: Any, sample: Sample | None, budget: Budget | None
) -> Tokens:
    if plan.is_split:
        if text is None:
            raise TypeError("with is_split_into_words, a text is a list of words, not NoneType")
    elif isinstance(text, Prompt):
        return _prompt_tokens(compiled, plan, text, sample, budget)
    elif type(text) is not str:
        text = as_text(text)
    return plan.tokens(compiled.encoder, rows_of([text], "text", plan.is_split), plan.parse_special, sample, budget)


def _prompt_tokens(
    compiled: CompiledPipeline, plan: Plan, prompt: Prompt, sample: Sample | None, budget: Budget | None
) -> Tokens:
    """Offsets refer to the prompt as one string, and words are numbered through the whole of it."""
    if any(isinstance(segment, ExpandedText) for segment in prompt.segments):
        _check_options_for_images(plan, sample)
    if plan.unit is None and sample is None and not plan.has_word_ids:
        return Tokens(prompt_ids(compiled, prompt, budget))
    if len(prompt.segments) == 1:
        return segment_tokens(compiled, plan, prompt.segments[0], sample, budget)
    ids, start = Ids("I"), 0
    spans = array("I") if plan.unit else None
    first_spans = array("I") if plan.unit and True in plan.trims else None
    word_ids = array("I") if plan.has_word_ids else None
    for segment in prompt.segments:
        own = segment_tokens(compiled, plan, segment, sample, budget)
        gil_slices.extend(ids, own.ids)
        _extend_shifted(spans, own.spans, start, budget)
        _extend_shifted(first_spans, own.first_spans or own.spans, start, budget)
        _extend_shifted(word_ids, own.word_ids, word_ids[-1] + 1 if word_ids else 0, budget)
        start += _length_of(compiled, segment, plan.unit, budget) if plan.unit else 0
    return Tokens(ids, spans, first_spans, word_ids)


def segment_tokens(
    compiled: CompiledPipeline, plan: Plan, segment: Segment, sample: Sample | None, budget: Budget | None
) -> Tokens:
    if isinstance(segment, int):
        spans = array("I", [0, _length_of(compiled, segment, plan.unit, budget)]) if plan.unit else None
        return Tokens(Ids("I", [segment]), spans, None, array("I", [0]) if plan.has_word_ids else None)
    encoder = compiled.literal_encoder if type(segment) is LiteralText else compiled.encoder
    return plan.tokens(encoder, rows_of([segment.text], "text", False), isinstance(segment, ParsedText), sample, budget)


def _extend_shifted(whole: "array[int] | None", own: "array[int] | None", shift: int, budget: Budget | None) -> None:
    if whole is not None and own is not None:
        for portion in gil_slices.sliced(own):
            if budget is not None:
                budget.checkpoint()
            whole.extend(map(shift.__add__, portion) if shift else portion)


def _length_of(compiled: CompiledPipeline, segment: Segment, unit: str, budget: Budget | None) -> int:
    text = compiled.spell_segment(segment)
    whole = array("I", [0, len(text)])
    convert(text, whole, "char", unit, budget)
    return whole[1]


def _paid_for(ids: "array[int]", budget: Budget | None) -> "array[int]":
    if budget is not None:
        budget.spend(len(ids))
    return ids


def _check_options_for_images(plan: Plan, sample: Sample | None) -> None:
    if plan.unit is not None:
        raise InvalidField("a chat with images has no offsets, since an image's tokens have no text", param="offsets")
    if plan.has_word_ids:
        raise InvalidField("a chat with images has no word ids, since an image's tokens have no text", param="word_ids")
    if plan.stride is not None:
        raise InvalidField("a chat with images has no overflow, since a window could cut an image", param="stride")
    if sample is not None:
        raise InvalidField("a chat with images cannot be split at random", param="sample")


def _check_images_kept(prompt: Prompt, plan: Plan, sizes: list[int]) -> None:
    assert plan.room is not None
    kept = kept_of_first(sizes, plan.room, plan.truncation)
    for segment in prompt.segments:
        if isinstance(segment, ExpandedText):
            needed = len(segment.ids) - segment.images.start if plan.truncation_side == "left" else segment.images.stop
            if kept < needed:
                remedy = "raise it, or drop whole turns by truncating the chat"
                raise InvalidField("max_tokens would cut or drop an image", remedy=remedy, param="max_tokens")
