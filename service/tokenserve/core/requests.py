"""What the operations take. Every transport translates into these."""

import difflib
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from tokenserve.chat.renderer import Chat
from tokenserve.engine.tokenizer import Unit
from tokenserve.errors import InvalidField, excerpt

Request = TypeVar("Request", bound=BaseModel)

Texts = Annotated[list[str], Field(fail_fast=True)]
Ids = Annotated[list[int], Field(fail_fast=True)]
Objects = Annotated[list[dict[str, Any]], Field(fail_fast=True)]
TokenLimit = Annotated[int, Field(ge=0, lt=1 << 31)]

# A template writes its own special tokens, as text.
RENDERED = {"add_special_tokens": False, "parse_special_tokens": True}


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class ForModel(Strict):
    model: str | None = Field(None, description="A vocabulary, or a model that uses one. Left out: the default.")


class SpecialTokenOptions(Strict):
    add_special_tokens: bool = Field(False, description="Add the model's own tokens, such as [CLS] and [SEP].")
    parse_special_tokens: bool = Field(False, description="Let text such as <|endoftext|> become its special token.")


class TextOptions(SpecialTokenOptions, ForModel):
    pass


class SampleOptions(Strict):
    alpha: float | None = Field(None, description="Unigram: splits are drawn by their probability to this power.")
    nbest: int | None = Field(None, description="Unigram: draw from only this many best splits.")
    dropout: float | None = Field(None, description="BPE: the chance that a merge is skipped.")
    seed: int | None = Field(None, description="Repeats a sample.")


class EncodeOptions(TextOptions):
    pieces: bool = Field(False, description="Also return each token's spelling in the vocabulary.")
    offsets: Unit | None = Field(None, description="Also return each token's [start, end) in this unit.")
    sample: SampleOptions | None = Field(None, description="Draw a random split.")
    text_pair: str | None = Field(None, description="A second text, for models that take pairs.")
    max_tokens: TokenLimit | None = Field(None, description="Keep at most this many; the longer text is cut first.")


class TextOrChat(Strict):
    text: str | None = None
    messages: Objects | None = Field(None, description="In place of text: a chat in OpenAI's format.")
    tools: Objects | None = None
    add_generation_prompt: bool = Field(True, description="End with the start of the assistant's turn.")
    continue_final_message: bool = Field(False, description="Leave the last message open instead.")
    chat_template_kwargs: dict[str, Any] | None = Field(None, description="More variables for the template.")

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if (self.text is None) == (self.messages is None):
            raise InvalidField("send either text or messages", param="text")
        if self.text is not None and (self.tools is not None or self.chat_template_kwargs is not None):
            raise InvalidField("tools and chat_template_kwargs need messages in place of text", param="text")
        return self

    def chat(self) -> Chat:
        prompts = self.add_generation_prompt
        if self.continue_final_message and "add_generation_prompt" not in self.model_fields_set:
            prompts = False
        arguments = self.chat_template_kwargs or {}
        return Chat(self.messages or [], self.tools or None, prompts, self.continue_final_message, arguments)


class EncodeRequest(EncodeOptions, TextOrChat):
    pass


class EncodeBatchRequest(EncodeOptions):
    texts: Texts
    text_pairs: Texts | None = Field(None, description="A second text for each, where text_pair is one for all.")


class CountRequest(TextOptions, TextOrChat):
    pass


class CountBatchRequest(TextOptions):
    texts: Texts


class DecodeOptions(ForModel):
    skip_special_tokens: bool = False


class DecodeRequest(DecodeOptions):
    ids: Ids


class DecodeBatchRequest(DecodeOptions):
    sequences: Annotated[list[Ids], Field(fail_fast=True)]


class CutOptions(TextOptions):
    text: str
    max_tokens: TokenLimit
    add_special_tokens: bool = Field(True, description="Leave room for the model's own tokens, and count them.")


class TruncateRequest(CutOptions):
    keep: Literal["start", "end"] = "start"


class ChunkRequest(CutOptions):
    overlap: TokenLimit = Field(0, description="Tokens that each chunk repeats from the one before.")
    offsets: Unit = Field("char", description="The unit of start and end.")


class CompareRequest(SpecialTokenOptions):
    text: str
    models: Annotated[list[str], Field(fail_fast=True, max_length=256)] | None = Field(
        None, description="Left out: all."
    )
    budget: int = Field(100_000, gt=0, lt=1 << 31, description="The tokens that words_in_budget is for.")


class ExplainRequest(ForModel):
    text: str
    nbest: int = Field(5, ge=1, description="Unigram: how many splits to rank.")
    parse_special_tokens: bool = False


def validated(schema: type[Request], fields: dict[str, Any]) -> Request:
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        raise _invalid_field(error, schema) from None


def _invalid_field(error: ValidationError, schema: type[BaseModel]) -> InvalidField:
    problems = error.errors(include_url=False, include_input=False)
    # A misspelt field also makes the right one missing, and the misspelling is the more useful to hear of.
    problem = next((problem for problem in problems if problem["type"] == "extra_forbidden"), problems[0])
    param = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:64]}" for part in problem["loc"]).lstrip(".")
    if problem["type"] == "extra_forbidden":
        nearest = difflib.get_close_matches(param, schema.model_fields, n=1)
        hint = f"did you mean {nearest[0]}?" if nearest else f"the fields are {', '.join(schema.model_fields)}"
        return InvalidField(f"there is no field {excerpt(param)}; {hint}", param=param)
    if isinstance(raised := problem.get("ctx", {}).get("error"), InvalidField):
        return raised
    if problem["type"] == "missing":
        return InvalidField(f"{param} is required", param=param)
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    return InvalidField(f"{param} {reason}" if param else reason, param=param or None)
