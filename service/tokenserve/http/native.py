"""The native routes that take text or ids."""

from typing import Any

from fastapi import APIRouter

from tokenserve.catalog.registry import Model
from tokenserve.core import requests
from tokenserve.core.service import Encoded
from tokenserve.http import replies
from tokenserve.http.exchange import CurrentExchange
from tokenserve.http.routing import BodyRoute, Pairs

router = APIRouter(route_class=BodyRoute, responses=replies.ERRORS, tags=["Tokens"])


def from_model(model: Model, **fields: Any) -> dict[str, Any]:
    return {"model": model.name, "vocabulary": model.vocabulary.name, **fields}


def tokens(result: Encoded) -> dict[str, Any]:
    encoding = result.encoding
    fields: dict[str, Any] = {"ids": encoding.ids, "count": len(encoding.ids)}
    if result.pieces is not None:
        fields["pieces"] = result.pieces
    if encoding.spans is not None:
        fields["offsets"] = Pairs(encoding.spans)
    if encoding.type_ids is not None:
        fields["type_ids"] = encoding.type_ids
    return fields


@router.post("/v1/encode", response_model=replies.EncodeReply)
async def encode(body: requests.EncodeRequest, exchange: CurrentExchange) -> Any:
    """Text to ids."""
    model = exchange.model(body.model)
    (result,) = await exchange.service.encode(exchange.call, model, [body.text], body)
    return from_model(model, **tokens(result))


@router.post("/v1/encode/batch", response_model=replies.EncodeBatchReply)
async def encode_batch(body: requests.EncodeBatchRequest, exchange: CurrentExchange) -> Any:
    """Several texts to ids. A batch succeeds or fails whole."""
    model = exchange.model(body.model)
    results = await exchange.service.encode(exchange.call, model, body.texts, body, body.text_pairs)
    return from_model(model, results=list(map(tokens, results)), total=exchange.call.tokens)


@router.post("/v1/count", response_model=replies.CountReply)
async def count(body: requests.CountRequest, exchange: CurrentExchange) -> Any:
    """How many tokens a text has."""
    model = exchange.model(body.model)
    (counted,) = await exchange.service.count(exchange.call, model, [body.text], body)
    return from_model(model, count=counted, accuracy="exact")


@router.post("/v1/count/batch", response_model=replies.CountBatchReply)
async def count_batch(body: requests.CountBatchRequest, exchange: CurrentExchange) -> Any:
    """How many tokens each of several texts has."""
    model = exchange.model(body.model)
    counts = await exchange.service.count(exchange.call, model, body.texts, body)
    results = [{"count": counted, "accuracy": "exact"} for counted in counts]
    return from_model(model, results=results, total=sum(counts), accuracy="exact")


@router.post("/v1/decode", response_model=replies.DecodeReply)
async def decode(body: requests.DecodeRequest, exchange: CurrentExchange) -> Any:
    """Ids to text."""
    model = exchange.model(body.model)
    (text,) = await exchange.service.decode(exchange.call, model, [body.ids], body.skip_special_tokens, "ids")
    return from_model(model, text=text)


@router.post("/v1/decode/batch", response_model=replies.DecodeBatchReply)
async def decode_batch(body: requests.DecodeBatchRequest, exchange: CurrentExchange) -> Any:
    """Several sequences of ids to text."""
    model = exchange.model(body.model)
    texts = await exchange.service.decode(
        exchange.call, model, body.sequences, body.skip_special_tokens, "sequences[{}]"
    )
    return from_model(model, results=[{"text": text} for text in texts])


@router.post("/v1/truncate", response_model=replies.TruncateReply)
async def truncate(body: requests.TruncateRequest, exchange: CurrentExchange) -> Any:
    """The longest start or end of a text that stops between tokens and encodes within the limit."""
    model = exchange.model(body.model)
    result = await exchange.service.truncate(exchange.call, model, body)
    return from_model(model, text=result.text, count=result.count, truncated=result.truncated)


@router.post("/v1/chunk", response_model=replies.ChunkReply)
async def chunk(body: requests.ChunkRequest, exchange: CurrentExchange) -> Any:
    """Slices of a text that each encode within the limit and together lose nothing."""
    model = exchange.model(body.model)
    return from_model(model, chunks=await exchange.service.chunk(exchange.call, model, body))


@router.post("/v1/explain", response_model=replies.ExplainReply)
async def explain(body: requests.ExplainRequest, exchange: CurrentExchange) -> Any:
    """Why each word splits as it does: its merges, its longest matches, or its best splits."""
    model = exchange.model(body.model)
    words = await exchange.service.explain(exchange.call, model, body)
    return from_model(model, algorithm=model.vocabulary.tokenizer.algorithm, words=words)
