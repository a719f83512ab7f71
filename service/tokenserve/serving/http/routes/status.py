"""The routes that describe the service: models, health and metrics."""

import asyncio
from typing import Any

from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from starlette.responses import PlainTextResponse, Response

from tokenserve.errors import Draining
from tokenserve.serving.http.asgi import CurrentRequest, CurrentRunner, run_operation
from tokenserve.serving.http.routes import replies
from tokenserve.serving.http.routing import Router
from tokenserve.serving.operations import model_info, requests

router = Router(tags=["Service"])
probes = Router(tags=["Service"])
scrapes = Router(tags=["Service"])


@router.get("/v1/models", response_model=replies.ModelList, responses=replies.ERRORS)
async def list_models(http_request: CurrentRequest) -> Any:
    """The loaded vocabularies, and the aliases that the config gives them."""
    return run_operation(http_request, model_info.list_models, requests.NoFields())


@router.get("/v1/models/{name:path}", response_model=replies.ModelCard, responses=replies.ERRORS)
async def get_model(name: str, http_request: CurrentRequest) -> Any:
    """One vocabulary, or a model that uses one."""
    return run_operation(http_request, model_info.describe, requests.ForModel(model=name))


@probes.head("/health", include_in_schema=False)
@probes.get("/health", response_model=replies.Health, responses={503: replies.ERRORS[503]})
async def health(runner: CurrentRunner) -> Any:
    """Ready for traffic. It ignores Redis and load, and fails while the server drains."""
    if runner.draining.is_set():
        raise Draining("the server is stopping")
    return {"status": "ok"}


@probes.head("/livez", include_in_schema=False)
@probes.get("/livez", response_model=replies.Health)
async def livez() -> Any:
    """Alive."""
    return {"status": "ok"}


@scrapes.get("/metrics", response_class=PlainTextResponse)
async def metrics(runner: CurrentRunner) -> Response:
    """Prometheus metrics."""
    runner.metrics.publish()
    text = await asyncio.wrap_future(runner.thread_pools.maintenance.submit(runner.metrics.render, runner.resolver))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
