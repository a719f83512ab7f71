"""llama.cpp's server."""

from array import array
from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import Field

from tokenserve.core.requests import EncodeOptions
from tokenserve.core.work import SLOW_FACTOR
from tokenserve.errors import TokenserveError, TooManyTokens
from tokenserve.http.dialects.base import ANY_ERROR, Lenient, served_model
from tokenserve.http.dialects.vllm import ChatFields
from tokenserve.http.exchange import CurrentExchange, Exchange
from tokenserve.http.problems import foreign_status
from tokenserve.http.routing import ForeignRoute

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    404: "not_found_error",
    503: "unavailable_error",
}


def error_shape(error: TokenserveError) -> tuple[int, Any]:
    status = foreign_status(error)
    return status, {
        "error": {"code": status, "message": error.message, "type": ERROR_TYPES.get(status, "server_error")}
    }


class LlamaCppRoute(ForeignRoute):
    error_shape = error_shape


class TokenizeContent(Lenient):
    content: str | Annotated[list[str | int], Field(fail_fast=True)]
    add_special: bool = False
    parse_special: bool = True
    with_pieces: bool = False


router = APIRouter(route_class=LlamaCppRoute, responses=ANY_ERROR, tags=["llama.cpp"])


async def tokenize(body: TokenizeContent, exchange: Exchange) -> Any:
    """A list is one sequence of texts and ids. Only a text that opens it gets special tokens."""
    service, call, model = exchange.service, exchange.call, served_model(exchange, body.model)
    items = [body.content] if isinstance(body.content, str) else body.content
    texts, opens = [item for item in items if isinstance(item, str)], bool(items) and isinstance(items[0], str)
    if len(texts) < len(items):
        await service.decode(call, model, [[item for item in items if isinstance(item, int)]], True, "content")
    options = EncodeOptions(parse_special_tokens=body.parse_special)
    encoded = iter(await service.encode(call, model, texts, options))
    tokenizer = model.vocabulary.tokenizer

    def answer() -> Any:
        ids = array("I")
        for at, item in enumerate(items):
            if isinstance(item, int):
                ids.append(item)
            else:
                part = next(encoded).encoding
                ids += (tokenizer.with_special_tokens(part) if body.add_special and opens and not at else part).ids
        if not body.with_pieces:
            return {"tokens": ids}
        if len(ids) > (limit := service.settings.max_detailed_tokens):
            raise TooManyTokens(limit=limit)
        listed = {id: {"id": id, "piece": _piece(tokenizer.token_bytes(id))} for id in set(ids)}
        return {"tokens": [listed[id] for id in ids]}

    return await service.workshop.run(SLOW_FACTOR * (call.tokens if body.with_pieces else len(items)), answer)


def _piece(raw: bytes) -> str | list[int]:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return list(raw)


@router.post("/apply-template")
async def apply_template(body: ChatFields, exchange: CurrentExchange) -> Any:
    """A chat as text, without the BOS that tokenizing it with add_special puts back."""
    model = served_model(exchange, body.model)
    tokenizer = model.vocabulary.tokenizer
    added = tokenizer.encode("", add_special_tokens=True)
    prompt = await exchange.render(model, body.chat(True))
    return {"prompt": prompt.removeprefix(tokenizer.pieces(added[:1])[0]) if added else prompt}
