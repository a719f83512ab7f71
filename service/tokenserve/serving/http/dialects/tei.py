"""Text Embeddings Inference."""

from array import array
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Annotated, Any

from pydantic import Field

from tokenserve.engine.post_processor import Encoding, TextSlot
from tokenserve.engine.tokenizer import Tokenizer
from tokenserve.errors import InvalidField, Overloaded, TextTooLong, TokenserveError, UnknownId, excerpt
from tokenserve.model.model import Model
from tokenserve.serving.http.body_route import ForeignRoute
from tokenserve.serving.http.dialects.base import TokenizerJsonRequest
from tokenserve.serving.http.error_replies import message_of, status_of
from tokenserve.serving.http.routes.replies import ANY_ERROR
from tokenserve.serving.http.routing import Router
from tokenserve.serving.operations import cached_calls
from tokenserve.serving.operations.context import ITEM_WORK, RequestContext
from tokenserve.serving.operations.replies import LazyList, Reply
from tokenserve.serving.operations.requests import ID_WORK, PIECES_FACTOR, Ids, Texts

USUAL_PROMPT_BYTES = 256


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


class TokenizeInputs(TokenizerJsonRequest):
    inputs: str | Texts
    add_special_tokens: bool = True
    prompt_name: str | None = None

    def texts(self) -> list[str]:
        return [self.inputs] if isinstance(self.inputs, str) else self.inputs

    def estimated_work(self, size: int) -> int:
        each = ITEM_WORK + (0 if self.prompt_name is None else PIECES_FACTOR * USUAL_PROMPT_BYTES)
        return PIECES_FACTOR * size + each * len(self.texts())


class DecodeIds(TokenizerJsonRequest):
    ids: Ids | Annotated[list[Ids], Field(fail_fast=True)]
    skip_special_tokens: bool = True

    def sequences(self) -> list[Any]:
        return [self.ids] if self.ids and isinstance(self.ids[0], int) else self.ids

    def estimated_work(self, size: int) -> int:
        return ID_WORK * size + ITEM_WORK * len(self.sequences())


router = Router(route_class=TeiRoute, responses=ANY_ERROR, tags=["TEI"])


def tokenize(model: Model, request: TokenizeInputs, context: RequestContext) -> list[LazyList]:
    texts, add = request.texts(), request.add_special_tokens
    if not texts or "" in texts:
        raise EmptyInput("`inputs` cannot be empty")
    settings = model.loaded.info.files.for_tei
    if request.prompt_name is not None:
        texts = _with_prompt(texts, settings.prompts, request.prompt_name, context)
    end = settings.end_token if add else None
    encodings = cached_calls.encodings(
        model, list(zip(texts)), context, add_special=add, parse_special=True, offsets="byte"
    )
    return [
        LazyList(_tokens(model, text.encode(), encoding, add, end))
        for text, encoding in zip(texts, encodings, strict=True)
    ]


def _with_prompt(texts: list[str], prompts: Mapping[str, str], name: str, context: RequestContext) -> list[str]:
    if name not in prompts:
        remedy = f"its prompts are {', '.join(prompts)}" if prompts else "put the prompt's text before the input"
        raise InvalidField(f"this model has no prompt named {excerpt(name)}", remedy=remedy, param="prompt_name")
    if len(prompts[name]) * len(texts) > (limit := context.settings.max_text_bytes):
        raise TextTooLong(limit=limit)
    return [prompts[name] + text for text in texts]


def _tokens(
    tokenizer: Tokenizer, text: bytes, encoding: Encoding, add_special_tokens: bool, end: tuple[int, str] | None
) -> Iterator[Reply]:
    """TEI adds `end` by a second post-processor, which takes each slot of the first for a text of its own."""
    layout = tokenizer.compiled.pipeline.post_processor.layout(1, add_special_tokens)
    copies = sum(isinstance(slot, TextSlot) for slot in layout)
    each = (len(encoding.ids) - len(layout) + copies) // max(copies, 1)
    spans = iter(encoding.spans or ())
    tokens = zip(encoding.ids, spans, spans, strict=True)
    for slot in layout:
        if isinstance(slot, TextSlot):
            for id, start, stop in islice(tokens, each):
                piece = text[start:stop].decode(errors="replace")
                yield {"id": id, "text": piece, "special": False, "start": start, "stop": stop}
        else:
            next(tokens)
            yield _special(slot.id, tokenizer.pieces([slot.id])[0])
        if end:
            yield _special(*end)


def _special(id: int, piece: str) -> Reply:
    return {"id": id, "text": piece, "special": True, "start": None, "stop": None}


@router.post("/decode", name="tei_decode", summary="Decode", response_model=list[str])
def decode(model: Model, request: DecodeIds, context: RequestContext) -> list[str]:
    """Ids, or lists of ids, to a list of texts. An id that is not in the vocabulary is skipped."""
    sequences, skip = request.sequences(), request.skip_special_tokens
    if not sequences or not all(sequences):
        raise EmptyInput("`ids` cannot be empty")
    try:
        return cached_calls.decodings(model, sequences, context, skip_special=skip, param="ids[{}]")
    except UnknownId:
        return cached_calls.decodings(
            model, _without_unknown(model, sequences), context, skip_special=skip, param="ids[{}]"
        )


def _without_unknown(model: Model, sequences: list[Sequence[int]]) -> "list[array[int]]":
    pipeline = model.compiled.pipeline
    vocabulary, added = pipeline.model.vocabulary, {token.id for token in pipeline.added_tokens}

    def is_known(id: int) -> bool:
        if not 0 <= id < 1 << 32:
            raise InvalidField("an id must be an unsigned integer of 32 bits", param="ids")
        return id in added or (id < len(vocabulary) and vocabulary.token(id) is not None)

    return [array("I", filter(is_known, ids)) for ids in sequences]
