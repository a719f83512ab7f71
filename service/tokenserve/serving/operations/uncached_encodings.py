"""Encoding with the options that the cache does not cover, within the request's limits."""

from collections.abc import Sequence

from tokenserve.base.budget import Budget
from tokenserve.base.gil import offering_gil
from tokenserve.chat.chat import Chat
from tokenserve.engine.post_processor import Encoding
from tokenserve.engine.sampling import Sample
from tokenserve.errors import InvalidField, LimitExceeded, TooManyTokens
from tokenserve.model.model import Model
from tokenserve.serving.operations import cached_calls
from tokenserve.serving.operations.caching import Item
from tokenserve.serving.operations.context import NeedsMoreRoom, RequestContext
from tokenserve.serving.operations.requests import EncodeOptions

WordItem = tuple[list[str]] | tuple[list[str], list[str]]  # One text that is split into words, or a pair.

# A request's estimated work allows its windows one token for each of its bytes, and this many more.
SPARE_TOKENS = 1024


def encodings(
    model: Model,
    items: Sequence[Item] | Sequence[WordItem],
    options: EncodeOptions,
    context: RequestContext,
    chat: Chat | None = None,
) -> list[Encoding]:
    context.check_batch(len(items), "words" if items and isinstance(items[0][0], list) else "texts")
    if options.max_tokens is None and (options.truncation or options.stride is not None):
        raise InvalidField(f"{'truncation' if options.truncation else 'stride'} needs max_tokens", param="max_tokens")
    if options.sample:
        cached_calls.check_nbest(options.sample.nbest, context, "sample.nbest")
    limit = cached_calls.token_limit(context, options.is_detailed())
    if options.stride is None:
        # Tokens that max_tokens cuts off are made, but not returned.
        made = context.budget.renewed(limit) if options.max_tokens is None else context.budget
        return _within(limit, made, model, items, options, context, chat)
    # How many windows there are is not known until the texts are tokenized, and it may be the square of their length.
    allowed = limit if context.outgrew_limit else min(limit, context.size + SPARE_TOKENS)
    try:
        # The engine takes a text's tokens from the budget once as a whole, and again in its windows.
        return _within(allowed, context.budget.renewed(2 * allowed), model, items, options, context, chat)
    except TooManyTokens:
        if allowed < limit:
            raise NeedsMoreRoom from None
        remedy = "lower the stride, raise max_tokens, or send less text"
        raise LimitExceeded(f"the windows have over {limit:,} tokens", remedy=remedy, limit=limit) from None


def _within(
    limit: int,
    budget: Budget,
    model: Model,
    items: Sequence[Item] | Sequence[WordItem],
    options: EncodeOptions,
    context: RequestContext,
    chat: Chat | None,
) -> list[Encoding]:
    """`limit` is on the tokens that are returned, and `budget` is for those that are made."""
    sample = Sample(**vars(options.sample)) if options.sample else None
    add_special = options.add_special_tokens if chat is None else model.loaded.chat.adds_special_tokens(chat)
    found, total = [], 0
    for row, item in enumerate(offering_gil(items)):
        text = item[0]
        encoding = model.tokenize(
            cached_calls.prompt_for(model, text, context) if isinstance(text, Chat) else text,
            item[1] if len(item) == 2 else None,
            add_special_tokens=add_special,
            parse_special_tokens=options.parse_special_tokens or chat is not None,
            is_split_into_words=isinstance(text, list),
            offsets=options.offsets,
            word_ids=options.word_ids,
            special_tokens_mask=options.special_tokens_mask,
            max_tokens=options.max_tokens,
            truncation=options.truncation or "longest_first",
            truncation_side=options.truncation_side,
            stride=options.stride,
            sample=sample and sample.for_row(row),
            budget=budget,
        )
        total += sum(len(window.ids) for window in (encoding, *encoding.overflowing))
        if total > limit:
            raise TooManyTokens(limit=limit)
        found.append(encoding)
    context.tokens += total
    return found
