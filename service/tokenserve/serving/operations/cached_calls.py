"""The steps that operations are made of, each within the request's limits and through the cache."""

from collections.abc import Sequence
from typing import cast

from tokenserve.base.budget import Budget
from tokenserve.base.plaintext import utf8_size
from tokenserve.chat.chat import Chat
from tokenserve.engine.batches.padding import Side
from tokenserve.engine.post_processor import Encoding
from tokenserve.engine.prompt import Prompt
from tokenserve.engine.special_tokens import ParseSpecial
from tokenserve.engine.tokenizer import Unit
from tokenserve.errors import LimitExceeded, ReplyTooLarge, TooManyTokens, UnknownId
from tokenserve.model.model import Model
from tokenserve.serving.operations.caching import Item, look_up
from tokenserve.serving.operations.context import RequestContext

# Fewer texts than this do not repay setting a batch up. A request has one thread, so a pool's size bounds its work.
BATCH_KERNEL_FROM = 16


def prompt_for(model: Model, chat: Chat, context: RequestContext) -> Prompt:
    context.check_batch(len(chat.messages), "messages")
    return model.loaded.chat.render(chat, context.budget)


def counts(
    model: Model, items: Sequence[Item], context: RequestContext, add_special: bool, parse_special: ParseSpecial
) -> list[int]:
    budget, options = context.budget, (add_special, parse_special)
    # A list of special tokens may be long, and the cache does not count the memory of its keys' options.
    if type(parse_special) is bool and (lookup := look_up(model, "count", options, items, context)) is not None:
        assert context.cache
        found = context.cache.values(
            lookup, lambda index: _count(model, items[index], context, add_special, parse_special, budget)
        )
    elif len(items) >= BATCH_KERNEL_FROM and len(items[0]) == 1:
        texts = [item[0] for item in items]
        counted = model.count_batch(
            texts, add_special_tokens=add_special, parse_special_tokens=parse_special, threads=1, budget=budget
        )
        found = cast(list[int], counted)
    else:
        found = [_count(model, item, context, add_special, parse_special, budget) for item in items]
    for count in found:
        context.tokens += count
    return found


def _count(
    model: Model, item: Item, context: RequestContext, add_special: bool, parse_special: ParseSpecial, budget: Budget
) -> int:
    text = prompt_for(model, item[0], context) if isinstance(item[0], Chat) else item[0]
    if len(item) == 2:
        paired = model.tokenize(
            text, item[1], add_special_tokens=add_special, parse_special_tokens=parse_special, budget=budget
        )
        return len(paired.ids)
    return model.count(text, add_special_tokens=add_special, parse_special_tokens=parse_special, budget=budget)


def encodings(
    model: Model,
    items: Sequence[Item],
    context: RequestContext,
    *,
    add_special: bool = False,
    parse_special: bool = False,
    offsets: Unit | None = None,
    max_tokens: int | None = None,
    truncation_side: Side | None = None,
    detailed: bool = False,
) -> list[Encoding]:
    """`detailed` says that each token will be written out, as offsets are, which has a lower limit."""
    context.check_batch(len(items), "texts")
    limit = token_limit(context, bool(detailed or offsets))
    # Tokens that max_tokens cuts off are made, but not returned.
    kept = context.budget.renewed(limit)
    made = context.budget.renewed(limit) if max_tokens is None and (detailed or offsets) else context.budget

    def encode(index: int) -> Encoding:
        item = items[index]
        text, pair = item[0], item[1] if len(item) == 2 else None
        encoding = model.tokenize(
            prompt_for(model, text, context) if isinstance(text, Chat) else text,
            pair,
            add_special_tokens=add_special,
            parse_special_tokens=parse_special,
            offsets=offsets,
            max_tokens=max_tokens,
            truncation_side=truncation_side,
            budget=made,
        )
        kept.spend(len(encoding.ids))
        return encoding

    options = (add_special, parse_special, offsets, max_tokens, truncation_side)
    if context.cache and (lookup := look_up(model, "encode", options, items, context)):
        found = context.cache.values(lookup, encode)
    elif len(items) >= BATCH_KERNEL_FROM and offsets is None:
        batch = model.encode_batch(
            *map(list, zip(*items, strict=True)),
            add_special_tokens=add_special,
            parse_special_tokens=parse_special,
            max_tokens=max_tokens,
            truncation_side=truncation_side,
            threads=1,
            budget=made,
        )
        found = cast(list[Encoding], list(batch.encodings()))
    else:
        found = [encode(index) for index in range(len(items))]
    total = 0
    for encoding in found:
        total += len(encoding.ids)
    if total > limit:
        raise TooManyTokens(limit=limit)
    context.tokens += total
    return found


def token_limit(context: RequestContext, detailed: bool) -> int:
    return context.settings.max_detailed_tokens if detailed else context.settings.max_tokens


def decodings(
    model: Model, sequences: Sequence[Sequence[int]], context: RequestContext, *, skip_special: bool, param: str
) -> list[str]:
    """`param` names a sequence in errors, with {} for its index."""
    context.check_batch(len(sequences), "sequences")
    if (total := sum(map(len, sequences))) > context.settings.max_tokens:
        raise TooManyTokens(limit=context.settings.max_tokens)
    texts: list[str] = []
    left = limit = context.settings.max_reply_text_bytes
    try:
        for ids in sequences:
            texts.append(model.decode(ids, skip_special_tokens=skip_special, max_bytes=left))
            if (left := left - utf8_size(texts[-1])) < 0:
                raise ReplyTooLarge(limit=limit)
    except UnknownId as error:
        error.param = f"{param.format(len(texts))}[{error.position}]"
        raise
    except ReplyTooLarge:
        raise ReplyTooLarge(limit=limit) from None
    context.tokens += total
    return texts


def check_nbest(nbest: int | None, context: RequestContext, param: str) -> None:
    if (nbest or 0) > (limit := context.settings.max_nbest):
        raise LimitExceeded(f"nbest can be at most {limit}", param=param, limit=limit)


def check_reply_text(size: int, context: RequestContext) -> None:
    if size > (limit := context.settings.max_reply_text_bytes):
        raise ReplyTooLarge(limit=limit)
