"""Truncate, chunk and explain. Each docstring is its route's description."""

from array import array

from tokenserve.engine import convert_offsets
from tokenserve.engine.cutting import Chunk
from tokenserve.errors import LimitExceeded
from tokenserve.library.model import Model
from tokenserve.operations import requests, steps
from tokenserve.operations.context import Context
from tokenserve.operations.replies import Many, Reply, from_model
from tokenserve.plaintext import utf8_size


def truncate(model: Model, request: requests.TruncateRequest, context: Context) -> Reply:
    """The longest start or end of a text that stops between tokens and encodes within the limit."""
    result = model.truncate(
        request.text,
        request.max_tokens,
        keep=request.keep,
        add_special_tokens=request.add_special_tokens,
        parse_special_tokens=request.parse_special_tokens,
        budget=context.budget(),
    )
    steps.check_reply_text(utf8_size(result.text), context)
    context.tokens += result.count
    return from_model(model, text=result.text, count=result.count, truncated=result.truncated)


def chunk(model: Model, request: requests.ChunkRequest, context: Context) -> Reply:
    """Slices of a text that each encode within the limit and together lose nothing."""
    chunks, size = list[Chunk](), 0
    for each in model.chunks(
        request.text,
        request.max_tokens,
        overlap=request.overlap,
        add_special_tokens=request.add_special_tokens,
        parse_special_tokens=request.parse_special_tokens,
        budget=context.budget(),
    ):
        chunks.append(each)
        steps.check_reply_text(size := size + utf8_size(each.text), context)
        if len(chunks) > (limit := context.settings.max_detailed_tokens):
            raise LimitExceeded(f"that makes over {limit:,} chunks", remedy="raise max_tokens", limit=limit)
    spans = array("I", (point for each in chunks for point in (each.start, each.end)))
    convert_offsets(request.text, spans, "char", request.offsets)
    context.tokens += sum(each.count for each in chunks)
    converted = (Chunk(each.text, spans[2 * at], spans[2 * at + 1], each.count) for at, each in enumerate(chunks))
    return from_model(model, chunks=Many(converted))


def explain(model: Model, request: requests.ExplainRequest, context: Context) -> Reply:
    """Why each word splits as it does: its merges, its longest matches, or its best splits."""
    limit = context.settings.max_explain_bytes
    if len(request.text) > limit or utf8_size(request.text) > limit:
        raise LimitExceeded(f"explain takes up to {limit:,} bytes", remedy="send less text", param="text", limit=limit)
    steps.check_nbest(request.nbest, context, "nbest")
    words = model.explain(request.text, nbest=request.nbest, parse_special_tokens=request.parse_special_tokens)
    context.tokens += sum(len(word.ids) for word in words)
    return from_model(model, algorithm=model.algorithm, words=words)
