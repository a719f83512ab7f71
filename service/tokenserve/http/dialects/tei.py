"""Text Embeddings Inference."""

from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import Field

from tokenserve.core.requests import EncodeOptions, Ids, Texts
from tokenserve.core.work import SLOW_FACTOR
from tokenserve.engine.template import Encoding, TextSlot
from tokenserve.engine.tokenizer import Tokenizer
from tokenserve.errors import InvalidField, Overloaded, TokenserveError, UnknownId
from tokenserve.http.dialects.base import ANY_ERROR, Lenient, served_model
from tokenserve.http.exchange import CurrentExchange, Exchange
from tokenserve.http.problems import status_of
from tokenserve.http.routing import ForeignRoute


class EmptyBatch(InvalidField):
    pass


def error_shape(error: TokenserveError) -> tuple[int, Any]:
    status, kind = status_of(error), "Tokenizer" if isinstance(error, UnknownId) else "Validation"
    if isinstance(error, EmptyBatch | Overloaded):
        status, kind = (400, "Empty") if isinstance(error, EmptyBatch) else (429, "Overloaded")
    elif status == 413 and error.code != "body_too_large":
        status = 422
    return status, {"error": error.message, "error_type": kind}


class TeiRoute(ForeignRoute):
    error_shape = error_shape


class TokenizeInputs(Lenient):
    inputs: str | Texts
    add_special_tokens: bool = True
    prompt_name: str | None = None


class DecodeIds(Lenient):
    ids: Ids | Annotated[list[Ids], Field(fail_fast=True)]
    skip_special_tokens: bool = True


router = APIRouter(route_class=TeiRoute, responses=ANY_ERROR, tags=["TEI"])


async def tokenize(body: TokenizeInputs, exchange: Exchange) -> Any:
    model, texts = served_model(exchange, body.model), [body.inputs] if isinstance(body.inputs, str) else body.inputs
    if not texts:
        raise EmptyBatch("`inputs` cannot be empty")
    if "" in texts:
        raise InvalidField("`inputs` cannot be empty")
    if body.prompt_name is not None:
        raise InvalidField("`prompt_name` is not supported; put the prompt's text before the input")
    options = EncodeOptions(add_special_tokens=body.add_special_tokens, parse_special_tokens=True, offsets="byte")
    results = await exchange.service.encode(exchange.call, model, texts, options)
    tokenizer, add = model.vocabulary.tokenizer, body.add_special_tokens
    return await exchange.service.workshop.run(
        SLOW_FACTOR * exchange.call.tokens,
        lambda: [
            _tokens(tokenizer, text.encode(), each.encoding, add) for text, each in zip(texts, results, strict=True)
        ],
    )


def _tokens(tokenizer: Tokenizer, text: bytes, encoding: Encoding, add_special_tokens: bool) -> list[dict[str, Any]]:
    layout = tokenizer.pipeline.template.layout(1, add_special_tokens)
    copies = sum(isinstance(slot, TextSlot) for slot in layout)
    each = (len(encoding.ids) - len(layout) + copies) // max(copies, 1)
    added = [
        not isinstance(slot, TextSlot) for slot in layout for _ in range(each if isinstance(slot, TextSlot) else 1)
    ]
    return [
        {"id": id, "text": tokenizer.pieces([id])[0], "special": True, "start": None, "stop": None}
        if special
        else {
            "id": id,
            "text": text[start:stop].decode(errors="replace"),
            "special": False,
            "start": start,
            "stop": stop,
        }
        for id, special, (start, stop) in zip(encoding.ids, added, encoding.offsets or [], strict=True)
    ]


@router.post("/decode")
async def decode(body: DecodeIds, exchange: CurrentExchange) -> Any:
    """Ids, or lists of ids, to a list of texts."""
    if not body.ids:
        raise EmptyBatch("`ids` cannot be empty")
    sequences: list[Any] = [body.ids] if isinstance(body.ids[0], int) else body.ids
    model = served_model(exchange, body.model)
    return await exchange.service.decode(exchange.call, model, sequences, body.skip_special_tokens, "ids[{}]")
