"""Checks a bill against the costs that its logs record."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from tokenserve.billing.logs.calls import Position
from tokenserve.billing.logs.findings import MOST_FINDINGS
from tokenserve.billing.logs.totals import ZERO
from tokenserve.errors import InvalidLog, excerpt

# Logs round each line's cost.
SAME_WITHIN = Decimal("0.001")
SHOWN_TO = Decimal("0.000001")


@dataclass(slots=True)
class _Costs:
    first: Position
    lines: int = 0
    own: Decimal = ZERO
    ours: Decimal = ZERO


class OwnCosts:
    """They are compared for each model, so that one's difference cannot hide another's."""

    def __init__(self) -> None:
        self._by_model: dict[str, _Costs] = {}

    def add(self, model: str, first: Position, lines: int, own: Decimal, ours: Decimal) -> None:
        if model not in self._by_model and len(self._by_model) >= MOST_FINDINGS:
            model = "other models"
        costs = self._by_model.setdefault(model, _Costs(first))
        costs.first = min(costs.first, first)
        costs.lines += lines
        costs.own += own
        costs.ours += ours

    def differences(self) -> Iterator[tuple[Position, InvalidLog, int]]:
        for model, costs in self._by_model.items():
            if abs(costs.ours - costs.own) > max(SAME_WITHIN * costs.own, SHOWN_TO * costs.lines):
                own, ours, by = map(_dollars, (costs.own, costs.ours, abs(costs.ours - costs.own)))
                way = "more" if costs.ours > costs.own else "less"
                cause = f"the log's own cost for {excerpt(model)} is {own}, and ours is {ours}, which is {by} {way}"
                yield costs.first, InvalidLog(cause), costs.lines


def _dollars(amount: Decimal) -> str:
    return f"${amount:.6f}".rstrip("0").rstrip(".")
