"""What the native operations take. HTTP and gRPC both translate into these."""

from array import array
from itertools import chain
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    GetCoreSchemaHandler,
    GetPydanticSchema,
    InstanceOf,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from tokenserve.base.validation import SLICE_ITEMS, Strict, checked_slices, first_fields
from tokenserve.billing.models import AnyModel
from tokenserve.chat.chat import Chat, ChatOptions, Json
from tokenserve.chat.wire.completions import read_chat_completion
from tokenserve.engine.batches.padding import Side
from tokenserve.engine.tokenizer import Unit
from tokenserve.errors import InvalidField
from tokenserve.serving.operations.context import DETAIL_FACTOR, ITEM_WORK, SLOW_FACTOR, Request, RequestContext


def _packed_if_long(ids: Any, check: ValidatorFunctionWrapHandler) -> Any:
    """Many ids become an array, which takes a tenth of the memory. gRPC gives them as one already."""
    if isinstance(ids, array):
        return ids
    if not isinstance(ids, list) or len(ids) <= SLICE_ITEMS:
        return check(ids)
    packed = array("I")
    for part in checked_slices(ids, check):
        try:
            packed.fromlist(part)
        except OverflowError:
            # No vocabulary has such an id. Decoding will name it, and never gets to those after it.
            return [*packed, *part]
    return packed


def _with_one_error(union: Any, schema_of: GetCoreSchemaHandler) -> Any:
    """One message says all that the field takes."""
    message = f"should be true, false or a list of up to {MAX_LISTED_TOKENS:,} special tokens"
    return {**schema_of(union), "custom_error_type": "parsed_tokens", "custom_error_message": message}


MAX_LISTED_TOKENS = 1024

Texts = Annotated[list[str], Field(fail_fast=True)]
TextLists = Annotated[list[Texts], Field(fail_fast=True)]
ParsedTokens = Annotated[
    bool | Annotated[Texts, Field(max_length=MAX_LISTED_TOKENS)],
    GetPydanticSchema(_with_one_error),
    Field(description="Let text such as <|endoftext|> become its special token. A list allows only those tokens."),
]
Ids = Annotated[list[int], Field(fail_fast=True), WrapValidator(_packed_if_long)]
# An object is taken as it is. Checking its keys would copy it, and JSON's keys are always text.
Object = InstanceOf[dict[str, Any]]
Objects = Annotated[list[Object], Field(fail_fast=True)]
TokenLimit = Annotated[int, Field(ge=0, lt=1 << 31)]

MESSAGE_WORK = 8 * ITEM_WORK
ID_WORK = 4
PIECES_FACTOR = 24
EXPLAIN_FACTOR = 1000
SLOW_OPTIONS = frozenset({"sample", "stride", "pieces", "offsets", "word_ids", "special_tokens_mask", "assistant_mask"})
CHAT_FIELDS = frozenset({"messages", "tools", *ChatOptions.__annotations__})
# Generated clients send these two with a text as well, since they have defaults.
CHAT_ONLY_FIELDS = CHAT_FIELDS - {"add_generation_prompt", "continue_final_message"}


class NoFields(Strict, Request):
    pass


class ForModel(Strict, Request):
    model: str | None = Field(None, description="A vocabulary, or a model that uses one. Left out: the default.")

    def model_in(self, context: RequestContext) -> AnyModel:
        return context.resolver.with_ids(self.model)


class SpecialTokenOptions(Strict):
    add_special_tokens: bool = Field(False, description="Add the model's own tokens, such as [CLS] and [SEP].")
    parse_special_tokens: ParsedTokens = False


class TextOptions(SpecialTokenOptions, ForModel):
    pass


class CountOptions(TextOptions):
    def model_in(self, context: RequestContext) -> AnyModel:
        return context.resolver.any_model(self.model)


class SampleOptions(Strict):
    alpha: float | None = Field(None, description="Unigram: splits are drawn by their probability to this power.")
    nbest: int | None = Field(None, description="Unigram: draw from only this many best splits.")
    dropout: float | None = Field(None, description="BPE: the chance that a merge is skipped.")
    seed: int | None = Field(None, description="Repeats a sample.")


class EncodeOptions(TextOptions):
    pieces: bool = Field(False, description="Also return each token's spelling in the vocabulary.")
    offsets: Unit | None = Field(None, description="Also return each token's [start, end) in this unit.")
    sample: Annotated[SampleOptions, BeforeValidator(first_fields)] | None = Field(
        None, description="Draw a random split."
    )
    text_pair: str | None = Field(None, description="A second text, for models that take pairs.")
    max_tokens: TokenLimit | None = Field(None, description="Keep at most this many.")
    truncation_side: Side | None = Field(None, description="Where max_tokens cuts. Left out: the model's side.")
    truncation: Literal["longest_first", "only_first", "only_second"] | None = Field(
        None, description="Which text of a pair max_tokens cuts. Left out: longest_first."
    )
    stride: TokenLimit | None = Field(
        None, description="Also return what max_tokens cuts off, in windows that overlap by this many tokens."
    )
    word_ids: bool = Field(False, description="Also return the word, and the text of a pair, that each token is from.")
    special_tokens_mask: bool = Field(False, description="Also return 1 for each added token, and 0 for the others.")
    assistant_mask: bool = Field(
        False,
        description="Of a chat: also return 1 for each token that the assistant writes, and 0 for the others. "
        "add_generation_prompt is then off unless it is given.",
    )

    def slowdown(self) -> int:
        """How many times as long these options make encoding take."""
        if SLOW_OPTIONS.isdisjoint(self.__pydantic_fields_set__):  # This is quicker than reading each of them.
            return 1
        if self.sample or self.stride is not None:
            return SLOW_FACTOR
        return PIECES_FACTOR if self.pieces else DETAIL_FACTOR if self.is_detailed() or self.assistant_mask else 1

    def is_detailed(self) -> bool:
        """Whether the reply has much more for each token than its id, which puts it under a lower limit."""
        return bool(self.pieces or self.offsets or self.word_ids or self.special_tokens_mask or self.stride is not None)


class ChatInput(Strict):
    messages: Objects | None = Field(None, description="In place of text: a chat in OpenAI's format.")
    tools: Objects | None = None
    add_generation_prompt: bool = Field(True, description="End with the start of the assistant's turn.")
    continue_final_message: bool = Field(False, description="Leave the last message open instead.")
    reasoning_effort: str | None = Field(None, description="For the templates that take it, such as none or high.")
    documents: Objects | None = Field(None, description="For the templates that take them.")
    response_format: Object | None = Field(None, description="For the formats that write it into the prompt.")
    tool_choice: str | Object | None = Field(None, description="It changes what a hosted model bills.")
    parallel_tool_calls: bool | None = Field(None, description="It changes what a hosted model bills.")
    chat_template_kwargs: Object | None = Field(None, description="More variables for the template.")

    def chat_fields(self) -> Json:
        return {name: getattr(self, name) for name in CHAT_FIELDS & self.__pydantic_fields_set__}

    def chat(self) -> Chat:
        return read_chat_completion(self.chat_fields())


class TextOrChat(ChatInput):
    text: str | None = None

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        has_text = self.text is not None
        if has_text and CHAT_ONLY_FIELDS.isdisjoint(self.__pydantic_fields_set__):
            return self
        if self.messages is None:
            has_text = has_text or getattr(self, "words", None) is not None
        elif type(getattr(self, "parse_special_tokens", None)) is list:
            raise InvalidField("a chat's format decides which special tokens it has", param="parse_special_tokens")
        if has_text == (self.messages is not None):
            raise InvalidField("send either text or messages", param="text")
        if has_text and any(getattr(self, name) is not None for name in CHAT_ONLY_FIELDS):
            raise InvalidField("tools and the template's options need messages in place of text", param="text")
        return self


class EncodeRequest(EncodeOptions, TextOrChat):
    words: Texts | None = Field(None, description="In place of text: one that is already split into words.")
    words_pair: Texts | None = Field(None, description="With words: a second text that is split in the same way.")

    def estimated_work(self, size: int) -> int:
        if self.words:
            size += ITEM_WORK * (len(self.words) + len(self.words_pair or ()))
        return size * self.slowdown() + MESSAGE_WORK * len(self.messages or ())


class EncodeBatchRequest(EncodeOptions):
    texts: Texts | None = None
    text_pairs: Texts | None = Field(None, description="A second text for each, where text_pair is one for all.")
    words: TextLists | None = Field(None, description="In place of texts: ones that are already split into words.")
    words_pairs: TextLists | None = Field(None, description="With words: a second text for each, split likewise.")
    chats: Annotated[list[Annotated[ChatInput, BeforeValidator(first_fields)]], Field(fail_fast=True)] | None = Field(
        None, description="In place of texts: chats, each with its messages, tools and options."
    )
    padding: Literal["longest", "max_tokens"] | None = Field(
        None, description="Pad each result to this length, and add its attention_mask."
    )
    pad_id: Annotated[int, Field(ge=0)] | None = Field(None, description="Left out: the model's pad token.")

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.chats is not None:
            for name in ("texts", "text_pairs", "words", "words_pairs", "offsets"):
                if getattr(self, name) is not None:
                    raise InvalidField(f"a batch of chats cannot have {name}", param=name)
            if isinstance(self.parse_special_tokens, list):
                raise InvalidField("a chat's format decides which special tokens it has", param="parse_special_tokens")
        elif self.assistant_mask:
            raise InvalidField("assistant_mask needs chats in place of texts", param="assistant_mask")
        elif self.texts is None and self.words is None:
            raise InvalidField("texts is required", param="texts")
        if self.padding == "max_tokens" and self.max_tokens is None:
            raise InvalidField("to pad to max_tokens, give max_tokens", param="max_tokens")
        return self

    def estimated_work(self, size: int) -> int:
        rows = self.texts or self.words or self.chats or ()
        work = size + (ITEM_WORK + len(self.text_pair or "")) * len(rows)
        if self.words:
            work += ITEM_WORK * sum(map(len, chain(self.words, self.words_pairs or ())))
        work += MESSAGE_WORK * sum(len(chat.messages or ()) for chat in self.chats or ())
        if self.padding:
            # A row's length in words says little about its tokens, so the request's size stands in for it.
            longest = max(map(len, self.texts)) if self.texts else size
            work += ID_WORK * ((self.max_tokens or 0) if self.padding == "max_tokens" else longest) * len(rows)
        return work * self.slowdown()


class CountRequest(CountOptions, TextOrChat):
    text_pair: str | None = Field(None, description="A second text, for models that take pairs.")

    def estimated_work(self, size: int) -> int:
        return size + MESSAGE_WORK * len(self.messages or ())


class CountBatchRequest(CountOptions):
    texts: Texts

    def estimated_work(self, size: int) -> int:
        return size + ITEM_WORK * len(self.texts)


class DecodeOptions(ForModel):
    skip_special_tokens: bool = False


class DecodeRequest(DecodeOptions):
    ids: Ids

    def estimated_work(self, size: int) -> int:
        return ID_WORK * len(self.ids)


class DecodeBatchRequest(DecodeOptions):
    sequences: Annotated[list[Ids], Field(fail_fast=True)]

    def estimated_work(self, size: int) -> int:
        return ID_WORK * size + ITEM_WORK * len(self.sequences)


class LookupRequest(ForModel):
    pieces: Texts = Field(description="Tokens as the vocabulary spells them.")

    def estimated_work(self, size: int) -> int:
        return size + ITEM_WORK * len(self.pieces)


class CutOptions(TextOptions):
    add_special_tokens: bool = Field(True, description="Leave room for the model's own tokens, and count them.")


class TruncateRequest(CutOptions, TextOrChat):
    max_tokens: TokenLimit | None = Field(None, description="Left out: the model's limit.")
    reserve: TokenLimit = Field(0, description="The tokens of max_tokens to leave free, as for the reply.")
    keep: Literal["start", "end"] | None = Field(
        None, description="Of a text. Left out: by the model's truncation side. A chat always keeps its end."
    )

    @model_validator(mode="after")
    def _chat_keeps_end(self) -> Self:
        if self.messages is not None and self.keep == "start":
            raise InvalidField("a chat loses its oldest turns, so it cannot keep its start", param="keep")
        return self

    def model_in(self, context: RequestContext) -> AnyModel:
        return super().model_in(context) if self.messages is None else context.resolver.any_model(self.model)

    def estimated_work(self, size: int) -> int:
        if self.messages is None:
            return DETAIL_FACTOR * size
        renders = 2 + len(self.messages).bit_length()
        return renders * (DETAIL_FACTOR * size + MESSAGE_WORK * len(self.messages))


class ChunkRequest(CutOptions):
    text: str
    max_tokens: TokenLimit
    overlap: TokenLimit = Field(0, description="The most tokens that a chunk repeats from the one before.")
    offsets: Unit = Field("char", description="The unit of start and end.")

    def estimated_work(self, size: int) -> int:
        # With an overlap of 9 in 10 tokens, each token is in ten chunks.
        repeats = self.max_tokens // max(self.max_tokens - self.overlap, 1)
        return (SLOW_FACTOR + DETAIL_FACTOR * repeats) * size


class CompareRequest(SpecialTokenOptions, Request):
    text: str
    models: Annotated[list[str], Field(fail_fast=True, max_length=256)] | None = Field(
        None, description="Left out: all."
    )
    budget: int = Field(100_000, gt=0, lt=1 << 31, description="The tokens that words_in_budget is for.")

    def model_in(self, context: RequestContext) -> list[AnyModel]:
        return [*map(context.resolver.any_model, self.models or ())] or [*context.resolver.models]


class ExplainRequest(ForModel):
    text: str
    nbest: int = Field(5, ge=1, description="Unigram: how many splits to rank.")
    parse_special_tokens: ParsedTokens = False

    def estimated_work(self, size: int) -> int:
        return EXPLAIN_FACTOR * len(self.text)
