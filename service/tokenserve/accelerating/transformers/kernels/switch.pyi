from collections.abc import Callable
from typing import Any

class Switch:
    is_on_for_all: bool
    def __init__(self, original: Callable[..., Any], replacement: Callable[..., Any], key: str) -> None: ...
