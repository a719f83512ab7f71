"""vLLM's render routes, which give the ids that its engine would be sent for a generation request."""

from array import array
from typing import Annotated, Any, Literal

from pydantic import Field

from tokenserve.chat.parts import image_parts
from tokenserve.engine.batches.padding import Side
from tokenserve.engine.post_processor import Encoding
from tokenserve.errors import InvalidField, TextTooLong
from tokenserve.model.model import Model
from tokenserve.serving.http.dialects import replies, vllm_options
from tokenserve.serving.http.dialects.vllm import ChatFields
from tokenserve.serving.http.dialects.vllm_images import ImageFields, encoding_and_features
from tokenserve.serving.http.dialects.vllm_reply import RenderRequest, RenderRoute, chat_reply, completion_replies
from tokenserve.serving.http.dialects.vllm_sampling import as_json
from tokenserve.serving.http.dialects.vllm_truncation import ALL_THAT_FITS, check_fits, tokens_to_keep, truncated
from tokenserve.serving.http.routes.replies import ANY_ERROR
from tokenserve.serving.http.routing import Router
from tokenserve.serving.operations import cached_calls
from tokenserve.serving.operations.caching import Item
from tokenserve.serving.operations.context import DETAIL_FACTOR, ITEM_WORK, RequestContext
from tokenserve.serving.operations.replies import Reply
from tokenserve.serving.operations.requests import MESSAGE_WORK, Ids, Object, Objects, Texts

OutputLimit = Annotated[int, Field(ge=0, lt=1 << 31)]
COMPLETION_OUTPUT = 16  # The Completions API's own default, which wins over the model's.


class CompletionFields(RenderRequest):
    max_tokens: OutputLimit | None = None
    truncate_prompt_tokens: int | None = Field(None, ge=ALL_THAT_FITS, lt=1 << 31)
    truncation_side: Side | None = None
    return_token_offsets: bool | None = False
    use_beam_search: bool = False


class RenderCompletion(CompletionFields):
    api = vllm_options.COMPLETIONS

    prompt: str | Texts | Ids | Annotated[list[Ids], Field(fail_fast=True)]
    suffix: str | None = None
    add_special_tokens: bool = True

    def echoes(self) -> bool:
        return bool(self.options and self.options.get("echo"))

    def prompts(self) -> list[Any]:
        """Each is a text, or a list of ids."""
        given = self.prompt
        return [given] if isinstance(given, str) or not given or isinstance(given[0], int) else given

    def estimated_work(self, size: int) -> int:
        items = 1 if type(self.prompt) is str else len(self.prompts())
        each = ITEM_WORK + len(self.suffix or "")
        if items > 1 and self.options:
            each += len(as_json(self.options))
        return (size + each * items) * (DETAIL_FACTOR if self.return_token_offsets else 1)


class RenderChat(ChatFields, CompletionFields):
    api = vllm_options.CHAT_COMPLETIONS

    max_completion_tokens: OutputLimit | None = None

    def estimated_work(self, size: int) -> int:
        return super().estimated_work(DETAIL_FACTOR * size if self.return_token_offsets else size)


class ToolsAndTemplate(RenderRequest, ImageFields):
    tools: Objects | None = None
    chat_template: str | None = None
    chat_template_kwargs: Object | None = None


class RenderMessages(ToolsAndTemplate):
    api = vllm_options.MESSAGES

    messages: Objects
    system: str | list[Any] | None = None
    max_tokens: OutputLimit | None = None
    thinking: Object | None = None
    output_config: Object | None = None

    def estimated_work(self, size: int) -> int:
        return 2 * size + MESSAGE_WORK * len(self.messages)


class RenderResponses(ToolsAndTemplate):
    api = vllm_options.RESPONSES

    input: str | list[Any]
    instructions: str | None = None
    max_output_tokens: OutputLimit | None = None
    reasoning: Object | None = None
    truncation: Literal["auto", "disabled"] | None = None
    previous_response_id: str | None = Field(None, description="Refused, like the next three: nothing is stored.")
    conversation: Any = None
    prompt: Any = None
    previous_input_messages: Any = None

    def estimated_work(self, size: int) -> int:
        return 2 * size + (0 if isinstance(self.input, str) else MESSAGE_WORK * len(self.input))


router = Router(route_class=RenderRoute, responses=ANY_ERROR, tags=["vLLM"])


@router.post("/v1/completions/render", response_model=list[replies.RenderReply])
def render_completions(model: Model, request: RenderCompletion, context: RequestContext) -> list[Reply]:
    """A completion request's prompts as ids, one object for each."""
    prompts = request.prompts()
    if request.suffix is not None:
        prompts = _with_suffix(model, prompts, request, context)
    if isinstance(prompts[0], str):
        encodings = _encodings(model, [*zip(prompts)], request, context, request.add_special_tokens)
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
def render_chat(model: Model, request: RenderChat, context: RequestContext) -> Reply:
    """A Chat Completions request as ids."""
    items: list[Item] = [(chat := request.chat(),)]
    output = request.max_completion_tokens or request.max_tokens
    if image_parts(chat):
        kept = tokens_to_keep(model, request.truncate_prompt_tokens)
        encoding, features = encoding_and_features(model, chat, request, context, kept, request.truncation_side)
        output = _output_of(model, request, output)
        return chat_reply(model, encoding, output, request, chat, context) | {"features": features}
    if model.loaded.chat.format.skips_length_rules:
        (encoding,) = cached_calls.encodings(
            model, items, context, offsets="char" if request.return_token_offsets else None
        )
        return chat_reply(model, encoding, output, request, chat, context, request.truncate_prompt_tokens)
    (encoding,) = _encodings(model, items, request, context, model.loaded.chat.adds_special_tokens(chat))
    return chat_reply(model, encoding, _output_of(model, request, output), request, chat, context)


@router.post("/v1/messages/render", response_model=replies.RenderReply)
def render_messages(model: Model, request: RenderMessages, context: RequestContext) -> Reply:
    """A request to Anthropic's Messages API as ids."""
    chat = model.loaded.chat.read(vars(request), "anthropic", context.budget)
    if image_parts(chat):
        check_fits(model, "max_tokens", request.max_tokens)
        encoding, features = encoding_and_features(model, chat, request, context)
        return chat_reply(model, encoding, request.max_tokens, request, chat, context) | {"features": features}
    add_special = model.loaded.chat.adds_special_tokens(chat)
    (encoding,) = cached_calls.encodings(model, [(chat,)], context, add_special=add_special)
    if not model.loaded.chat.format.skips_length_rules:
        check_fits(model, "max_tokens", request.max_tokens)
    return chat_reply(model, encoding, request.max_tokens, request, chat, context)


@router.post("/v1/responses/render", response_model=replies.RenderReply)
def render_responses(model: Model, request: RenderResponses, context: RequestContext) -> Reply:
    """A request to OpenAI's Responses API as ids."""
    chat = model.loaded.chat.read(vars(request), "openai-responses", context.budget)
    if image_parts(chat):
        check_fits(model, "max_output_tokens", request.max_output_tokens)
        kept = tokens_to_keep(model, ALL_THAT_FITS) if request.truncation == "auto" else None
        encoding, features = encoding_and_features(model, chat, request, context, kept, param="truncation")
        return chat_reply(model, encoding, request.max_output_tokens, request, chat, context) | {"features": features}
    add_special = model.loaded.chat.adds_special_tokens(chat)
    (encoding,) = cached_calls.encodings(model, [(chat,)], context, add_special=add_special)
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
    model: Model, items: list[Item], request: CompletionFields, context: RequestContext, add_special: bool
) -> list[Encoding]:
    parse = model.loaded.chat.format.parses_plain_prompts
    offsets: Literal["char"] | None = "char" if request.return_token_offsets else None
    if request.truncate_prompt_tokens is None:
        return cached_calls.encodings(
            model, items, context, add_special=add_special, parse_special=parse, offsets=offsets
        )
    kept = tokens_to_keep(model, request.truncate_prompt_tokens)
    encodings = cached_calls.encodings(model, items, context, parse_special=parse, offsets=offsets)
    return truncated(model, encodings, kept, request.truncation_side, add_special)


def _output_of(model: Model, request: CompletionFields, output: int | None) -> int | None:
    if request.use_beam_search:
        raise InvalidField("beam search cannot be rendered", param="use_beam_search")
    check_fits(model, "max_tokens", output)
    return output
