"""What vLLM's four render routes share: how a request's options are read, and the reply that holds them."""

from array import array
from collections.abc import Sequence
from typing import Any, TypeAlias

from pydantic import create_model

from tokenserve.base.fields import Json
from tokenserve.chat.chat import Chat
from tokenserve.engine.post_processor import Encoding
from tokenserve.errors import BatchTooLarge, InvalidField
from tokenserve.model.model import Model
from tokenserve.serving.http.dialects.vllm import VllmRoute
from tokenserve.serving.http.dialects.vllm_options import COMPLETIONS, RESPONSES, USUAL
from tokenserve.serving.http.dialects.vllm_requests import RenderRequest
from tokenserve.serving.http.dialects.vllm_sampling import as_json, sampling_for, usual_sampling
from tokenserve.serving.http.dialects.vllm_truncation import no_room_for_output
from tokenserve.serving.http.json_writer import fill_in
from tokenserve.serving.http.request import HttpRequest
from tokenserve.serving.http.routing import DeclaredRoute
from tokenserve.serving.operations.context import Request, RequestContext
from tokenserve.serving.operations.replies import Pairs, Reply

LONGEST_USUAL_OPTIONS = 512  # In bytes. They are kept as a cache's key.

Tokens: TypeAlias = "Encoding | array[int]"  # The ids alone will do if no offsets are wanted.


class RenderRoute(VllmRoute):
    def read(self, http_request: HttpRequest) -> Request:
        return _request_in(http_request, self.validate)

    def documented(self) -> DeclaredRoute:
        schema = self.schema
        options: Any = {name: (kind | None, None) for name, kind in schema.api.types.items() if kind is not Any}
        return self.documented_with(create_model(schema.__name__, __base__=schema, **options))


def _request_in(http_request: HttpRequest, validate: Any) -> RenderRequest:
    fields = http_request.json_fields()
    request: RenderRequest = validate(fields)
    api, offered_id = request.api, http_request.headers.get(b"x-request-id")
    if offered_id is not None and api is not RESPONSES:
        # The header wins over the body. Most often it is the id of the request in our log already.
        fields.pop("request_id", None)
        if (id := offered_id.decode("latin-1")) != http_request.state.id:
            vars(request)["options"] = api.checked(api.given_in(fields)) | {"request_id": id}
    if _has_any(fields, api.names):
        own = vars(request)
        if "options" not in own:
            given = api.given_in(fields)
            if USUAL.issuperset(given) and len(written := as_json(given)) <= LONGEST_USUAL_OPTIONS:
                own["usual_options"] = written
            else:
                own["options"] = api.checked(given)
        own["tool_choice"] = fields.get("tool_choice")  # The readers of chats look for it here.
    return request


def _has_any(fields: Json, names: frozenset[str]) -> bool:
    for name in fields:  # noqa: SIM110 (compiled, a loop is several times as quick)
        if name in names:
            return True
    return False


def completion_replies(
    model: Model, encodings: Sequence[Tokens], output: int, request: RenderRequest, context: RequestContext
) -> bytes | list[bytes]:
    defaults, name = model.loaded.info.files.sampling_defaults, request.model or model.name
    if options := request.options:
        sampling, id = sampling_for(COMPLETIONS, defaults, False, options), options.get("request_id", context.id)
    else:
        sampling, id = usual_sampling(COMPLETIONS, defaults, False, request.usual_options), context.id
    id = COMPLETIONS.id_prefix + id
    if len(encodings) == 1:
        return _reply(model, encodings[0], output, sampling.outline_in_list, id, name, None, None)
    if options and len(as_json(options)) * len(encodings) > (limit := context.settings.max_body_bytes):
        cause = f"the options are repeated for each of {len(encodings):,} prompts, which takes over {limit:,} bytes"
        raise BatchTooLarge(cause, remedy="send fewer prompts at a time", param="prompt", limit=limit)
    outline = sampling.outline
    return [_reply(model, each, output, outline, f"{id}-{at}", name, None, None) for at, each in enumerate(encodings)]


def chat_reply(
    model: Model,
    encoding: Tokens,
    output: int | None,
    request: RenderRequest,
    chat: Chat,
    context: RequestContext,
    as_if_cut_to: int | None = None,
    features: Reply | None = None,
) -> bytes:
    """vLLM works out the room for output from truncate_prompt_tokens, `as_if_cut_to`, even where it cuts nothing."""
    api, defaults, id = request.api, model.loaded.info.files.sampling_defaults, context.id
    may_call_tools = chat.tools is not None and not chat.forbids_calls
    if options := request.options:
        if "kv_transfer_params" in options and options["kv_transfer_params"].get("prompt_token_ids") is not None:
            cause = "kv_transfer_params.prompt_token_ids may take the place of the chat's own ids in vLLM"
            raise InvalidField(cause, remedy="leave it out", param="kv_transfer_params.prompt_token_ids")
        sampling = sampling_for(api, defaults, may_call_tools, options, model.loaded.chat.format.wraps_grammars)
        id = options.get("request_id", id)
        if api is not RESPONSES or "request_id" not in options:
            id = api.id_prefix + id
    else:
        sampling, id = usual_sampling(api, defaults, may_call_tools, request.usual_options), api.id_prefix + id
    output = sampling.default_output if output is None else output
    return _reply(model, encoding, output, sampling.outline, id, request.model or model.name, as_if_cut_to, features)


def _reply(
    model: Model,
    encoding: Tokens,
    output: int | None,
    outline: tuple[bytes, ...],
    id: str,
    name: str,
    as_if_cut_to: int | None,
    features: Reply | None,
) -> bytes:
    """A prompt must leave room for one token. The output is cut to the room there is, and is that by default."""
    ids, spans = (encoding, None) if isinstance(encoding, array) else (encoding.ids, encoding.spans)
    if not (tokens := len(ids)):
        raise InvalidField("the prompt has no tokens", param="prompt")
    if as_if_cut_to and 0 < as_if_cut_to < tokens:
        tokens = as_if_cut_to
    if (limit := model.max_model_len) is not None:
        if (room := limit - tokens) < 1:
            raise no_room_for_output(model, tokens)
        output = room if output is None or output > room else output
    return fill_in(outline, (id, ids, None if spans is None else Pairs(spans), features, output, name))
