"""What the dialects share."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from tokenserve.catalog.registry import Model
from tokenserve.errors import UnknownModel
from tokenserve.http.exchange import Exchange

# Each dialect has its own error bodies.
ANY_ERROR: dict[int | str, dict[str, Any]] = {
    status: {"description": "An error, in the origin's shape.", "content": {"application/json": {}}}
    for status in ("4XX", 503)
}


class Lenient(BaseModel):
    """These servers ignore fields that they do not know."""

    model_config = ConfigDict(extra="ignore", strict=True, allow_inf_nan=False)

    model: str | None = None


def served_model(exchange: Exchange, name: str | None) -> Model:
    try:
        return exchange.model(name or None)
    except UnknownModel:
        if not exchange.service.settings.unknown_models_use_default:
            raise
        return exchange.model(None)
