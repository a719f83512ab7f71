"""What an operation is given beside its model and its request."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from tokenserve.cache.policy import Kind
from tokenserve.cache.tiers import Cache, Source
from tokenserve.engine import Budget
from tokenserve.errors import BatchTooLarge
from tokenserve.library.snapshot import Snapshot
from tokenserve.settings import Settings

# Effort is measured in the characters of plain encoding that would take as long.
ITEM_EFFORT = 64
DETAIL_FACTOR = 8
SLOW_FACTOR = 64
# More than this would keep other requests waiting too long, so it is not done on the event loop.
QUICK_EFFORT = 32 << 10
NEVER_QUICK = QUICK_EFFORT + 1


@dataclass(slots=True)
class Context:
    """The models and limits that hold for one request, and what its operation reports of it."""

    snapshot: Snapshot
    settings: Settings
    cache: Cache | None = None
    id: str = ""
    may_wait: bool = False  # Whether the operation is on a thread of its own.
    tokens: int = 0
    cache_source: Source = "bypass"

    def budget(self, max_tokens: int | None = None) -> Budget:
        return Budget(max_tokens or self.settings.max_tokens, self.settings.max_text_bytes)

    def check_batch(self, items: int, param: str) -> None:
        if items > (limit := self.settings.max_batch_items):
            raise BatchTooLarge(f"{param} has {items:,} items and the limit is {limit:,}", param=param, limit=limit)


class Request:
    """What the runner asks of every request, in order to decide where its operation runs."""

    cached_as: ClassVar[Kind | None] = None

    def model_in(self, context: Context) -> Any:
        """The model that the operation is given."""
        return None

    def effort(self, size: int) -> int:
        """What the operation and its reply will take, for a request of this many bytes."""
        return size


# Takes a model, a request and a Context, and gives plain values that HTTP writes as JSON and gRPC as messages.
Operation = Callable[[Any, Any, Context], Any]
