"""What a request's texts, or its chat, are cached under."""

from collections.abc import Sequence
from typing import cast

from tokenserve.chat.chat import Chat
from tokenserve.engine.prompt import Prompt
from tokenserve.model.model import Model
from tokenserve.serving.cache.entries import Subject
from tokenserve.serving.cache.policy import Kind
from tokenserve.serving.cache.tiers import Lookup
from tokenserve.serving.operations.context import RequestContext

Text = str | Chat | Prompt
Item = tuple[Text] | tuple[Text, str]  # One text, or a pair. A chat or a prompt is a request's only item.


def look_up(
    model: Model, kind: Kind, options: tuple[object, ...], items: list[Item], context: RequestContext
) -> Lookup | None:
    """The request's lookup, or None if the cache would not repay one. `options` is all else that decides a value."""
    cache = context.cache
    if cache is None or not items or context.lookup is not None:
        return context.lookup
    first = items[0][0]
    is_chat = type(first) is not str and isinstance(first, Chat)
    subjects: Sequence[Subject]
    # A template, or a pattern on the regex library, takes longer than a lookup even for a short text.
    if is_chat and context.as_sent:
        # Writing the chat out again would add a tenth to its time, and the request's own bytes tell as much apart.
        body, address = context.as_sent
        subjects, local_from = [(body if type(body) is bytes else bytes(body), address)], 0
    elif isinstance(first, str) and may_repay(model, context):
        subjects, local_from = (
            cast(Sequence[Subject], items),
            0 if model.compiled.uses_regex else cache.policy.local_threshold,
        )
    else:
        return None
    redis_from = 0 if cache.redis is None else cache.policy.redis_threshold(model, kind)
    if not (chosen := cache.worth_looking_up(subjects, local_from, redis_from)):
        return None
    if is_chat and _has_images(first, body):  # type: ignore[arg-type]
        return None
    if (chat_format := model.loaded.chat.cache_key() if is_chat else ()) is not None:
        context.lookup = cache.look_up((model.fingerprint, kind, options, chat_format), subjects, chosen, redis_from)
    return context.lookup


def may_repay(model: Model, context: RequestContext) -> bool:
    """Whether the request is long enough, or its vocabulary slow enough, for any of its texts to be looked up."""
    return context.cache is not None and (context.size >= context.cache.smallest_request or model.compiled.uses_regex)


def _has_images(chat: Chat, body: bytes | bytearray) -> bool:
    """No image may stay in a cache, even as a key, and the image behind a link may change."""
    for message in chat.messages:
        if "content" in message and isinstance(content := message["content"], list):
            for part in content:
                if isinstance(part, dict) and "image_url" in part:
                    return True
    return bool(chat.dropped_parts) and b"image" in body
