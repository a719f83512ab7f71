from collections.abc import Callable
from typing import Any

TESTS: dict[str, Callable[..., bool]]
FILTERS: dict[str, Callable[..., Any]]
