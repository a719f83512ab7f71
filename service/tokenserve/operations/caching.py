"""What a request's texts, or its chat, are cached under."""

from collections.abc import Sequence
from typing import cast

import orjson

from tokenserve.cache.entries import Subject
from tokenserve.cache.policy import Kind
from tokenserve.cache.tiers import Lookup
from tokenserve.chat.value import Chat
from tokenserve.engine.prompt import Prompt
from tokenserve.library.model import Model
from tokenserve.operations.context import Context

Text = str | Chat | Prompt
Item = tuple[Text] | tuple[Text, str]  # One text, or a pair. A chat or a prompt is a request's only item.


def look_up(
    model: Model, kind: Kind, options: tuple[object, ...], items: Sequence[Item], context: Context
) -> Lookup | None:
    """The request's lookup, or None if the cache would not repay one. `options` is all else that decides a value."""
    cache = context.cache
    if cache is None or not items or context.lookup:
        return context.lookup
    first, scope = items[0][0], (model.fingerprint, kind, options)
    if isinstance(first, str):
        if context.size >= cache.smallest_request or model.uses_regex:
            texts = cast(Sequence[Subject], items)
            context.lookup = cache.look_up(scope, texts, cache.policy.thresholds(model, kind, False))
    elif isinstance(first, Chat) and (chat_format := model.chat_fingerprint()) and (written := _written(first)):
        subject: Subject = (written, *cast(Sequence[str], items[0][1:]))
        context.lookup = cache.look_up(scope + chat_format, [subject], cache.policy.thresholds(model, kind, True))
    return context.lookup


def _written(chat: Chat) -> bytes | None:
    """JSON tells apart all that a template can, such as the order of keys, and 1 from 1.0 and from true."""
    try:
        return orjson.dumps(chat)
    except TypeError:  # It nests deeper than orjson writes.
        return None
