"""The steps that operations are made of, each within the request's limits and through the cache."""

from array import array
from collections.abc import Sequence
from functools import partial
from typing import cast

from tokenserve.base.budget import Budget
from tokenserve.base.gil import offer_gil, offering_gil
from tokenserve.base.plaintext import utf8_size
from tokenserve.chat.chat import Chat
from tokenserve.engine.batches.padding import Side
from tokenserve.engine.post_processor import Encoding
from tokenserve.engine.prompt import Prompt
from tokenserve.engine.single_texts import prompt_ids
from tokenserve.engine.special_tokens import ParseSpecial
from tokenserve.engine.tokenizer import Unit
from tokenserve.errors import LimitExceeded, ReplyTooLarge, TooManyTokens, UnknownId
from tokenserve.model.model import Model
from tokenserve.serving.cache.tiers import Lookup
from tokenserve.serving.operations.caching import Item, Text, look_up, may_repay
from tokenserve.serving.operations.context import RequestContext

# Fewer texts than this do not repay setting a batch up. A request has one thread, so a pool's size bounds its work.
BATCH_KERNEL_FROM = 16
# Up to this many ids are copied in one step, which holds the GIL.
COPIED_AT_ONCE = 1 << 16


def prompt_for(model: Model, chat: Chat, context: RequestContext) -> Prompt:
    context.check_batch(len(chat.messages), "messages")
    return model.loaded.chat.render(chat, context.budget)


def counts(
    model: Model, items: list[Item], context: RequestContext, add_special: bool, parse_special: ParseSpecial
) -> list[int]:
    budget, options = context.budget, (add_special, parse_special)
    # A list of special tokens may be long, and the cache does not count the memory of its keys' options.
    if type(parse_special) is bool and (lookup := look_up(model, "count", options, items, context)) is not None:
        assert context.cache
        found = context.cache.values(lookup, partial(_count_at, model, items, context, add_special, parse_special))
    elif len(items) >= BATCH_KERNEL_FROM and len(items[0]) == 1:
        texts = [item[0] for item in items]
        counted = model.count_batch(
            texts, add_special_tokens=add_special, parse_special_tokens=parse_special, threads=1, budget=budget
        )
        found = cast(list[int], counted)
    else:
        found = [_count(model, item, context, add_special, parse_special) for item in items]
    for count in found:
        context.tokens += count
    return found


def _count_at(
    model: Model, items: list[Item], context: RequestContext, add_special: bool, parse_special: bool, index: int
) -> int:
    return _count(model, items[index], context, add_special, parse_special)


def _count(model: Model, item: Item, context: RequestContext, add_special: bool, parse_special: ParseSpecial) -> int:
    offer_gil()
    text, budget = _rendered(model, item[0], context), context.budget
    if len(item) == 2:
        paired = model.tokenize(
            text, item[1], add_special_tokens=add_special, parse_special_tokens=parse_special, budget=budget
        )
        return len(paired.ids)
    return model.count(text, add_special_tokens=add_special, parse_special_tokens=parse_special, budget=budget)


def _rendered(model: Model, text: Text, context: RequestContext) -> str | Prompt:
    return prompt_for(model, text, context) if type(text) is not str and isinstance(text, Chat) else text


def encodings(
    model: Model,
    items: list[Item],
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
    options, is_detailed = (add_special, parse_special, offsets, max_tokens, truncation_side), bool(detailed or offsets)
    lookup, limit = look_up(model, "encode", options, items, context), token_limit(context, is_detailed)
    found, total = _encodings(model, items, context, lookup, limit, is_detailed, *options), 0
    for encoding in found:
        total += len(encoding.ids)
    _note_tokens(total, limit, context)
    return found


def ids_of(model: Model, text: Text, context: RequestContext, add_special: bool, parse_special: bool) -> "array[int]":
    """The ids that `encodings` gives for one text with no other option, as most requests are."""
    lookup, limit = None, token_limit(context, False)
    if type(text) is not str or may_repay(model, context):
        lookup = look_up(model, "encode", (add_special, parse_special, None, None, None), [(text,)], context)
    if lookup is None:
        ids = _ids(model, _rendered(model, text, context), add_special, parse_special, context.budget)
    else:
        ids = _encodings(model, [(text,)], context, lookup, limit, False, add_special, parse_special)[0].ids
    _note_tokens(len(ids), limit, context)
    return ids


def _ids(model: Model, text: str | Prompt, add_special: bool, parse_special: bool, budget: Budget) -> "array[int]":
    """What `model.tokenize` gives, which would spend longer on its options than on a short text."""
    compiled = model.compiled
    if (around := compiled.surroundings[add_special]) is None:
        encoding = model.tokenize(
            text, add_special_tokens=add_special, parse_special_tokens=parse_special, budget=budget
        )
        return encoding.ids
    if isinstance(text, str):
        ids = compiled.encoder.encode(text, parse_special, budget)
    else:
        ids = prompt_ids(compiled, text, budget)
    before, after = around
    if not (before or after):
        return ids
    return before + ids + after if len(ids) <= COPIED_AT_ONCE else compiled.with_special_tokens(Encoding(ids)).ids


def _note_tokens(count: int, limit: int, context: RequestContext) -> None:
    if count > limit:
        raise TooManyTokens(limit=limit)
    context.tokens += count


def _encodings(
    model: Model,
    items: list[Item],
    context: RequestContext,
    lookup: Lookup | None,
    limit: int,
    is_detailed: bool,
    add_special: bool,
    parse_special: bool,
    offsets: Unit | None = None,
    max_tokens: int | None = None,
    truncation_side: Side | None = None,
) -> list[Encoding]:
    # Tokens that max_tokens cuts off are made, but not returned.
    kept = context.budget.renewed(limit)
    made = context.budget.renewed(limit) if max_tokens is None and is_detailed else context.budget

    def encode(index: int) -> Encoding:
        offer_gil()
        item = items[index]
        encoding = model.tokenize(
            _rendered(model, item[0], context),
            item[1] if len(item) == 2 else None,
            add_special_tokens=add_special,
            parse_special_tokens=parse_special,
            offsets=offsets,
            max_tokens=max_tokens,
            truncation_side=truncation_side,
            budget=made,
        )
        kept.spend(len(encoding.ids))
        return encoding

    if lookup is not None:
        assert context.cache
        return context.cache.values(lookup, encode)
    if len(items) < BATCH_KERNEL_FROM or offsets is not None:
        return [encode(index) for index in range(len(items))]
    batch = model.encode_batch(
        *map(list, zip(*items, strict=True)),
        add_special_tokens=add_special,
        parse_special_tokens=parse_special,
        max_tokens=max_tokens,
        truncation_side=truncation_side,
        threads=1,
        budget=made,
    )
    return cast(list[Encoding], list(offering_gil(batch.encodings())))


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
            offer_gil()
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
