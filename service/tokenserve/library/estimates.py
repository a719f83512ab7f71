"""What a request to any model, hosted or open, will cost, and whether it fits."""

from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import date
from typing import Annotated, Any, cast

from pydantic import Field

from tokenserve.billing.apis.detection import Api, detect_api
from tokenserve.billing.apis.fields import asked_output
from tokenserve.billing.conversation import Conversation, Json, Tally
from tokenserve.billing.counting import (
    EMBEDDINGS,
    Counted,
    count_by_provider,
    count_chat_by_provider,
    count_embeddings,
)
from tokenserve.billing.prices import Cost, PriceList
from tokenserve.billing.terms import caches_for_an_hour, replies_asked, terms_of, tier_named
from tokenserve.chat.parts import functions_of
from tokenserve.chat.value import Chat, WireForm
from tokenserve.engine import Budget
from tokenserve.engine.prompt import Prompt
from tokenserve.errors import InvalidField, NoChatTemplate, TemplateRefused, excerpt
from tokenserve.library.message_sizes import message_sizes
from tokenserve.library.model import Model
from tokenserve.library.snapshot import Countable, is_open_model
from tokenserve.library.window import Window, window_within
from tokenserve.validation import Strict

PLAIN_TEXT = "text"

Tokens = Annotated[int, Field(ge=0, lt=1 << 40)]


class EstimateOptions(Strict):
    api: Api | None = Field(None, description="Left out: told from the body's shape, then from the model's provider.")
    model: str | None = Field(None, description="Overrides the body's.")
    output_tokens: Tokens | None = Field(None, description="Also price this much output, for each reply asked for.")
    cached_tokens: Tokens = Field(0, description="The part of the input that is read from the provider's cache.")
    cache_write_tokens: Tokens = Field(0, description="The part of the input that is written to it.")
    tier: str | None = Field(None, description="Such as batch, flex or priority. Left out: the body's service_tier.")
    at: date | None = Field(None, strict=False, description="The day whose prices apply. Left out: today.")


@dataclass(frozen=True, slots=True)
class Estimate:
    """A request's `input_tokens`, their `breakdown` and `cost`, and how it fits the `context`.

    `accuracy` is "exact" or "estimate". `typical_error` is the mean relative error that was measured for this kind of
    request, or None if none was, and `note` says how to get a better count. `not_counted` lists what is billed but is
    not in the total, such as an image given by its URL.
    """

    model: str
    vocabulary: str
    api: str
    input_tokens: int
    accuracy: str
    typical_error: float | None
    note: str | None
    breakdown: Tally
    not_counted: list[str]
    cost: Cost
    context: Window

    def as_json(self) -> dict[str, Any]:
        """The estimate as /v1/estimate gives it."""
        return asdict(self) | {"cost": self.cost.as_json()}


def estimate(
    model: Countable, request: Json | str, options: EstimateOptions, prices: PriceList, budget: Budget | None = None
) -> Estimate:
    if isinstance(request, str):
        return priced(model, _count_text(model, request, budget), {}, options, prices)
    return priced(model, count_request(model, request, options.api, budget), request, options, prices)


def priced(model: Countable, counted: Counted, body: Json, options: EstimateOptions, prices: PriceList) -> Estimate:
    terms = terms_of(body)._replace(tier=tier_named(options.tier)) if options.tier else terms_of(body)
    limits = prices.limits(model.listing, model.max_model_len)
    # The model reads a plain text between its own tokens, such as [CLS] and [SEP], although those are not counted.
    added = model.count("", add_special_tokens=True) if isinstance(model, Model) and _is_bare(counted) else 0
    output = max(counted.conversation.output_tokens, options.output_tokens or 0)
    return Estimate(
        model=model.name,
        vocabulary=model.vocabulary,
        api=counted.conversation.api,
        input_tokens=counted.tally.total,
        accuracy=counted.accuracy,
        typical_error=counted.typical_error,
        note=model.note,
        breakdown=counted.tally,
        not_counted=counted.conversation.not_counted,
        cost=prices.cost(model.listing, _usage(counted, body, options), terms, options.at),
        context=window_within(limits, counted.longest_input + added, output),
    )


def _usage(counted: Counted, body: Json, options: EstimateOptions) -> dict[str, int]:
    written = options.cache_write_tokens
    usage = {"input_tokens": counted.tally.total, "cache_read_tokens": options.cached_tokens}
    usage["cache_write_tokens"] = written
    if written and caches_for_an_hour(body):
        usage["cache_write_1h_tokens"] = written
    if options.output_tokens is not None:
        usage["output_tokens"] = options.output_tokens * replies_asked(body)
    return usage


def _is_bare(counted: Counted) -> bool:
    return counted.conversation.api in (PLAIN_TEXT, EMBEDDINGS)


def api_of(body: Json, model: Countable) -> Api:
    return detect_api(body, model.name, model.listing.provider, model.listing.is_open)


def count_request(model: Countable, body: Json, api: str | None = None, budget: Budget | None = None) -> Counted:
    """A provider's request: by the provider's rules for a hosted model, and through the chat format for an open one."""
    api = api or api_of(body, model)
    if api == EMBEDDINGS:
        added = model.count("", add_special_tokens=True) if isinstance(model, Model) else 0
        return count_embeddings(body, model.counter(budget), added, budget)
    if not is_open_model(model):
        return count_by_provider(model, body, api, budget)
    if api == "gemini":
        raise InvalidField(
            "an open model is counted from a Chat Completions, Messages or Responses request",
            remedy="name a Gemini model for this one",
            param="api",
        )
    chat = model.read_chat(body, cast(WireForm, api), budget)
    output = asked_output(body, "max_completion_tokens", "max_tokens", "max_output_tokens")
    conversation = Conversation(api, output_tokens=output, not_counted=unseen_parts(model, chat))
    return Counted(_tally_chat(model, chat, budget), conversation, "exact", 0.0)


def count_chat(model: Countable, chat: Chat, budget: Budget | None) -> Counted:
    """For an open model this gives only the total, which takes one render."""
    if not is_open_model(model):
        return count_chat_by_provider(model, chat, budget)
    tally = Tally([model.count(model.prompt_for(chat, budget), budget=budget)])
    return Counted(tally, Conversation(chat.sent_as, not_counted=unseen_parts(model, chat)), "exact", 0.0)


def unseen_parts(model: Model, chat: Chat) -> list[str]:
    """A note on each part of a request that the model will never see, although a provider would bill for it."""
    notes = Conversation(chat.sent_as)
    for path, what in chat.unseen:
        notes.skip(path, what)
    if chat.tools and not model.chat_format.shows_tools():
        for at, function in enumerate(functions_of(chat.tools)):
            notes.skip(f"tools[{at}]", f"the model's chat format ignores {excerpt(function['name'])}")
    return notes.not_counted


def _count_text(model: Countable, text: str, budget: Budget | None) -> Counted:
    typical_error = 0.0 if model.accuracy == "exact" else None
    return Counted(Tally([model.counter(budget)(text)]), Conversation(PLAIN_TEXT), model.accuracy, typical_error)


def _tally_chat(model: Model, chat: Chat, budget: Budget | None) -> Tally:
    """The total is the prompt's. The messages and the tools are counted apart, and the rest is framing."""

    def tokens_in(prompt: Prompt) -> int:
        # The same text is counted up to three times here, and each time it has the whole budget.
        whole = budget and Budget(budget.max_tokens, budget.max_bytes, budget.clock)
        return model.count(prompt, add_special_tokens=model.adds_special_tokens_to(chat), budget=whole)

    total = tokens_in(prompt := model.prompt_for(chat, budget))
    tally = Tally(message_sizes(chat.messages, model.spell(prompt), model.counter(budget)))
    if chat.tools:
        # Where the chat cannot be rendered without its tools, they stay part of the framing.
        with suppress(NoChatTemplate, TemplateRefused):
            tally.tools = total - tokens_in(model.prompt_for(replace(chat, tools=None), budget))
    tally.framing = total - tally.total
    return tally
