from array import array

from tokenserve.base.budget import Budget

UNITS: tuple[str, ...]

def convert(text: str, spans: array[int], source: str, wanted: str, budget: Budget | None = None) -> None: ...
