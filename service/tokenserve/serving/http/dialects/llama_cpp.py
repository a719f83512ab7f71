"""llama.cpp's server."""

from array import array
from typing import Annotated, Any

from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator

from tokenserve.base.validation import checked_slices
from tokenserve.errors import TokenserveError, TooManyTokens
from tokenserve.formats.end_tokens import added_end_ids
from tokenserve.model.model import Model
from tokenserve.serving.http.body_route import ForeignRoute
from tokenserve.serving.http.dialects import replies
from tokenserve.serving.http.dialects.base import TokenizerJsonRequest
from tokenserve.serving.http.dialects.vllm import ChatFields
from tokenserve.serving.http.error_replies import foreign_status, message_of
from tokenserve.serving.http.routes.replies import ANY_ERROR
from tokenserve.serving.http.routing import Router
from tokenserve.serving.operations import cached_calls
from tokenserve.serving.operations.caching import Item
from tokenserve.serving.operations.context import ITEM_WORK, RequestContext
from tokenserve.serving.operations.replies import LazyList, Reply
from tokenserve.serving.operations.requests import PIECES_FACTOR

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    404: "not_found_error",
    503: "unavailable_error",
}


def error_shape(error: TokenserveError) -> tuple[int, Any]:
    status = foreign_status(error)
    return status, {
        "error": {"code": status, "message": message_of(error), "type": ERROR_TYPES.get(status, "server_error")}
    }


class LlamaCppRoute(ForeignRoute):
    error_shape = error_shape


def _in_slices(items: Any, check: ValidatorFunctionWrapHandler) -> Any:
    return [item for part in checked_slices(items, check) for item in part] if isinstance(items, list) else check(items)


class TokenizeContent(TokenizerJsonRequest):
    content: str | Annotated[list[str | int], Field(fail_fast=True), WrapValidator(_in_slices)]
    add_special: bool = False
    parse_special: bool = True
    with_pieces: bool = False

    def items(self) -> list[str | int]:
        return [self.content] if isinstance(self.content, str) else self.content

    def estimated_work(self, size: int) -> int:
        return (PIECES_FACTOR * size if self.with_pieces else size) + ITEM_WORK * len(self.items())


router = Router(route_class=LlamaCppRoute, responses=ANY_ERROR, tags=["llama.cpp"])


def tokenize(model: Model, request: TokenizeContent, context: RequestContext) -> Reply:
    """A list is one sequence of texts and ids. Only a text that opens it gets special tokens."""
    items = request.items()
    if given_ids := [item for item in items if isinstance(item, int)]:
        cached_calls.decodings(model, [given_ids], context, skip_special=True, param="content")
    texts: list[Item] = [(item,) for item in items if isinstance(item, str)]
    encodings = iter(cached_calls.encodings(model, texts, context, parse_special=request.parse_special))
    ids = array("I")
    for at, item in enumerate(items):
        if isinstance(item, int):
            ids.append(item)
        else:
            part = next(encodings)
            ids += (model.compiled.with_special_tokens(part) if request.add_special and at == 0 else part).ids
    if not request.with_pieces:
        return {"tokens": ids}
    if len(ids) > (limit := context.settings.max_detailed_tokens):
        raise TooManyTokens(limit=limit)
    listed = {id: {"id": id, "piece": _piece(model.token_bytes(id))} for id in set(ids)}
    return {"tokens": LazyList(map(listed.__getitem__, ids))}


def _piece(raw: bytes) -> str | list[int]:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return list(raw)


@router.post("/apply-template", response_model=replies.ApplyTemplateReply)
def apply_template(model: Model, request: ChatFields, context: RequestContext) -> Reply:
    """A chat as text, without the BOS and EOS that tokenizing it with add_special puts back."""
    bos, eos = ("".join(model.pieces(ids)) for ids in added_end_ids(model.loaded.info.files.pipeline))
    context.check_batch(len(request.messages), "messages")
    renderer = model.loaded.chat
    prompt = model.compiled.spell(renderer.render(request.chat(), context.budget, renderer.llama_cpp_format))
    return {"prompt": prompt.removeprefix(bos).removesuffix(eos)}
