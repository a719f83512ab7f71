"""What the operations' replies are made of."""

from array import array
from collections.abc import Iterable
from typing import Any

from tokenserve.billing.models import EstimatedModel
from tokenserve.chat.images.prompt import ImagePrompt
from tokenserve.model.model import Model

Reply = dict[str, Any]


class Pairs:
    """A flat array that stands for pairs."""

    def __init__(self, numbers: "array[int]") -> None:
        self.numbers = numbers


class Indexes:
    """A flat array in which a token that has no index has the greatest number. That is null in JSON, and -1 in gRPC."""

    def __init__(self, numbers: "array[int]") -> None:
        self.numbers = numbers


class LazyList:
    """Stands for a list that may be very long. Its items are made, and written, a few thousand at a time."""

    def __init__(self, items: Iterable[Any]) -> None:
        self.items = items


class JsonText:
    """A value that has been written as JSON already."""

    def __init__(self, text: str) -> None:
        self.text = text


def image_spans(prompt: ImagePrompt, shift: int = 0) -> list[Reply]:
    return [
        {"offset": span.offset + shift, "length": span.length, "width": image.width, "height": image.height}
        for image, span in zip(prompt.images, prompt.spans, strict=True)
    ]


def from_model(model: Model | EstimatedModel, **fields: Any) -> Reply:
    return {"model": model.name, "vocabulary": model.vocabulary, **fields}
