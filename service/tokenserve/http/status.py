"""The routes that describe the service: models, health and metrics."""

from typing import Any

from fastapi import APIRouter, Response
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from tokenserve.catalog.registry import Model
from tokenserve.core.work import INLINE_UP_TO
from tokenserve.errors import Draining
from tokenserve.http import replies
from tokenserve.http.exchange import CurrentExchange

router = APIRouter(tags=["Service"])


def card(model: Model) -> dict[str, Any]:
    vocabulary = model.vocabulary
    tokenizer, description = vocabulary.tokenizer, vocabulary.description
    return {
        "id": model.name,
        "object": "model",
        "created": 0,
        "owned_by": "tokenserve",
        "vocabulary": vocabulary.name,
        "algorithm": tokenizer.algorithm,
        "vocab_size": tokenizer.vocab_size,
        "aliases": vocabulary.aliases,
        "special_tokens": tokenizer.special_tokens,
        "file": (vocabulary.entry and description.format == "tiktoken" and vocabulary.entry.url)
        or str(description.file),
        "format": description.format,
        "fingerprint": description.fingerprint,
        "licence": vocabulary.entry and vocabulary.entry.licence,
        "max_model_len": model.max_model_len,
        "max_model_len_source": model.max_model_len_source,
    }


@router.get("/v1/models", response_model=replies.ModelList, responses=replies.ERRORS)
async def list_models(exchange: CurrentExchange) -> Any:
    """The loaded vocabularies."""
    registry = exchange.service.registry
    cards = [card(registry.resolve(vocabulary.name)) for vocabulary in registry.vocabularies]
    return {"object": "list", "data": cards, "default_model": registry.default_model}


@router.get("/v1/models/{name:path}", response_model=replies.ModelCard, responses=replies.ERRORS)
async def get_model(name: str, exchange: CurrentExchange) -> Any:
    """One vocabulary, or a model that uses one."""
    return card(exchange.model(name))


@router.head("/health", include_in_schema=False)
@router.get("/health", response_model=replies.Health, responses={503: replies.ERRORS[503]})
async def health(exchange: CurrentExchange) -> Any:
    """Ready for traffic. It ignores Redis and load, and fails while the server drains."""
    if exchange.service.draining.is_set():
        raise Draining("the server is stopping")
    return {"status": "ok"}


@router.head("/livez", include_in_schema=False)
@router.get("/livez", response_model=replies.Health)
async def livez() -> Any:
    """Alive."""
    return {"status": "ok"}


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(exchange: CurrentExchange) -> Response:
    """Prometheus metrics."""
    service = exchange.service
    return Response(
        await service.workshop.run(INLINE_UP_TO + 1, service.metrics.render), media_type=CONTENT_TYPE_PLAIN_0_0_4
    )
