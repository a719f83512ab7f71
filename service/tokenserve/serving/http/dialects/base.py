"""What the dialects share."""

from pydantic import BaseModel, ConfigDict

from tokenserve.billing.models import ModelWithIds
from tokenserve.errors import UnknownModel
from tokenserve.model.model import Model
from tokenserve.serving.operations.context import Request, RequestContext


class DialectRequest(BaseModel, Request):
    """These servers ignore fields that they do not know. vLLM also converts values as pydantic does, so "16" is 16."""

    model_config = ConfigDict(extra="ignore", allow_inf_nan=False)

    model: str | None = None

    def model_in(self, context: RequestContext) -> Model:
        model = self._named_in(context)
        return ModelWithIds(variant, model.name) if (variant := model.loaded.for_vllm) else model

    def _named_in(self, context: RequestContext) -> Model:
        try:
            return context.resolver.with_ids(self.model or None)
        except UnknownModel:
            if not context.settings.unknown_models_use_default:
                raise
            return context.resolver.with_ids(None)


class TokenizerJsonRequest(DialectRequest):
    """For the servers that follow a model's tokenizer.json, where transformers would rebuild it from the config."""

    model_config = ConfigDict(strict=True)

    def model_in(self, context: RequestContext) -> Model:
        model = self._named_in(context)
        return ModelWithIds(variant, model.name) if (variant := model.loaded.as_written) else model
