"""The paths that several servers use. The body's fields say whose dialect it is."""

from typing import Any

from tokenserve.base.validation import validator_for
from tokenserve.model.model import Model
from tokenserve.serving.http.dialects import llama_cpp, replies, tei, vllm
from tokenserve.serving.http.dialects.base import DialectRequest
from tokenserve.serving.http.error_replies import ErrorShape
from tokenserve.serving.http.request import HttpRequest
from tokenserve.serving.http.routes.replies import ANY_ERROR
from tokenserve.serving.http.routing import Router
from tokenserve.serving.operations import cached_calls
from tokenserve.serving.operations.context import RequestContext
from tokenserve.serving.operations.replies import Reply
from tokenserve.serving.operations.requests import ID_WORK, Ids

BY_FIELD: dict[str, tuple[type[DialectRequest], ErrorShape]] = {
    "messages": (vllm.TokenizeChat, vllm.error_shape),
    "prompt": (vllm.TokenizePrompt, vllm.error_shape),
    "content": (llama_cpp.TokenizeContent, llama_cpp.error_shape),
    "inputs": (tei.TokenizeInputs, tei.error_shape),
}


class TokenizeRoute(vllm.VllmRoute):
    def read(self, http_request: HttpRequest) -> Any:
        fields = http_request.json_fields()
        for name in BY_FIELD:
            if name in fields:
                break
        else:
            name = "prompt"
        schema, http_request.error_shape = BY_FIELD[name]
        return validator_for(schema)(fields)


class Detokenize(DialectRequest):
    tokens: Ids

    def estimated_work(self, size: int) -> int:
        return 2 * ID_WORK * len(self.tokens)


def tokenize(
    model: Model,
    request: vllm.TokenizePrompt | vllm.TokenizeChat | llama_cpp.TokenizeContent | tei.TokenizeInputs,
    context: RequestContext,
) -> Any:
    """vLLM's with `prompt` or `messages`, llama.cpp's with `content`, and TEI's with `inputs`."""
    if type(request) is vllm.TokenizePrompt:  # To find that a model is not an instance of a class is slow.
        return vllm.tokenize(model, request, context)
    if isinstance(request, llama_cpp.TokenizeContent):
        return llama_cpp.tokenize(model, request, context)
    if isinstance(request, tei.TokenizeInputs):
        return tei.tokenize(model, request, context)
    return vllm.tokenize(model, request, context)


router = Router(route_class=vllm.VllmRoute, responses=ANY_ERROR, tags=["vLLM"])
router.add_api_route(
    "/tokenize", tokenize, methods=["POST"], response_model=replies.TokenizeReply, route_class_override=TokenizeRoute
)


@router.post("/detokenize", response_model=replies.DetokenizeReply)
def detokenize(model: Model, request: Detokenize, context: RequestContext) -> Reply:
    """One reply for two servers: vLLM's clients read `prompt`, and llama.cpp's `content`."""
    (prompt,) = cached_calls.decodings(model, [request.tokens], context, skip_special=False, param="tokens")
    raw = model.compiled.joined_bytes(request.tokens, context.settings.max_reply_text_bytes)
    return {"prompt": prompt, "content": raw.decode(errors="replace")}
