"""A caller's sequences of ids, in whatever kind of column they come."""

from collections.abc import Iterable
from typing import Any


def sequences_in(given: Any) -> Iterable[Any]:
    """Each row as something that `decode` takes, or None for a null."""
    if hasattr(given, "isna"):  # pandas has several ways to write a null.
        return (None if is_null else row for row, is_null in zip(given, given.isna(), strict=True))
    # Arrow's rows are scalars.
    return (row.as_py() if hasattr(row, "as_py") else row for row in given)
