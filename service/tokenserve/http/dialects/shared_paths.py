"""The paths that several servers use. The body's fields say whose dialect it is."""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel

from tokenserve.core.requests import Ids
from tokenserve.http.dialects import llama_cpp, tei, vllm
from tokenserve.http.dialects.base import ANY_ERROR, Lenient, served_model
from tokenserve.http.exchange import CurrentExchange, Exchange
from tokenserve.http.problems import ErrorShape

BY_FIELD: dict[str, tuple[type[BaseModel], ErrorShape]] = {
    "messages": (vllm.TokenizeChat, vllm.error_shape),
    "prompt": (vllm.TokenizePrompt, vllm.error_shape),
    "content": (llama_cpp.TokenizeContent, llama_cpp.error_shape),
    "inputs": (tei.TokenizeInputs, tei.error_shape),
}


class TokenizeRoute(vllm.VllmRoute):
    def schema_for(self, fields: dict[str, Any], exchange: Exchange) -> type[BaseModel]:
        schema, exchange.error_shape = BY_FIELD[next((name for name in BY_FIELD if name in fields), "prompt")]
        return schema


class Detokenize(Lenient):
    tokens: Ids


async def tokenize(
    body: vllm.TokenizePrompt | vllm.TokenizeChat | llama_cpp.TokenizeContent | tei.TokenizeInputs,
    exchange: CurrentExchange,
) -> Any:
    """vLLM's with `prompt` or `messages`, llama.cpp's with `content`, and TEI's with `inputs`."""
    if isinstance(body, llama_cpp.TokenizeContent):
        return await llama_cpp.tokenize(body, exchange)
    return await (
        tei.tokenize(body, exchange) if isinstance(body, tei.TokenizeInputs) else vllm.tokenize(body, exchange)
    )


router = APIRouter(route_class=vllm.VllmRoute, responses=ANY_ERROR, tags=["vLLM"])
router.add_api_route("/tokenize", tokenize, methods=["POST"], route_class_override=TokenizeRoute)


@router.post("/detokenize")
async def detokenize(body: Detokenize, exchange: CurrentExchange) -> Any:
    """One reply for two servers: vLLM's clients read `prompt`, and llama.cpp's `content`."""
    model = served_model(exchange, body.model)
    (prompt,) = await exchange.service.decode(exchange.call, model, [body.tokens], False, "tokens")

    def joined() -> str:
        raw = {id: model.vocabulary.tokenizer.token_bytes(id) for id in set(body.tokens)}
        return b"".join(map(raw.__getitem__, body.tokens)).decode(errors="replace")

    return {"prompt": prompt, "content": await exchange.service.workshop.run(32 * len(body.tokens), joined)}
