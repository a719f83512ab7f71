"""vLLM's tokenize and render routes."""

import json
from array import array
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Response
from pydantic import Field

from tokenserve.catalog.registry import Model
from tokenserve.chat.renderer import Chat
from tokenserve.core.operations import Pairs
from tokenserve.core.requests import EncodeOptions, Ids, Objects, Texts
from tokenserve.core.service import Encoded
from tokenserve.engine.template import Encoding
from tokenserve.errors import InvalidField, TokenserveError
from tokenserve.http.dialects.base import ANY_ERROR, Lenient, served_model
from tokenserve.http.exchange import CurrentExchange, Exchange
from tokenserve.http.problems import foreign_status
from tokenserve.http.routing import ForeignRoute

ERROR_TYPES = {400: "BadRequestError", 404: "NotFoundError", 408: "RequestTimeoutError", 503: "ServiceUnavailableError"}
USUAL_END_TOKENS = ("<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>")


def error_shape(error: TokenserveError) -> tuple[int, Any]:
    status = foreign_status(error)
    if status == 401:
        return status, {"error": "Unauthorized"}
    kind = ERROR_TYPES.get(status, "InternalServerError")
    return status, {"error": {"message": error.message, "type": kind, "param": error.param, "code": status}}


class VllmRoute(ForeignRoute):
    error_shape = error_shape


class ChatFields(Lenient):
    messages: Objects
    add_special_tokens: bool = False
    add_generation_prompt: bool = True
    continue_final_message: bool = False
    tools: Objects | None = None
    documents: Objects | None = None
    chat_template: str | None = None
    chat_template_kwargs: dict[str, Any] | None = None
    reasoning_effort: str | None = None

    def chat(self, is_generation: bool) -> Chat:
        """A generation request has two steps that /tokenize lacks: reasoning_content, and no empty tools."""
        if self.chat_template is not None:
            raise InvalidField("templates come only from the operator, never from a request", param="chat_template")
        arguments = dict(self.chat_template_kwargs or {})
        if self.documents is not None:
            arguments["documents"] = self.documents
        if self.reasoning_effort is not None:
            arguments["reasoning_effort"] = self.reasoning_effort
            arguments.setdefault("enable_thinking", self.reasoning_effort != "none")
        tools = (self.tools or None) if is_generation else self.tools
        return Chat(
            self.messages, tools, self.add_generation_prompt, self.continue_final_message, arguments, is_generation
        )


class TokenizePrompt(Lenient):
    prompt: str
    add_special_tokens: bool = True
    return_token_strs: bool | None = False


class TokenizeChat(ChatFields):
    return_token_strs: bool | None = False


class Generation(Lenient):
    max_tokens: int | None = Field(None, ge=0, lt=1 << 31)
    max_completion_tokens: int | None = Field(None, ge=0, lt=1 << 31)
    temperature: float | None = None
    top_p: float | None = None
    truncate_prompt_tokens: int | None = Field(None, ge=-1, lt=1 << 31)
    truncation_side: Literal["left", "right"] | None = None
    return_token_offsets: bool | None = False
    use_beam_search: bool = False
    stream: bool | None = False
    stream_options: dict[str, Any] | None = None
    cache_salt: str | None = None
    priority: int = 0


class RenderCompletion(Generation):
    prompt: str | Texts | Ids | Annotated[list[Ids], Field(fail_fast=True)]
    add_special_tokens: bool = True


class RenderChat(ChatFields, Generation):
    pass


router = APIRouter(route_class=VllmRoute, responses=ANY_ERROR, tags=["vLLM"])
info_router = APIRouter(responses=ANY_ERROR, tags=["vLLM"])


async def _encoded(exchange: Exchange, model: Model, texts: list[str], add: bool, **more: Any) -> list[Encoded]:
    options = EncodeOptions(add_special_tokens=add, parse_special_tokens=True, **more)
    return await exchange.service.encode(exchange.call, model, texts, options)


async def tokenize(body: TokenizePrompt | TokenizeChat, exchange: Exchange) -> Any:
    model = served_model(exchange, body.model)
    text = body.prompt if isinstance(body, TokenizePrompt) else await exchange.render(model, body.chat(False))
    (result,) = await _encoded(exchange, model, [text], body.add_special_tokens, pieces=bool(body.return_token_strs))
    ids = result.encoding.ids
    return {"count": len(ids), "max_model_len": model.max_model_len, "tokens": ids, "token_strs": result.pieces}


@router.post("/v1/completions/render")
async def render_completions(body: RenderCompletion, exchange: CurrentExchange) -> Any:
    """A completion request's prompts as ids, one object for each."""
    model, given = served_model(exchange, body.model), body.prompt
    prompts: list[Any] = [given] if isinstance(given, str) or not given or isinstance(given[0], int) else given
    if isinstance(prompts[0], str):
        unit = "char" if body.return_token_offsets else None
        encodings = [
            each.encoding for each in await _encoded(exchange, model, prompts, body.add_special_tokens, offsets=unit)
        ]
    else:
        await exchange.service.decode(exchange.call, model, prompts, True, "prompt[{}]")
        encodings = [Encoding(array("I", ids)) for ids in prompts]
    return [_rendered(body, exchange, model, encoding) for encoding in encodings]


@router.post("/v1/chat/completions/render")
async def render_chat(body: RenderChat, exchange: CurrentExchange) -> Any:
    """A chat request as ids."""
    model = served_model(exchange, body.model)
    prompt, unit = await exchange.render(model, body.chat(True)), "char" if body.return_token_offsets else None
    (result,) = await _encoded(exchange, model, [prompt], body.add_special_tokens, offsets=unit)
    return _rendered(body, exchange, model, result.encoding)


def _rendered(body: Generation, exchange: Exchange, model: Model, encoding: Encoding) -> dict[str, Any]:
    window, kept, output = (
        model.max_model_len,
        body.truncate_prompt_tokens,
        body.max_completion_tokens or body.max_tokens,
    )
    if kept == -1:
        kept = window and window - 1
    if kept is not None:
        encoding = encoding.first(kept) if body.truncation_side == "right" else encoding.last(kept)
    if body.use_beam_search:
        raise InvalidField("beam search cannot be rendered", param="use_beam_search")
    if not encoding.ids:
        raise InvalidField("the prompt has no tokens", param="prompt")
    for param, tokens in (("prompt", len(encoding.ids)), ("max_tokens", output or 0)):
        if window and tokens > window:
            raise InvalidField(
                f"{param} is {tokens:,} tokens, and this model's max_model_len is {window:,}", param=param
            )
    sampling = {"max_tokens": output, "temperature": body.temperature, "top_p": body.top_p}
    return {
        "request_id": exchange.call.id.decode(),
        "token_ids": encoding.ids,
        "sampling_params": {key: value for key, value in sampling.items() if value is not None},
        "model": body.model or model.name,
        "features": None,
        "token_offsets": None if encoding.spans is None else Pairs(encoding.spans),
        "stream": body.stream,
        "stream_options": body.stream_options,
        "cache_salt": body.cache_salt,
        "priority": body.priority,
    }


@info_router.get("/tokenizer_info")
async def tokenizer_info(exchange: CurrentExchange, model: str | None = None) -> Response:
    """The model's tokenizer_config.json, with tokens as strings."""
    exchange.error_shape = error_shape
    vocabulary = served_model(exchange, model).vocabulary
    special = vocabulary.tokenizer.special_tokens
    info = {
        "tokenizer_class": "TokenizersBackend",
        "eos_token": next((t for t in USUAL_END_TOKENS if t in special), None),
    }
    info |= {key: value for key, value in vocabulary.description.config.items() if not key.endswith("_file")}
    if template := vocabulary.chat_templates.get("default"):
        info["chat_template"] = template
    # A config may hold Infinity, which is not JSON.
    return Response(
        json.dumps(json.loads(json.dumps(info), parse_constant=lambda _: None)), media_type="application/json"
    )
