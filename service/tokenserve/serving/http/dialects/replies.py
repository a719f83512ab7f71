"""The schemas of the other servers' replies. They document; the routes write the JSON themselves."""

from typing import Any

from pydantic import ConfigDict, Field

from tokenserve.serving.http.routes.replies import ReplySchema, Span


class VllmTokens(ReplySchema):
    """The reply to `prompt` or `messages`."""

    count: int
    max_model_len: int | None
    tokens: list[int]
    token_strs: list[str] | None


class LlamaCppPiece(ReplySchema):
    id: int
    piece: str | list[int] = Field(description="The token's text, or its bytes if they are not UTF-8.")


class LlamaCppTokens(ReplySchema):
    """The reply to `content`."""

    tokens: list[int] | list[LlamaCppPiece]


class TeiToken(ReplySchema):
    """The reply to `inputs` has a list of these for each text. `start` and `stop` count bytes."""

    id: int
    text: str
    special: bool
    start: int | None
    stop: int | None


TokenizeReply = VllmTokens | LlamaCppTokens | list[list[TeiToken]]


class DetokenizeReply(ReplySchema):
    prompt: str = Field(description="The text as vLLM gives it.")
    content: str = Field(description="The text as llama.cpp gives it.")


class ApplyTemplateReply(ReplySchema):
    prompt: str


class SamplingParams(ReplySchema):
    """It also has the request's other options, over the model's defaults, as vLLM names them."""

    model_config = ConfigDict(extra="allow")

    max_tokens: int | None = Field(description="Null if neither the request nor the model gives a limit.")
    temperature: float


class Placeholder(ReplySchema):
    offset: int
    length: int
    is_embed: list[bool] | None = Field(description="Which of the ids are the image token. Null if all are.")


class Features(ReplySchema):
    """Each list is under the key `image`, and follows the order of the images in the messages."""

    mm_hashes: dict[str, list[str]]
    mm_placeholders: dict[str, list[Placeholder]]
    kwargs_data: None
    kwargs_refs: None
    mm_metadata: None


class RenderReply(ReplySchema):
    request_id: str
    token_ids: list[int]
    sampling_params: SamplingParams
    model: str
    features: Features | None = Field(description="Null unless the chat has images.")
    token_offsets: list[Span] | None
    stream: bool | None
    stream_options: dict[str, Any] | None
    cache_salt: str | None
    priority: int
    return_token_ids: bool | None
    kv_transfer_params: dict[str, Any] | None
    ec_transfer_params: dict[str, Any] | None
    output_mode: str
    content_parts: None
    parse_context: None
    reasoning_ended: bool | None
    reasoning_parser_kwargs: None
    not_rendered: list[str] = Field(description="What vLLM might give otherwise, mostly because of its parsers.")


class Version(ReplySchema):
    version: str = Field(description="The release of vLLM whose ids and hashes tokenserve gives.")


class TokenizerInfo(ReplySchema):
    """It also has every other field of the model's tokenizer_config.json."""

    model_config = ConfigDict(extra="allow")

    tokenizer_class: str | None
    eos_token: str | None
    chat_template: str | list[dict[str, Any]] | None = Field(None, description="A list if none is the default.")
