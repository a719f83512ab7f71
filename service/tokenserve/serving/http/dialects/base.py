"""What the dialects share."""

from typing import ClassVar

from pydantic import BaseModel, ConfigDict

from tokenserve.billing.models import ModelWithIds
from tokenserve.errors import UnknownModel
from tokenserve.model.model import Model
from tokenserve.serving.operations.context import Request, RequestContext


class DialectRequest(BaseModel, Request):
    """These servers ignore fields that they do not know. vLLM also converts values as pydantic does, so "16" is 16."""

    model_config = ConfigDict(extra="ignore", allow_inf_nan=False)

    follows_tokenizer_json: ClassVar[bool] = False

    model: str | None = None

    def model_in(self, context: RequestContext) -> Model:
        try:
            model = context.resolver.with_ids(self.model or None)
        except UnknownModel:
            if not context.settings.unknown_models_use_default:
                raise
            model = context.resolver.with_ids(None)
        variant = model.loaded.as_written if self.follows_tokenizer_json else model.loaded.for_vllm
        return ModelWithIds(variant, model.name) if variant else model


class TokenizerJsonRequest(DialectRequest):
    """For the servers that follow a model's tokenizer.json, where transformers would rebuild it from the config."""

    model_config = ConfigDict(strict=True)

    follows_tokenizer_json = True
