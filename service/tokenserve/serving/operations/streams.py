"""Decoding ids that arrive a few at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

from tokenserve.base.plaintext import utf8_size
from tokenserve.engine.streaming import StreamDecoder
from tokenserve.errors import TooManyTokens
from tokenserve.model.model import Model
from tokenserve.serving.operations import cached_calls
from tokenserve.serving.operations.context import SLOW_FACTOR, Request, RequestContext
from tokenserve.serving.operations.replies import Reply, from_model


@dataclass
class StreamStep(Request):
    """A stream has one, which is given the ids of each message in turn."""

    model: Model
    stream: StreamDecoder
    ids: Sequence[int] = ()

    def model_in(self, context: RequestContext) -> Model:
        return self.model

    def estimated_work(self, size: int) -> int:
        return SLOW_FACTOR * (len(self.ids) + self.stream.held_ids)


def decode_more(model: Model, step: StreamStep, context: RequestContext) -> Reply:
    """A stream may be endless, so the limits hold for each step and for what the stream holds back."""
    if step.stream.held_ids + len(step.ids) > (limit := context.settings.max_detailed_tokens):
        raise TooManyTokens(limit=limit)
    text = step.stream.feed(step.ids)
    cached_calls.check_reply_text(utf8_size(text), context)
    context.tokens += len(step.ids)
    return {"model": model.name, "vocabulary": model.vocabulary, "text": text}


def decode_rest(model: Model, step: StreamStep, context: RequestContext) -> Reply:
    return from_model(model, text=step.stream.finish())
