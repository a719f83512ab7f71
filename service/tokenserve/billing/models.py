"""The two kinds of model that can be counted and priced: those with ids, and those whose ids are not published."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, ClassVar, TypeGuard

from tokenserve.base.budget import Budget
from tokenserve.base.frozen import frozen
from tokenserve.billing.model_identity import ModelIdentity, identify
from tokenserve.catalog.model_names import LONGEST_NAME, is_plausible
from tokenserve.catalog.sources import nearest_names
from tokenserve.engine.tokenizer import Tokenizer
from tokenserve.errors import UnlistedModel
from tokenserve.model.loading import LoadedVocabulary
from tokenserve.model.model import Model

if TYPE_CHECKING:
    from tokenserve.billing.counting.conversation import TextCounter
    from tokenserve.billing.pricing.prices import PriceList

NOT_IN_A_NAME = re.compile(r"[^a-z0-9.:@_-]")


class ModelWithIds(Model):
    """A model with ids, as billing and the server see it. It adds the attributes that an `EstimatedModel` has."""

    # Of a plain text's count.
    accuracy: ClassVar = "exact"
    note: ClassVar = None

    def __init__(self, loaded: LoadedVocabulary, name: str) -> None:
        super().__init__(loaded, name)
        self.identity = identify(name, loaded.info)
        self.is_slow = loaded.compiled.uses_regex  # Whether even a short text may take so long that it needs a thread.

    def counter(self, budget: Budget | None) -> "TextCounter":
        """A function that counts the plain texts of one request, within a budget that they share."""
        return partial(self.count, budget=budget)


@frozen
class EstimatedModel:
    """Claude, Gemini or a new GPT: a hosted model without public ids, whose text is counted by an approximation."""

    name: str
    identity: ModelIdentity
    vocabulary: str  # What counts its text in place of its own vocabulary.
    note: str
    counter: Callable[[Budget | None], "TextCounter"]

    accuracy: ClassVar = "estimate"
    max_model_len: ClassVar = None

    @property
    def is_slow(self) -> bool:
        return self.vocabulary == "ctok"


AnyModel = ModelWithIds | EstimatedModel


def is_open_model(model: AnyModel) -> TypeGuard[ModelWithIds]:
    """Whether its chats are counted by rendering them, rather than by a provider's rules."""
    return model.identity.is_open


def added_to_a_text(model: Model | EstimatedModel) -> int:
    """The tokens, such as [CLS] and [SEP], between which the model reads a plain text."""
    return model.count("", add_special_tokens=True) if isinstance(model, Model) else 0


def estimated_model(
    name: str,
    identity: ModelIdentity,
    prices: "PriceList",
    loaded: Iterable[Tokenizer],
    tokenizer_named: Callable[[str], Tokenizer],
) -> EstimatedModel:
    """The model of this name, counted by the best approximation that is at hand."""
    # A command that counts with ids needs neither the providers' rules nor the price list.
    from tokenserve.billing.counting.approximations import best_approximation
    from tokenserve.billing.pricing.list_prices import listed_names

    model, provider = identity.name, identity.provider
    is_a_name = len(model) <= LONGEST_NAME and not NOT_IN_A_NAME.search(model)
    if not (is_a_name and (is_plausible(provider, model) or prices.has_price(identity))):
        remedy = "a new one needs an entry under [prices] in the config"
        raise UnlistedModel(name, nearest=nearest_names(model, listed_names(provider)), remedy=remedy)
    best = best_approximation(identity, loaded, tokenizer_named)
    return EstimatedModel(name, identity, best.name, best.note, best.counter)
