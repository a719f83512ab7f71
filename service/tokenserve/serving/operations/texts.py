"""Truncate, chunk and explain. Each docstring is its route's description."""

from array import array

from tokenserve.base.fields import Json
from tokenserve.base.json.writer import to_json
from tokenserve.base.plaintext import utf8_size
from tokenserve.billing.counting.requests import count_chat
from tokenserve.billing.models import AnyModel
from tokenserve.chat.kernels.output import collect
from tokenserve.engine import convert_offsets
from tokenserve.engine.chunking.chunk import Chunk
from tokenserve.errors import LimitExceeded, ReplyTooLarge, TextTooLong
from tokenserve.model.context_window import room_in
from tokenserve.model.fitting import fit_chat
from tokenserve.model.model import Model
from tokenserve.serving.operations import cached_calls, requests
from tokenserve.serving.operations.context import RequestContext
from tokenserve.serving.operations.replies import JsonText, LazyList, Reply, from_model


def truncate(model: AnyModel, request: requests.TruncateRequest, context: RequestContext) -> Reply:
    """The longest start or end of a text that encodes within the limit, or a chat without its oldest turns."""
    limit = request.max_tokens
    if limit is None:
        limit = context.resolver.prices.limits(model.identity, model.max_model_len).input
    if request.text is None:
        return _truncate_chat(model, request, limit, context)
    assert isinstance(model, Model)
    result = model.truncate(
        request.text,
        room_in(limit, request.reserve),
        keep=request.keep,
        add_special_tokens=request.add_special_tokens,
        parse_special_tokens=request.parse_special_tokens,
        budget=context.budget,
    )
    cached_calls.check_reply_text(utf8_size(result.text), context)
    context.tokens += result.count
    return from_model(model, text=result.text, count=result.count, truncated=result.truncated)


def _truncate_chat(
    model: AnyModel, request: requests.TruncateRequest, limit: int | None, context: RequestContext
) -> Reply:
    notes: dict[int, Reply] = {}  # For each count that was made, by the number of messages.

    def count(messages: list[Json]) -> int:
        context.check_batch(len(messages), "messages")
        counted = count_chat(model, request.chat_fields() | {"messages": messages}, context.budget.renewed())
        notes[len(messages)] = {"accuracy": counted.accuracy, "not_counted": counted.conversation.not_counted}
        return counted.breakdown.total

    result = fit_chat(request.chat().messages, count, room_in(limit, request.reserve))
    context.tokens += result.count
    fields = {"count": result.count, "truncated": result.truncated, "dropped": result.dropped}
    return from_model(model, messages=_written(result.messages, context), **fields, **notes[len(result.messages)])


def _written(messages: list[Json], context: RequestContext) -> JsonText:
    limit = context.settings.max_reply_text_bytes
    try:
        return JsonText(collect(map(to_json, [messages]), context.budget.renewed(max_bytes=limit)))
    except TextTooLong:
        raise ReplyTooLarge(limit=limit) from None


def chunk(model: Model, request: requests.ChunkRequest, context: RequestContext) -> Reply:
    """Slices of a text that each encode within the limit and together lose nothing. They follow its structure."""
    chunks, size = list[Chunk](), 0
    for each in model.chunks(
        request.text,
        request.max_tokens,
        overlap=request.overlap,
        add_special_tokens=request.add_special_tokens,
        parse_special_tokens=request.parse_special_tokens,
        budget=context.budget,
    ):
        chunks.append(each)
        cached_calls.check_reply_text(size := size + utf8_size(each.text), context)
        if len(chunks) > (limit := context.settings.max_detailed_tokens):
            raise LimitExceeded(f"that makes over {limit:,} chunks", remedy="raise max_tokens", limit=limit)
    spans = array("I", (point for each in chunks for point in (each.start, each.end)))
    convert_offsets(request.text, spans, "char", request.offsets)
    context.tokens += sum(each.count for each in chunks)
    converted = (Chunk(each.text, spans[2 * at], spans[2 * at + 1], each.count) for at, each in enumerate(chunks))
    return from_model(model, chunks=LazyList(converted))


def explain(model: Model, request: requests.ExplainRequest, context: RequestContext) -> Reply:
    """Why each word splits as it does: its merges, its longest matches, or its best splits."""
    limit = context.settings.max_explain_bytes
    if len(request.text) > limit or utf8_size(request.text) > limit:
        raise LimitExceeded(f"explain takes up to {limit:,} bytes", remedy="send less text", param="text", limit=limit)
    cached_calls.check_nbest(request.nbest, context, "nbest")
    words = model.explain(request.text, nbest=request.nbest, parse_special_tokens=request.parse_special_tokens)
    context.tokens += sum(len(word.ids) for word in words)
    return from_model(model, algorithm=model.algorithm, words=words)
