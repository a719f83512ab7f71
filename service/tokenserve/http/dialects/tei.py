"""Text Embeddings Inference."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

from fastapi import APIRouter
from pydantic import Field

from tokenserve.engine.template import Encoding, TextSlot
from tokenserve.engine.tokenizer import Tokenizer
from tokenserve.errors import InvalidField, Overloaded, TokenserveError, UnknownId
from tokenserve.http.dialects.base import ANY_ERROR, AsWritten
from tokenserve.http.problems import message_of, status_of
from tokenserve.http.routing import ForeignRoute
from tokenserve.library.model import Model
from tokenserve.operations import steps
from tokenserve.operations.context import ITEM_EFFORT, Context
from tokenserve.operations.replies import Many, Reply
from tokenserve.operations.requests import ID_EFFORT, PIECES_FACTOR, Ids, Texts


class EmptyInput(InvalidField):
    pass


def error_shape(error: TokenserveError) -> tuple[int, Any]:
    status, kind = status_of(error), "Tokenizer" if isinstance(error, UnknownId) else "Validation"
    if isinstance(error, EmptyInput | Overloaded):
        status, kind = (400, "Empty") if isinstance(error, EmptyInput) else (429, "Overloaded")
    elif status == 413 and error.code != "body_too_large":
        status = 422
    return status, {"error": message_of(error), "error_type": kind}


class TeiRoute(ForeignRoute):
    error_shape = error_shape


class TokenizeInputs(AsWritten):
    text_field: ClassVar = "inputs"

    inputs: str | Texts
    add_special_tokens: bool = True
    prompt_name: str | None = None

    def texts(self) -> list[str]:
        return [self.inputs] if isinstance(self.inputs, str) else self.inputs

    def effort(self, size: int) -> int:
        return PIECES_FACTOR * size + ITEM_EFFORT * len(self.texts())


class DecodeIds(AsWritten):
    ids: Ids | Annotated[list[Ids], Field(fail_fast=True)]
    skip_special_tokens: bool = True

    def sequences(self) -> list[Any]:
        return [self.ids] if self.ids and isinstance(self.ids[0], int) else self.ids

    def effort(self, size: int) -> int:
        return ID_EFFORT * size + ITEM_EFFORT * len(self.sequences())


router = APIRouter(route_class=TeiRoute, responses=ANY_ERROR, tags=["TEI"])


def tokenize(model: Model, request: TokenizeInputs, context: Context) -> list[Many]:
    texts, add = request.texts(), request.add_special_tokens
    if not texts or "" in texts:
        raise EmptyInput("`inputs` cannot be empty")
    if request.prompt_name is not None:
        raise InvalidField("`prompt_name` is not supported", remedy="put the prompt's text before the input")
    encodings = steps.encodings(model, list(zip(texts)), context, add_special=add, parse_special=True, offsets="byte")
    return [Many(_tokens(model, text.encode(), encoding, add)) for text, encoding in zip(texts, encodings, strict=True)]


def _tokens(tokenizer: Tokenizer, text: bytes, encoding: Encoding, add_special_tokens: bool) -> Iterator[Reply]:
    layout = tokenizer.pipeline.template.layout(1, add_special_tokens)
    copies = sum(isinstance(slot, TextSlot) for slot in layout)
    each = (len(encoding.ids) - len(layout) + copies) // max(copies, 1)
    added = [
        not isinstance(slot, TextSlot) for slot in layout for _ in range(each if isinstance(slot, TextSlot) else 1)
    ]
    spans = iter(encoding.spans or ())
    return (
        {"id": id, "text": tokenizer.pieces([id])[0], "special": True, "start": None, "stop": None}
        if special
        else {
            "id": id,
            "text": text[start:stop].decode(errors="replace"),
            "special": False,
            "start": start,
            "stop": stop,
        }
        for id, special, start, stop in zip(encoding.ids, added, spans, spans, strict=True)
    )


@router.post("/decode", name="tei_decode", summary="Decode", response_model=list[str])
def decode(model: Model, request: DecodeIds, context: Context) -> list[str]:
    """Ids, or lists of ids, to a list of texts."""
    if not request.ids:
        raise EmptyInput("`ids` cannot be empty")
    skip = request.skip_special_tokens
    return steps.decodings(model, request.sequences(), context, skip_special=skip, param="ids[{}]")
