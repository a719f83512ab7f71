"""What the native operations take. HTTP and gRPC both translate into these."""

from array import array
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, InstanceOf, ValidatorFunctionWrapHandler, WrapValidator, model_validator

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


Texts = Annotated[list[str], Field(fail_fast=True)]
Ids = Annotated[list[int], Field(fail_fast=True), WrapValidator(_packed_if_long)]
# An object is taken as it is. Checking its keys would copy it, and JSON's keys are always text.
Object = InstanceOf[dict[str, Any]]
Objects = Annotated[list[Object], Field(fail_fast=True)]
TokenLimit = Annotated[int, Field(ge=0, lt=1 << 31)]

MESSAGE_WORK = 8 * ITEM_WORK
ID_WORK = 4
PIECES_FACTOR = 24
EXPLAIN_FACTOR = 1000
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
    parse_special_tokens: bool = Field(False, description="Let text such as <|endoftext|> become its special token.")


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
    max_tokens: TokenLimit | None = Field(None, description="Keep at most this many; the longer text is cut first.")
    truncation_side: Side | None = Field(None, description="Where max_tokens cuts. Left out: the model's side.")

    @property
    def slowdown(self) -> int:
        """How many times as long these options make encoding take."""
        return SLOW_FACTOR if self.sample else PIECES_FACTOR if self.pieces else DETAIL_FACTOR if self.offsets else 1


class TextOrChat(Strict):
    text: str | None = None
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

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        has_text = self.text is not None
        if has_text and CHAT_ONLY_FIELDS.isdisjoint(self.__pydantic_fields_set__):
            return self
        if has_text == (self.messages is not None):
            raise InvalidField("send either text or messages", param="text")
        if has_text and any(getattr(self, name) is not None for name in CHAT_ONLY_FIELDS):
            raise InvalidField("tools and the template's options need messages in place of text", param="text")
        return self

    def chat_fields(self) -> Json:
        return {name: getattr(self, name) for name in CHAT_FIELDS & self.__pydantic_fields_set__}

    def chat(self) -> Chat:
        return read_chat_completion(self.chat_fields())


class EncodeRequest(EncodeOptions, TextOrChat):
    def estimated_work(self, size: int) -> int:
        return size * self.slowdown + MESSAGE_WORK * len(self.messages or ())


class EncodeBatchRequest(EncodeOptions):
    texts: Texts
    text_pairs: Texts | None = Field(None, description="A second text for each, where text_pair is one for all.")
    padding: Literal["longest", "max_tokens"] | None = Field(
        None, description="Pad each result to this length, and add its attention_mask."
    )
    pad_id: Annotated[int, Field(ge=0)] | None = Field(None, description="Left out: the model's pad token.")

    @model_validator(mode="after")
    def _has_its_length(self) -> Self:
        if self.padding == "max_tokens" and self.max_tokens is None:
            raise InvalidField("to pad to max_tokens, give max_tokens", param="max_tokens")
        return self

    def estimated_work(self, size: int) -> int:
        work = size + (ITEM_WORK + len(self.text_pair or "")) * len(self.texts)
        if self.padding:
            width = self.max_tokens if self.padding == "max_tokens" else max(map(len, self.texts), default=0)
            work += ID_WORK * (width or 0) * len(self.texts)
        return work * self.slowdown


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
    overlap: TokenLimit = Field(0, description="Tokens that each chunk repeats from the one before.")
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
    parse_special_tokens: bool = False

    def estimated_work(self, size: int) -> int:
        return EXPLAIN_FACTOR * len(self.text)
