"""What the operations' replies are made of."""

from array import array
from typing import Any

from tokenserve.library.snapshot import Countable

Reply = dict[str, Any]


class Pairs:
    """A flat array that stands for pairs."""

    def __init__(self, numbers: "array[int]") -> None:
        self.numbers = numbers


def from_model(model: Countable, **fields: Any) -> Reply:
    return {"model": model.name, "vocabulary": model.vocabulary, **fields}
