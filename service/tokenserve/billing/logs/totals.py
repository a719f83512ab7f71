"""The sums of a bill."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

ZERO = Decimal(0)


@dataclass(slots=True)
class Total:
    """It has the columns of a report. Money is `Decimal`, in US dollars."""

    requests: int = 0
    input_tokens: int = 0  # With the next two.
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0  # With the next.
    reasoning_tokens: int = 0
    estimated: int = 0  # Requests whose input is neither recorded nor counted exactly.
    incomplete: int = 0  # Requests of which a billed part is not in the cost.
    unpriced: int = 0  # Requests of which nothing is in the cost.
    refused: int = 0  # Lines that could not be read, and so are in no other sum.
    priced_cost: Decimal = ZERO
    estimated_cost: Decimal = ZERO  # The part that rests on an estimated input or an assumed output.
    first_price_date: date | None = None
    last_price_date: date | None = None

    @classmethod
    def of_usage(cls, requests: int, usage: Mapping[str, int]) -> "Total":
        units = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "output_reasoning_tokens")
        input_tokens, cached, written, output, reasoning = (usage.get(unit, 0) for unit in units)
        return cls(requests, input_tokens, cached, written, output, reasoning)

    def add(self, other: "Total") -> None:
        self.requests += other.requests
        self.input_tokens += other.input_tokens
        self.cached_tokens += other.cached_tokens
        self.cache_write_tokens += other.cache_write_tokens
        self.output_tokens += other.output_tokens
        self.reasoning_tokens += other.reasoning_tokens
        self.estimated += other.estimated
        self.incomplete += other.incomplete
        self.unpriced += other.unpriced
        self.refused += other.refused
        self.priced_cost += other.priced_cost
        self.estimated_cost += other.estimated_cost
        if (first := other.first_price_date) and (last := other.last_price_date):
            self.first_price_date = min(self.first_price_date or first, first)
            self.last_price_date = max(self.last_price_date or last, last)

    @property
    def cost(self) -> Decimal | None:
        """None if no request has a price."""
        return self.priced_cost if self.unpriced < self.requests else None

    @property
    def estimated_share(self) -> float | None:
        """Of the cost."""
        if self.cost is None:
            return None
        return round(float(self.estimated_cost / self.cost), 4) if self.cost else 0.0


@dataclass(slots=True)
class Row(Total):
    group: dict[str, str | int] = field(default_factory=dict)  # Its value of each thing that the bill is grouped by.


@dataclass(slots=True)
class FormatTotal:
    """What was read in one log format. If it records its own cost, that is set beside ours for the same requests."""

    name: str
    requests: int = 0
    own_cost: Decimal | None = None
    our_cost: Decimal | None = None
