"""vLLM's tokenize and render routes."""

import json
from array import array
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

from fastapi import APIRouter, Response
from pydantic import Field

from tokenserve.chat.value import Chat, read_chat_completion
from tokenserve.engine.template import Encoding
from tokenserve.errors import InvalidField, TokenserveError
from tokenserve.http.asgi import CurrentExchange, run_operation
from tokenserve.http.dialects.base import ANY_ERROR, Lenient
from tokenserve.http.problems import foreign_status, message_of
from tokenserve.http.routing import ForeignRoute
from tokenserve.library.model import Model
from tokenserve.operations import steps
from tokenserve.operations.caching import Item
from tokenserve.operations.context import DETAIL_FACTOR, ITEM_EFFORT, Context
from tokenserve.operations.replies import Pairs, Reply
from tokenserve.operations.requests import MESSAGE_EFFORT, PIECES_FACTOR, Ids, Object, Objects, Texts

ERROR_TYPES = {400: "BadRequestError", 404: "NotFoundError", 408: "RequestTimeoutError", 503: "ServiceUnavailableError"}
USUAL_END_TOKENS = ("<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>")


def error_shape(error: TokenserveError) -> tuple[int, Any]:
    status = foreign_status(error)
    if status == 401:
        return status, {"error": "Unauthorized"}
    kind = ERROR_TYPES.get(status, "InternalServerError")
    return status, {"error": {"message": message_of(error), "type": kind, "param": error.param, "code": status}}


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
    chat_template_kwargs: Object | None = None
    reasoning_effort: str | None = None

    def chat(self) -> Chat:
        return read_chat_completion(vars(self))

    def effort(self, size: int) -> int:
        return size + MESSAGE_EFFORT * len(self.messages)


class TokenizePrompt(Lenient):
    text_field: ClassVar = "prompt"

    prompt: str
    add_special_tokens: bool = True
    return_token_strs: bool | None = False

    def effort(self, size: int) -> int:
        return PIECES_FACTOR * size if self.return_token_strs else size


class TokenizeChat(ChatFields):
    return_token_strs: bool | None = False

    def chat(self) -> Chat:
        """This route lacks two steps of a generation request: it keeps empty tools, and ignores reasoning_content."""
        return replace(super().chat(), tools=self.tools, reasoning_alias=False)

    def effort(self, size: int) -> int:
        return super().effort(PIECES_FACTOR * size if self.return_token_strs else size)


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
    stream_options: Object | None = None
    cache_salt: str | None = None
    priority: int = 0


class RenderCompletion(Generation):
    text_field: ClassVar = "prompt"

    prompt: str | Texts | Ids | Annotated[list[Ids], Field(fail_fast=True)]
    add_special_tokens: bool = True

    def prompts(self) -> list[Any]:
        """Each is a text, or a list of ids."""
        given = self.prompt
        return [given] if isinstance(given, str) or not given or isinstance(given[0], int) else given

    def effort(self, size: int) -> int:
        items = 1 if type(self.prompt) is str else len(self.prompts())
        return (size + ITEM_EFFORT * items) * (DETAIL_FACTOR if self.return_token_offsets else 1)


class RenderChat(ChatFields, Generation):
    def effort(self, size: int) -> int:
        return super().effort(DETAIL_FACTOR * size if self.return_token_offsets else size)


router = APIRouter(route_class=VllmRoute, responses=ANY_ERROR, tags=["vLLM"])
info_router = APIRouter(responses=ANY_ERROR, tags=["vLLM"])


def tokenize(model: Model, request: TokenizePrompt | TokenizeChat, context: Context) -> Reply:
    text = request.prompt if isinstance(request, TokenizePrompt) else request.chat()
    add, spelled = request.add_special_tokens, bool(request.return_token_strs)
    (encoding,) = steps.encodings(model, [(text,)], context, add_special=add, parse_special=True, detailed=spelled)
    ids, pieces = encoding.ids, model.pieces(encoding.ids) if spelled else None
    return {"count": len(ids), "max_model_len": model.max_model_len, "tokens": ids, "token_strs": pieces}


@router.post("/v1/completions/render")
def render_completions(model: Model, request: RenderCompletion, context: Context) -> list[Reply]:
    """A completion request's prompts as ids, one object for each."""
    prompts = request.prompts()
    if isinstance(prompts[0], str):
        encodings = _encodings(model, [*zip(prompts)], request, context)
    else:
        steps.decodings(model, prompts, context, skip_special=True, param="prompt[{}]")
        encodings = [Encoding(array("I", ids)) for ids in prompts]
    return [_rendered(model, encoding, request, context) for encoding in encodings]


@router.post("/v1/chat/completions/render")
def render_chat(model: Model, request: RenderChat, context: Context) -> Reply:
    """A chat request as ids."""
    (encoding,) = _encodings(model, [(request.chat(),)], request, context)
    return _rendered(model, encoding, request, context)


def _encodings(
    model: Model, items: list[Item], request: RenderCompletion | RenderChat, context: Context
) -> list[Encoding]:
    return steps.encodings(
        model,
        items,
        context,
        add_special=request.add_special_tokens,
        parse_special=True,
        offsets="char" if request.return_token_offsets else None,
    )


def _rendered(model: Model, encoding: Encoding, request: Generation, context: Context) -> Reply:
    window, output = model.max_model_len, request.max_completion_tokens or request.max_tokens
    if (kept := request.truncate_prompt_tokens) == -1:
        kept = window and window - 1
    if kept is not None:
        encoding = encoding.first(kept) if request.truncation_side == "right" else encoding.last(kept)
    if request.use_beam_search:
        raise InvalidField("beam search cannot be rendered", param="use_beam_search")
    if not encoding.ids:
        raise InvalidField("the prompt has no tokens", param="prompt")
    if window and len(encoding.ids) > window:
        raise _over_window("prompt", len(encoding.ids), window)
    if window and output and output > window:
        raise _over_window("max_tokens", output, window)
    sampling: Reply = {}
    for name, value in (("max_tokens", output), ("temperature", request.temperature), ("top_p", request.top_p)):
        if value is not None:
            sampling[name] = value
    return {
        "request_id": context.id,
        "token_ids": encoding.ids,
        "sampling_params": sampling,
        "model": request.model or model.name,
        "features": None,
        "token_offsets": None if encoding.spans is None else Pairs(encoding.spans),
        "stream": request.stream,
        "stream_options": request.stream_options,
        "cache_salt": request.cache_salt,
        "priority": request.priority,
    }


def _over_window(param: str, tokens: int, window: int) -> InvalidField:
    return InvalidField(f"{param} is {tokens:,} tokens, and this model's max_model_len is {window:,}", param=param)


@info_router.get("/tokenizer_info")
async def tokenizer_info(exchange: CurrentExchange, model: str | None = None) -> Response:
    """The model's tokenizer_config.json, with tokens as strings."""
    exchange.error_shape = error_shape
    info = run_operation(exchange, _tokenizer_info, Lenient(model=model))
    # A config may hold Infinity, which is not JSON.
    finite = json.loads(json.dumps(info), parse_constant=lambda _: None)
    return Response(json.dumps(finite), media_type="application/json")


def _tokenizer_info(model: Model, request: Lenient, context: Context) -> Reply:
    files, special = model.origin.files, model.special_tokens
    info = {
        "tokenizer_class": "TokenizersBackend",
        "eos_token": next((t for t in USUAL_END_TOKENS if t in special), None),
    }
    info |= {key: value for key, value in files.config.items() if not key.endswith("_file")}
    if template := files.chat_templates.get("default"):
        info["chat_template"] = template
    return info
