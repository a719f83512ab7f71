from typing import Any

from tokenserve.base.budget import Budget

class TooManyValues(Exception): ...

def loads(text: str, budget: Budget, max_values: int, counts_keys: bool) -> Any: ...
