"""What a bill has to say of its lines."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tokenserve.billing.logs.calls import Position
from tokenserve.errors import BadValue, TokenserveError

MOST_FINDINGS = 100
# Lines that differ only in these have one cause.
PARTICULARS = re.compile(r"\[\d+\]| on \d{4}-\d\d-\d\d.*")


@dataclass(slots=True)
class Finding:
    where: str  # The first line that has it.
    error: TokenserveError
    is_fault: bool  # Whether the bill lacks something because of it.
    lines: int

    @property
    def message(self) -> str:
        """What was found, without the advice that `error.remedy` has."""
        return self.error.cause


class Findings:
    """Each cause once, with its count."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._by_cause: dict[str, Finding] = {}
        self._firsts: dict[str, Position] = {}

    def add(self, position: Position, error: TokenserveError, is_fault: bool, lines: int = 1) -> None:
        cause = error.kind if isinstance(error, BadValue) else error.cause
        if cause not in self._by_cause:
            cause = PARTICULARS.sub("", cause)
        if cause not in self._by_cause and len(self._by_cause) >= MOST_FINDINGS:
            error = TokenserveError(cause := f"there are more {'faults' if is_fault else 'notes'} than can be listed")
        if (known := self._by_cause.get(cause)) and self._firsts[cause] <= position:
            known.lines += lines
        else:
            lines += known.lines if known else 0
            self._by_cause[cause] = Finding(self.where(position), error.with_traceback(None), is_fault, lines)
            self._firsts[cause] = position

    def where(self, position: Position) -> str:
        file, line = position
        return f"{self._paths[file]}:{line}" if line else str(self._paths[file])

    def in_order(self) -> list[Finding]:
        return [self._by_cause[cause] for cause in sorted(self._firsts, key=self._firsts.__getitem__)]
