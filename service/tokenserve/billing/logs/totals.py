"""The sums of a bill, and what it has to say of its lines."""

import re
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

from tokenserve.errors import BadValue, TokenserveError

ZERO = Decimal(0)
MOST_FINDINGS = 100
# Lines that differ only in these have one cause.
PARTICULARS = re.compile(r"\[\d+\]| on \d{4}-\d\d-\d\d.*")


@dataclass(slots=True)
class Total:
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
        return self.priced_cost if self.unpriced < self.requests else None

    @property
    def estimated_share(self) -> float | None:
        """Of the cost."""
        if self.cost is None:
            return None
        return round(float(self.estimated_cost / self.cost), 4) if self.cost else 0.0


@dataclass(slots=True)
class Finding:
    where: str  # The first line that has it.
    error: TokenserveError
    is_fault: bool  # Whether the bill lacks something because of it.
    lines: int = 0


@dataclass
class Findings:
    """Each cause once, with its count."""

    by_cause: dict[str, Finding] = field(default_factory=dict)

    def add(self, where: str, error: TokenserveError, is_fault: bool) -> None:
        cause = error.kind if isinstance(error, BadValue) else error.cause
        if cause not in self.by_cause:
            cause = PARTICULARS.sub("", cause)
        if cause not in self.by_cause and len(self.by_cause) >= MOST_FINDINGS:
            error = TokenserveError(cause := f"there are more {'faults' if is_fault else 'notes'} than can be listed")
        if cause not in self.by_cause:
            self.by_cause[cause] = Finding(where, error.with_traceback(None), is_fault)
        self.by_cause[cause].lines += 1

    @property
    def has_faults(self) -> bool:
        return any(finding.is_fault for finding in self.by_cause.values())
