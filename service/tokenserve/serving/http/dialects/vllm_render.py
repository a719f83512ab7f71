"""vLLM's render routes, which give the ids that its engine would be sent for a generation request."""

from array import array
from collections.abc import Sequence
from typing import Any, Literal

from tokenserve.chat.parts import image_parts
from tokenserve.engine.post_processor import Encoding
from tokenserve.errors import InvalidField, TextTooLong
from tokenserve.model.model import Model
from tokenserve.serving.http.dialects import replies
from tokenserve.serving.http.dialects.vllm_images import encoding_and_features
from tokenserve.serving.http.dialects.vllm_reply import RenderRoute, Tokens, chat_reply, completion_replies
from tokenserve.serving.http.dialects.vllm_requests import (
    CompletionFields,
    RenderChat,
    RenderCompletion,
    RenderMessages,
    RenderResponses,
)
from tokenserve.serving.http.dialects.vllm_truncation import ALL_THAT_FITS, check_fits, tokens_to_keep, truncated
from tokenserve.serving.http.routes.replies import ANY_ERROR
from tokenserve.serving.http.routing import Router
from tokenserve.serving.operations import cached_calls
from tokenserve.serving.operations.caching import Item, Text
from tokenserve.serving.operations.context import RequestContext

COMPLETION_OUTPUT = 16  # The Completions API's own default, which wins over the model's.

router = Router(route_class=RenderRoute, responses=ANY_ERROR, tags=["vLLM"])


@router.post("/v1/completions/render", response_model=list[replies.RenderReply])
def render_completions(model: Model, request: RenderCompletion, context: RequestContext) -> bytes | list[bytes]:
    """A completion request's prompts as ids, one object for each."""
    prompts: list[Any] = [prompt] if type(prompt := request.prompt) is str else request.prompts()
    if request.suffix is not None:
        prompts = _with_suffix(model, prompts, request, context)
    if isinstance(prompts[0], str):
        encodings = _encodings(model, prompts, request, context, request.add_special_tokens)
    else:
        cached_calls.decodings(model, prompts, context, skip_special=True, param="prompt[{}]")
        kept = tokens_to_keep(model, request.truncate_prompt_tokens)
        encodings = truncated(model, [Encoding(array("I", ids)) for ids in prompts], kept, request.truncation_side)
    if (output := _output_of(model, request, request.max_tokens)) is None:
        output = COMPLETION_OUTPUT
    elif not output and request.echoes():
        output = 1  # The engine cannot be asked for none.
    return completion_replies(model, encodings, output, request, context)


@router.post("/v1/chat/completions/render", response_model=replies.RenderReply)
def render_chat(model: Model, request: RenderChat, context: RequestContext) -> bytes:
    """A Chat Completions request as ids."""
    chat, renderer = request.chat(), model.loaded.chat
    output = request.max_completion_tokens or request.max_tokens
    if image_parts(chat):
        kept = tokens_to_keep(model, request.truncate_prompt_tokens)
        encoding, features = encoding_and_features(model, chat, request, context, kept, request.truncation_side)
        output = _output_of(model, request, output)
        return chat_reply(model, encoding, output, request, chat, context, None, features)
    if renderer.format.skips_length_rules:
        (encoding,) = cached_calls.encodings(
            model, [(chat,)], context, offsets="char" if request.return_token_offsets else None
        )
        return chat_reply(model, encoding, output, request, chat, context, request.truncate_prompt_tokens)
    (tokens,) = _encodings(model, [chat], request, context, renderer.adds_special_tokens(chat))
    return chat_reply(model, tokens, _output_of(model, request, output), request, chat, context)


@router.post("/v1/messages/render", response_model=replies.RenderReply)
def render_messages(model: Model, request: RenderMessages, context: RequestContext) -> bytes:
    """A request to Anthropic's Messages API as ids."""
    chat = model.loaded.chat.read(vars(request), "anthropic", context.budget)
    if image_parts(chat):
        check_fits(model, "max_tokens", request.max_tokens)
        encoding, features = encoding_and_features(model, chat, request, context)
        return chat_reply(model, encoding, request.max_tokens, request, chat, context, None, features)
    add_special = model.loaded.chat.adds_special_tokens(chat)
    ids = cached_calls.ids_of(model, chat, context, add_special, False)
    if not model.loaded.chat.format.skips_length_rules:
        check_fits(model, "max_tokens", request.max_tokens)
    return chat_reply(model, ids, request.max_tokens, request, chat, context)


@router.post("/v1/responses/render", response_model=replies.RenderReply)
def render_responses(model: Model, request: RenderResponses, context: RequestContext) -> bytes:
    """A request to OpenAI's Responses API as ids."""
    chat = model.loaded.chat.read(vars(request), "openai-responses", context.budget)
    if image_parts(chat):
        check_fits(model, "max_output_tokens", request.max_output_tokens)
        kept = tokens_to_keep(model, ALL_THAT_FITS) if request.truncation == "auto" else None
        encoding, features = encoding_and_features(model, chat, request, context, kept, param="truncation")
        return chat_reply(model, encoding, request.max_output_tokens, request, chat, context, None, features)
    add_special = model.loaded.chat.adds_special_tokens(chat)
    encoding = Encoding(cached_calls.ids_of(model, chat, context, add_special, False))
    if request.truncation == "auto":
        (encoding,) = truncated(model, [encoding], tokens_to_keep(model, ALL_THAT_FITS))
    check_fits(model, "max_output_tokens", request.max_output_tokens)
    return chat_reply(model, encoding, request.max_output_tokens, request, chat, context)


def _with_suffix(model: Model, prompts: list[Any], request: RenderCompletion, context: RequestContext) -> list[str]:
    suffix = request.suffix or ""
    if not isinstance(prompts[0], str) or request.echoes() or request.truncate_prompt_tokens is not None:
        raise InvalidField("suffix needs a prompt of text, with no echo and no truncation", param="suffix")
    if len(suffix) * len(prompts) > (limit := context.settings.max_text_bytes):
        raise TextTooLong(limit=limit)
    return [model.loaded.chat.format.infill(prompt, suffix) for prompt in prompts]


def _encodings(
    model: Model, texts: list[Text], request: CompletionFields, context: RequestContext, add_special: bool
) -> Sequence[Tokens]:
    parse = model.loaded.chat.format.parses_plain_prompts
    offsets: Literal["char"] | None = "char" if request.return_token_offsets else None
    is_whole = request.truncate_prompt_tokens is None
    if is_whole and offsets is None and len(texts) == 1:
        return [cached_calls.ids_of(model, texts[0], context, add_special, parse)]
    items: list[Item] = [*zip(texts)]
    if is_whole:
        return cached_calls.encodings(
            model, items, context, add_special=add_special, parse_special=parse, offsets=offsets
        )
    kept = tokens_to_keep(model, request.truncate_prompt_tokens)
    encodings = cached_calls.encodings(model, items, context, parse_special=parse, offsets=offsets)
    return truncated(model, encodings, kept, request.truncation_side, add_special)


def _output_of(model: Model, request: CompletionFields, output: int | None) -> int | None:
    if request.use_beam_search:
        raise InvalidField("beam search cannot be rendered", param="use_beam_search")
    if output:
        check_fits(model, "max_tokens", output)
    return output
