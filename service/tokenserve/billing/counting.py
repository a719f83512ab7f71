"""A request's input tokens, as its provider bills them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from tokenserve.billing.accuracy import accuracy_of
from tokenserve.billing.apis.detection import READERS, detect_api
from tokenserve.billing.conversation import Conversation, Count, Json, Tally
from tokenserve.billing.listings import Listing
from tokenserve.billing.meter import Meter
from tokenserve.billing.providers import anthropic, gemini, openai
from tokenserve.chat.value import Chat
from tokenserve.engine import Budget
from tokenserve.errors import BodyTooComplex, InvalidField

EMBEDDINGS = "openai-embeddings"
PROVIDERS = {"openai": openai.count_request, "anthropic": anthropic.count_request, "google": gemini.count_request}


class Billed(Protocol):
    """What counting needs of a model, whether or not it has ids."""

    @property
    def listing(self) -> Listing: ...
    @property
    def vocabulary(self) -> str: ...
    @property
    def counter(self) -> Callable[[Budget | None], Count]: ...


@dataclass(frozen=True, slots=True)
class Counted:
    tally: Tally
    conversation: Conversation
    accuracy: str
    typical_error: float | None

    @property
    def longest_input(self) -> int:
        """What must fit in the window. Each input to an embedding model has the window to itself."""
        return max(self.tally.messages, default=0) if self.conversation.api == EMBEDDINGS else self.tally.total


def count_by_provider(model: Billed, body: Json, api: str, budget: Budget | None) -> Counted:
    conversation, provider = READERS[api](body, Meter(budget)), model.listing.provider
    if body.get("documents"):
        conversation.skip("documents", "only a chat template takes them")
    name = model.listing.name
    try:
        tally = PROVIDERS[provider](conversation, name, model.counter(budget))
    except RecursionError:
        raise BodyTooComplex("a schema or a tool call's arguments nest too deep") from None
    return Counted(tally, conversation, *accuracy_of(conversation, provider, name, model.vocabulary))


def count_chat_by_provider(model: Billed, chat: Chat, budget: Budget | None) -> Counted:
    body = {"messages": chat.messages, "tools": chat.tools, "documents": chat.documents}
    return count_by_provider(model, body, detect_api(body, model.listing.name, model.listing.provider), budget)


def count_embeddings(body: Json, count: Count, added_to_each: int, budget: Budget | None) -> Counted:
    given = body.get("input")
    is_one = not isinstance(given, list) or (bool(given) and isinstance(given[0], int))
    counts, meter = [], Meter(budget)
    for item in meter.paced([given] if is_one or given is None else given):
        if isinstance(item, str):
            counts.append(count(item))
        elif isinstance(item, list) and all(type(id) is int for id in meter.paced(item)):
            counts.append(len(item))
        else:
            raise InvalidField("input should be text, ids, or a list of either", param="input")
    return Counted(Tally(counts, framing=added_to_each * len(counts)), Conversation(EMBEDDINGS), "estimate", None)


def model_of(body: Json, override: str | None) -> str:
    inner = body.get("generateContentRequest")
    name = override or body.get("model") or (inner.get("model") if isinstance(inner, dict) else None)
    if not isinstance(name, str):
        remedy = "give one in the body, or as the model option"
        raise InvalidField("the request names no model", remedy=remedy, param="model")
    return name
