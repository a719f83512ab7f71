"""What an operation is given beside its model and its request."""

from collections.abc import Callable
from typing import Any

from tokenserve.base.budget import Budget
from tokenserve.billing.resolver import Resolver
from tokenserve.errors import BatchTooLarge
from tokenserve.serving.cache.tiers import Cache, Lookup
from tokenserve.serving.settings import Settings

# Work is measured in the characters of plain encoding that would take as long.
ITEM_WORK = 64
DETAIL_FACTOR = 8
SLOW_FACTOR = 64


class NeedsMoreRoom(Exception):
    """An operation has far more to do than its request's size suggested. It is run again, as a large one."""


class RequestContext:
    """The models and limits that hold for one request, and what its operation reports of it."""

    def open(self, resolver: Resolver, settings: Settings, cache: Cache | None, id: str) -> None:
        """A subclass's constructor calls this. Compiled, that is much quicker than calling another constructor."""
        self.resolver, self.settings, self.cache, self.id = resolver, settings, cache, id
        self.size = 0  # The request's bytes.
        # Its body and the address that it was sent to, unless it is too large to keep. A chat is cached under these.
        self.as_sent: tuple[bytes | bytearray, bytes] | None = None
        self.budget: Budget  # The runner makes one each time that it starts work, to suit where that work runs.
        self.lookup: Lookup | None = None
        self.tokens = 0
        self.outgrew_limit = False  # Whether it has outgrown the room that a request of its size gets.

    @property
    def cache_source(self) -> str:
        return "bypass" if self.lookup is None else self.lookup.source

    def check_batch(self, items: int, param: str) -> None:
        if items > 1 and items > (limit := self.settings.max_batch_items):
            raise BatchTooLarge(f"{param} has {items:,} items and the limit is {limit:,}", param=param, limit=limit)


class Request:
    """What the runner asks of every request, in order to decide where its operation runs."""

    def model_in(self, context: RequestContext) -> Any:
        """The model that the operation is given."""
        return None

    def estimated_work(self, size: int) -> int:
        """What the operation and its reply will take, for a request of this many bytes."""
        return size


# Takes a model, a request and a RequestContext, and gives plain values that HTTP writes as JSON and gRPC as messages.
# It may be run again from its start, after a wait or with more room, so it changes nothing until it can finish.
Operation = Callable[[Any, Any, RequestContext], Any]
