"""The model that `tokenserve.load` gives. It imports the price list and the providers' rules only if it needs them."""

import warnings
from typing import TYPE_CHECKING, Any

from tokenserve.base.fields import Json
from tokenserve.billing.model_identity import identify
from tokenserve.errors import EstimateWarning
from tokenserve.model.chat_batches import as_request
from tokenserve.model.loading import LoadedVocabulary
from tokenserve.model.model import Model

if TYPE_CHECKING:
    from tokenserve.billing.pricing.prices import PriceList
    from tokenserve.model.pickling import Prices


class LibraryModel(Model):
    # It adds its prices and, for OpenAI's models, how OpenAI counts a chat. `help()` should show it as any Model.
    __doc__ = Model.__doc__

    def __init__(self, loaded: LoadedVocabulary, name: str, prices: "Prices") -> None:
        super().__init__(loaded, name)
        self._prices, self._identity = prices, identify(name, loaded.info)

    def __reduce__(self) -> tuple[Any, ...]:
        from tokenserve import _restore
        from tokenserve.model.pickling import recipe_for

        return _restore, (recipe_for(self, self._prices),)

    def _input_limit(self) -> int | None:
        return price_list_of(self).limits(self._identity, self.max_model_len).input

    def _count_finished_chat(self, fields: Json) -> int:
        if self._identity.is_open:
            return super()._count_finished_chat(fields)
        return self._count_chat(as_request(fields), stacklevel=5)

    def _count_chat(self, fields: Json, stacklevel: int) -> int:
        if self._identity.is_open:
            return super()._count_chat(fields, stacklevel)
        from tokenserve.billing.counting.requests import count_chat
        from tokenserve.billing.models import ModelWithIds

        counted = count_chat(ModelWithIds(self.loaded, self.name), fields)
        if counted.accuracy != "exact":
            left_out = "".join(f", and leaves out {part}" for part in counted.conversation.not_counted[:1])
            message = f"this count for {self.name} is an estimate{left_out}; tokenserve.estimate gives the details"
            warnings.warn(message, EstimateWarning, stacklevel=stacklevel)
        return counted.breakdown.total


def price_list_of(model: object) -> "PriceList":
    """The list prices, with those of the config that the model was loaded with over them."""
    from tokenserve.billing.pricing.prices import PriceList
    from tokenserve.model.config import PriceSpec

    own = model._prices if isinstance(model, LibraryModel) else {}
    return PriceList({name: PriceSpec(**fields) for name, fields in own.items()})
