"""What the operations take. Every transport translates into these."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from tokenserve.engine.tokenizer import Unit

Texts = Annotated[list[str], Field(fail_fast=True)]
Ids = Annotated[list[int], Field(fail_fast=True)]
TokenLimit = Annotated[int, Field(ge=0, lt=1 << 31)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class ForModel(Strict):
    model: str | None = Field(None, description="A vocabulary, or a model that uses one. Left out: the default.")


class TextOptions(ForModel):
    add_special_tokens: bool = Field(False, description="Add the model's own tokens, such as [CLS] and [SEP].")
    parse_special_tokens: bool = Field(False, description="Let text such as <|endoftext|> become its special token.")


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


class EncodeRequest(EncodeOptions):
    text: str


class EncodeBatchRequest(EncodeOptions):
    texts: Texts
    text_pairs: Texts | None = Field(None, description="A second text for each, where text_pair is one for all.")


class CountRequest(TextOptions):
    text: str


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


class ExplainRequest(ForModel):
    text: str
    nbest: int = Field(5, ge=1, description="Unigram: how many splits to rank.")
    parse_special_tokens: bool = False
