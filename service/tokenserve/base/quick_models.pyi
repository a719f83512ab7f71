from collections.abc import Callable, Container
from typing import Any

from pydantic import BaseModel

def speed_up_attributes(model: type[BaseModel]) -> None: ...

class Rule:
    def __init__(
        self,
        kind: type | None,
        within: Container[Any] | None = None,
        items: tuple[Rule, ...] | None = None,
        max_items: int = 0,
    ) -> None: ...

class QuickModel:
    def __init__(
        self,
        model: type[BaseModel],
        rules: dict[str, tuple[Rule, ...]],
        defaults: dict[str, Any],
        required: tuple[str, ...],
        ignores_extra: bool,
        validators: tuple[Callable[[Any], Any], ...],
        otherwise: Callable[[dict[str, Any]], Any],
    ) -> None: ...
    def make(self, fields: dict[str, Any], /) -> Any: ...
