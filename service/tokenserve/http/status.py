"""The routes that describe the service: models, health and metrics."""

from typing import Any

from fastapi import APIRouter, Response
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from tokenserve.core import operations
from tokenserve.core.work import NEVER_INLINE
from tokenserve.errors import Draining
from tokenserve.http import replies
from tokenserve.http.exchange import CurrentExchange

router = APIRouter(tags=["Service"])


@router.get("/v1/models", response_model=replies.ModelList, responses=replies.ERRORS)
async def list_models(exchange: CurrentExchange) -> Any:
    """The loaded vocabularies, and the aliases that the config gives them."""
    return operations.list_models(exchange.service)


@router.get("/v1/models/{name:path}", response_model=replies.ModelCard, responses=replies.ERRORS)
async def get_model(name: str, exchange: CurrentExchange) -> Any:
    """One vocabulary, or a model that uses one."""
    return operations.card(exchange.model(name))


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
        await service.workshop.run(NEVER_INLINE, service.metrics.render), media_type=CONTENT_TYPE_PLAIN_0_0_4
    )
