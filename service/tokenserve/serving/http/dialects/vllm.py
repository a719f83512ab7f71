"""vLLM's tokenize routes, and what its render routes share with them."""

import json
from typing import Any

from starlette.responses import PlainTextResponse, Response

from tokenserve.chat.chat import Chat
from tokenserve.chat.formats.base import ChatFormat
from tokenserve.chat.formats.harmony.format import HarmonyFormat
from tokenserve.chat.formats.harmony.turns import has_unreadable_parts
from tokenserve.chat.images.image import refuse_image_options
from tokenserve.chat.parts import image_parts
from tokenserve.chat.wire.completions import read_chat_completion
from tokenserve.errors import TokenserveError
from tokenserve.model.model import Model
from tokenserve.serving.http.asgi import CurrentRequest, CurrentRunner, run_operation
from tokenserve.serving.http.body_route import ForeignRoute
from tokenserve.serving.http.dialects import replies
from tokenserve.serving.http.dialects.base import DialectRequest
from tokenserve.serving.http.dialects.vllm_images import ImageFields
from tokenserve.serving.http.error_replies import foreign_status, message_of
from tokenserve.serving.http.routes.replies import ANY_ERROR
from tokenserve.serving.http.routes.status import health
from tokenserve.serving.http.routing import Router
from tokenserve.serving.operations import cached_calls
from tokenserve.serving.operations.caching import Text
from tokenserve.serving.operations.context import RequestContext
from tokenserve.serving.operations.replies import Reply
from tokenserve.serving.operations.requests import MESSAGE_WORK, PIECES_FACTOR, Object, Objects

VLLM_VERSION = "0.35.0"
# vLLM asks for no key on these.
OPEN_PATHS = frozenset({"/ping", "/version"})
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


class ChatFields(ImageFields):
    messages: Objects
    add_special_tokens: bool = False
    add_generation_prompt: bool = True
    continue_final_message: bool = False
    tools: Objects | None = None
    documents: Objects | None = None
    chat_template: str | None = None
    chat_template_kwargs: Object | None = None
    reasoning_effort: str | None = None
    response_format: Object | None = None

    def chat(self) -> Chat:
        chat = read_chat_completion(vars(self))
        chat.add_special_tokens = self.add_special_tokens
        return chat

    def estimated_work(self, size: int) -> int:
        return size + MESSAGE_WORK * len(self.messages)


class TokenizePrompt(DialectRequest):
    prompt: str
    add_special_tokens: bool = True
    return_token_strs: bool | None = False

    def estimated_work(self, size: int) -> int:
        return PIECES_FACTOR * size if self.return_token_strs else size


class TokenizeChat(ChatFields):
    return_token_strs: bool | None = False

    def chat_for(self, chat_format: ChatFormat) -> Chat:
        """This route lacks three steps of a generation request."""
        chat = self.chat()
        chat.tools = self.tools  # An empty list is not taken for none.
        if not chat_format.reads_reasoning_content:  # That field is not renamed to reasoning.
            chat.messages = [
                each | {"reasoning_content": None} if "reasoning_content" in each else each for each in chat.messages
            ]
        elif chat_format.prefers_null_reasoning:
            chat.messages = [
                each | {"reasoning_content": None} if "reasoning" in each else each for each in chat.messages
            ]
        if isinstance(chat_format, HarmonyFormat):  # A message that cannot be read is not refused, but left empty.
            chat.messages = [
                each | {"content": None}
                if type(each.get("content")) is list and has_unreadable_parts(each, at)
                else each
                for at, each in enumerate(chat.messages)
            ]
        return chat

    def estimated_work(self, size: int) -> int:
        return super().estimated_work(PIECES_FACTOR * size if self.return_token_strs else size)


info_router = Router(responses=ANY_ERROR, tags=["vLLM"])


def tokenize(model: Model, request: TokenizePrompt | TokenizeChat, context: RequestContext) -> Reply:
    text: Text
    if type(request) is TokenizePrompt:
        text, add = request.prompt, request.add_special_tokens
    else:
        assert isinstance(request, TokenizeChat)
        context.check_batch(len(request.messages), "messages")
        text = request.chat_for(model.loaded.chat.format)
        add = model.loaded.chat.adds_special_tokens(text)
        if (request.mm_processor_kwargs or request.media_io_kwargs) and image_parts(text):
            refuse_image_options(vars(request))
    parse = model.loaded.chat.format.parses_plain_prompts
    if request.return_token_strs:
        (encoding,) = cached_calls.encodings(
            model, [(text,)], context, add_special=add, parse_special=parse, detailed=True
        )
        ids, pieces = encoding.ids, model.pieces(encoding.ids)
    else:
        ids, pieces = cached_calls.ids_of(model, text, context, add, parse), None
    return {"count": len(ids), "max_model_len": model.max_model_len, "tokens": ids, "token_strs": pieces}


@info_router.get("/tokenizer_info", response_model=replies.TokenizerInfo)
async def tokenizer_info(http_request: CurrentRequest, model: str | None = None) -> Response:
    """The model's tokenizer_config.json, with tokens as strings."""
    http_request.error_shape = error_shape
    info = run_operation(http_request, _tokenizer_info, DialectRequest(model=model))
    # A config may hold Infinity, which is not JSON.
    finite = json.loads(json.dumps(info), parse_constant=lambda _: None)
    return Response(json.dumps(finite), media_type="application/json")


@info_router.get("/version", response_model=replies.Version)
async def version() -> Any:
    """The release of vLLM that these routes follow, for a client that chooses what to send by it."""
    return {"version": VLLM_VERSION}


@info_router.post("/ping", include_in_schema=False)
@info_router.get("/ping", response_class=PlainTextResponse)
async def ping(runner: CurrentRunner) -> Response:
    """/health with an empty body, under the name that SageMaker probes."""
    await health(runner)
    return PlainTextResponse()


def _tokenizer_info(model: Model, request: DialectRequest, context: RequestContext) -> Reply:
    files, special = model.loaded.info.files, model.special_tokens
    info = {
        "tokenizer_class": "TokenizersBackend",
        "eos_token": next((t for t in USUAL_END_TOKENS if t in special), None),
    }
    info |= {key: value for key, value in files.config.items() if not key.endswith("_file")}
    if template := files.chat_templates.get("default"):
        info["chat_template"] = template
    return info
