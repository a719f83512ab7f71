"""How long a data set's texts are."""

from bisect import bisect_left
from collections import Counter
from itertools import accumulate

PERCENTILES = {"min": 0, "median": 50, "p95": 95, "p99": 99, "max": 100}


def length_percentiles(texts_by_count: Counter[int]) -> dict[str, int | None]:
    """Each is the least length that holds that share of the texts, so it is always some text's own length.

    A tally is exact and small: texts of n different lengths have at least n(n - 1)/2 tokens.

    >>> length_percentiles(Counter({3: 50, 8: 45, 20: 4, 900: 1}))
    {'min': 3, 'median': 3, 'p95': 8, 'p99': 20, 'max': 900}
    """
    if not (lengths := sorted(texts_by_count)):
        return dict.fromkeys(PERCENTILES)
    held = list(accumulate(100 * texts_by_count[length] for length in lengths))
    total = texts_by_count.total()
    return {name: lengths[bisect_left(held, percent * total)] for name, percent in PERCENTILES.items()}
