"""The native routes that take text or ids."""

from typing import Any

from fastapi import APIRouter

from tokenserve.core import operations, requests
from tokenserve.core.operations import from_model
from tokenserve.http import replies
from tokenserve.http.exchange import CurrentExchange
from tokenserve.http.routing import BodyRoute

router = APIRouter(route_class=BodyRoute, responses=replies.ERRORS, tags=["Tokens"])


@router.post("/v1/encode", response_model=replies.EncodeReply)
async def encode(body: requests.EncodeRequest, exchange: CurrentExchange) -> Any:
    """Text, or a chat, to ids."""
    return await operations.encode(exchange.service, exchange.call, body)


@router.post("/v1/encode/batch", response_model=replies.EncodeBatchReply)
async def encode_batch(body: requests.EncodeBatchRequest, exchange: CurrentExchange) -> Any:
    """Several texts to ids. A batch succeeds or fails whole."""
    return await operations.encode_batch(exchange.service, exchange.call, body)


@router.post("/v1/count", response_model=replies.CountReply)
async def count(body: requests.CountRequest, exchange: CurrentExchange) -> Any:
    """How many tokens a text, or a chat, has."""
    return await operations.count(exchange.service, exchange.call, body)


@router.post("/v1/count/batch", response_model=replies.CountBatchReply)
async def count_batch(body: requests.CountBatchRequest, exchange: CurrentExchange) -> Any:
    """How many tokens each of several texts has."""
    return await operations.count_batch(exchange.service, exchange.call, body)


@router.post("/v1/decode", response_model=replies.DecodeReply)
async def decode(body: requests.DecodeRequest, exchange: CurrentExchange) -> Any:
    """Ids to text."""
    return await operations.decode(exchange.service, exchange.call, body)


@router.post("/v1/decode/batch", response_model=replies.DecodeBatchReply)
async def decode_batch(body: requests.DecodeBatchRequest, exchange: CurrentExchange) -> Any:
    """Several sequences of ids to text."""
    return await operations.decode_batch(exchange.service, exchange.call, body)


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
