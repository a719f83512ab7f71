"""The schemas of our own routes' replies. They are only for the OpenAPI document, and no reply is checked by them."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from tokenserve.engine.chunking.chunk import Chunk
from tokenserve.engine.explaining import ExplainedWord

Span = Annotated[list[int], Field(min_length=2, max_length=2)]


class ReplySchema(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Problem(ReplySchema):
    code: str
    message: str
    param: str | None
    limit: int | None = None


class ErrorReply(ReplySchema):
    error: Problem


ERRORS: dict[int | str, dict[str, Any]] = {
    status: {"model": ErrorReply, "description": description}
    for status, description in {
        400: "The body cannot be read.",
        401: "The API key is missing or wrong.",
        404: "The model is unknown, or is not loaded.",
        408: "The body was too slow to arrive.",
        413: "The request is over a limit.",
        422: "A field or an id is wrong.",
        503: "The server is overloaded or is stopping; Retry-After says when to try again.",
    }.items()
}
# Another server's route has that server's error bodies.
ANY_ERROR: dict[int | str, dict[str, Any]] = {
    status: {"description": "An error, in the origin's shape.", "content": {"application/json": {}}}
    for status in ("4XX", 503)
}


class FromModel(ReplySchema):
    model: str
    vocabulary: str


class Window(ReplySchema):
    ids: list[int]
    count: int
    pieces: list[str] | None = None
    offsets: list[Span] | None = None
    type_ids: list[int] | None = None
    word_ids: list[int | None] | None = Field(None, description="Each token's word in its own text.")
    sequence_ids: list[int | None] | None = Field(None, description="With word_ids: 0 or 1, for each token's text.")
    special_tokens_mask: list[int] | None = None
    attention_mask: list[int] | None = Field(None, description="With padding: 1 for a real token, and 0 for a pad.")


class Tokens(Window):
    truncated: bool | None = None
    assistant_mask: list[int] | None = Field(None, description="1 for each token that the assistant writes.")
    overflowing: list[Window] | None = Field(None, description="With stride: the windows after the first.")


class Count(ReplySchema):
    count: int
    accuracy: Literal["exact", "estimate"]


class Text(ReplySchema):
    text: str


class ImageSpan(ReplySchema):
    offset: int = Field(description="The index in ids of the image's first token.")
    length: int
    width: int = Field(description="In pixels, after orientation.")
    height: int


class EncodeReply(Tokens, FromModel):
    prompt: str | None = None
    images: list[ImageSpan] | None = None


class CountReply(Count, FromModel):
    typical_error: float | None = None
    not_counted: list[str] | None = None
    note: str | None = None


class DecodeReply(Text, FromModel):
    pass


class LookupReply(FromModel):
    ids: list[int | None] = Field(description="Each piece's id, or null if the vocabulary lacks it.")


class BatchTokens(Tokens):
    pass


class EncodeBatchReply(FromModel):
    results: list[BatchTokens]
    total: int


class CountBatchReply(FromModel):
    results: list[Count]
    total: int
    accuracy: Literal["exact", "estimate"]
    note: str | None = None


class DecodeBatchReply(FromModel):
    results: list[Text]


class TruncateReply(FromModel):
    text: str | None = None
    messages: list[dict[str, Any]] | None = None
    count: int
    truncated: bool
    dropped: list[int] | None = None
    accuracy: Literal["exact", "estimate"] | None = None
    not_counted: list[str] | None = None


class ChunkReply(FromModel):
    chunks: list[Chunk]


class ExplainReply(FromModel):
    algorithm: str
    words: list[ExplainedWord]


class ModelCard(ReplySchema):
    id: str
    object: Literal["model"]
    created: int
    owned_by: str
    root: str
    parent: None
    permission: list[str]
    vocabulary: str
    algorithm: Literal["bpe", "wordpiece", "unigram"]
    vocab_size: int
    aliases: list[str]
    special_tokens: dict[str, int]
    unknown_id: int | None = Field(description="The id of the token for text that the vocabulary lacks.")
    bos_id: int | None = Field(description="The id of the token that begins a sequence.")
    eos_id: int | None = Field(description="The id of the token that ends a sequence.")
    pad_id: int | None
    file: str
    chat: bool
    images: bool = Field(description="Whether its chats may have images.")
    format: str
    follows: str = Field(description="The library, or the class of transformers, whose results it gives.")
    fingerprint: str
    licence: str | None
    max_model_len: int | None
    max_model_len_source: str | None


class ModelList(ReplySchema):
    object: Literal["list"]
    data: list[ModelCard]
    default_model: str


class Health(ReplySchema):
    status: Literal["ok"]


class Breakdown(ReplySchema):
    messages: list[int]
    tools: int
    schema_: int = Field(alias="schema")
    images: int
    framing: int


class Cost(ReplySchema):
    input: str | None
    cache_read: str | None
    cache_write: str | None
    output: str | None
    total: str | None
    currency: str | None
    price_date: str | None


class Context(ReplySchema):
    limit: int | None
    remaining: int | None
    fits: bool | None


class EstimateReply(FromModel):
    api: str
    input_tokens: int
    accuracy: Literal["exact", "estimate"]
    typical_error: float | None
    note: str | None
    breakdown: Breakdown
    not_counted: list[str]
    cost: Cost
    context: Context


class ProviderCount(ReplySchema):
    """What is added to a provider's own reply."""

    accuracy: Literal["exact", "estimate"]
    typical_error: float | None
    not_counted: list[str]
    note: str | None


class OpenAiCount(ProviderCount):
    object: Literal["response.input_tokens"]
    input_tokens: int


class AnthropicCount(ProviderCount):
    input_tokens: int


class GeminiCount(ProviderCount):
    total_tokens: int = Field(alias="totalTokens")


class Compared(Count, FromModel):
    note: str | None
    unknown_tokens: int
    tokens_per_word: float | None
    bytes_per_token: float | None
    words_in_budget: int | None
    premium: float | None
    cost: str | None


class CompareReply(ReplySchema):
    words: int
    bytes: int
    budget: int
    results: list[Compared]
