"""How many tokens a model takes."""

from typing import NamedTuple

from tokenserve.billing.model_identity import ModelIdentity
from tokenserve.billing.pricing.list_prices import entry_of
from tokenserve.catalog.model_names import hosted_table
from tokenserve.model.context_window import Window, window_for


class ContextLimits(NamedTuple):
    input: int | None
    total: int | None  # With the output. None where the output has a limit of its own.

    def window(self, prompt_tokens: int, output_tokens: int) -> Window:
        """
        >>> ContextLimits(272_000, 400_000).window(200_000, 100_000)
        Window(limit=272000, remaining=72000, fits=True)
        """
        spare = output_tokens if self.total is None else self.total - (self.input or 0)
        return window_for(self.input, prompt_tokens, max(output_tokens - spare, 0))


def limits_of(identity: ModelIdentity, stated: int | None) -> ContextLimits:
    """`stated` is a limit that the config, the catalog or the model's files give. It wins over the price list's."""
    entry = None if identity.is_open else entry_of(identity.provider, identity.name)
    window = entry and (entry.context_window or hosted_table()["windows"].get(entry.id))
    most_input = hosted_table()["input_limit_of_window"].get(identity.provider, {}).get(str(window), window)
    if stated and stated != most_input:
        return ContextLimits(stated, stated)
    return ContextLimits(most_input, None if identity.provider == "google" else window)
