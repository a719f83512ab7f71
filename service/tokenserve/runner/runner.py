"""Takes every request, from either door, through the same steps.

A door calls `begin`, has the call admitted, reads the request with `parse`, and has `run` answer it. It turns
whatever is raised into a reply with `failure`, and always ends with `finish`.
"""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from tokenserve.cache.local import LocalTier
from tokenserve.cache.policy import Policy
from tokenserve.cache.tiers import Cache
from tokenserve.errors import TokenserveError
from tokenserve.library.model import Model
from tokenserve.library.snapshot import Snapshot
from tokenserve.operations.context import DETAIL_FACTOR, NEVER_QUICK, SLOW_FACTOR, Operation, Request
from tokenserve.runner.admission import Admission, Header
from tokenserve.runner.call import Call, request_id
from tokenserve.runner.lanes import LARGE_FROM, Lane, Lanes
from tokenserve.runner.logs import log_call, log_crash
from tokenserve.runner.metrics import Metrics
from tokenserve.settings import Settings

T = TypeVar("T")

PAUSE_PER_PARSED_BYTE = 1.5e-9


class Runner:
    """There is one in each worker. Only the event loop calls its methods."""

    def __init__(self, settings: Settings, snapshot: Snapshot) -> None:
        self.settings, self.snapshot = settings, snapshot
        self.metrics = Metrics(snapshot)
        self.admission = Admission(settings, self.metrics)
        self.lanes = Lanes(settings.workers)
        self.draining = asyncio.Event()
        self._cache = _cache_for(settings, self.metrics)

    async def start(self) -> None:
        if self._cache and self._cache.shared:
            await self._cache.shared.start()
        self._trimming = asyncio.create_task(self.lanes.keep_trimming())

    async def close(self) -> None:
        self._trimming.cancel()
        if self._cache and self._cache.shared:
            await self._cache.shared.close()
        self.lanes.close()

    def begin(self, header: Header) -> Call:
        id = request_id(header(b"x-request-id"))
        return Call(self.snapshot, self.settings, self._cache, id, started=time.perf_counter())

    async def parse(self, call: Call, size: int, job: Callable[[], T]) -> T:
        """For a job that holds the GIL throughout. Large ones go one at a time, with a pause for the event loop."""
        if size < LARGE_FROM:
            return job()
        parsed = self._submit(call, self.lanes.parsing, job)
        self.lanes.parsing.submit(time.sleep, size * PAUSE_PER_PARSED_BYTE)
        return await parsed

    async def run(self, call: Call, operation: Operation, request: Request, size: int, write: Callable[[Any], T]) -> T:
        """Runs the operation, and `write` on its reply, in one place that suits a request of `size` bytes."""
        model = request.model_in(call)
        call.vocabulary = getattr(model, "vocabulary", "")
        if (lane := self._lane_for(model, request, size)) is None:
            return write(operation(model, request, call))
        call.may_wait = True
        try:
            return await self._submit(call, lane, lambda: write(operation(model, request, call)))
        finally:
            call.may_wait = False

    async def offload(self, call: Call, effort: int, job: Callable[[], T]) -> T:
        """For a door's own work, such as inflating a body."""
        lane = self.lanes.lane_for(effort)
        return job() if lane is None else await self._submit(call, lane, job)

    def failure(self, call: Call, raised: Exception) -> TokenserveError:
        """The error that the caller is told of. A crash is logged, and its details stay in the log."""
        if not isinstance(raised, TokenserveError):
            log_crash(call)
            raised = TokenserveError("the server failed", remedy="its log has the cause, under this request's id")
        call.error = raised.code
        return raised

    def finish(self, call: Call, status: int | str) -> None:
        call.finished, seconds = True, time.perf_counter() - call.started
        self.metrics.observe(call, status, seconds)
        if call.error or self.settings.access_log:
            log_call(call, status, seconds)
        if call.job is None or call.job.done():
            self._release(call)
        else:
            # The caller has left, but the job still holds the request's memory.
            call.job.add_done_callback(partial(self._release, call))

    def _release(self, call: Call, _: object = None) -> None:
        self.admission.release(call)
        call.job = None
        if self._cache and call.cache_source in ("miss", "redis"):
            self.metrics.cache_bytes.set(self._cache.local.size)

    def _lane_for(self, model: object, request: Request, size: int) -> Lane | None:
        effort, asks_redis = request.effort(size), False
        if not isinstance(model, Model):
            # Stand-ins for a hosted model's vocabulary can be far slower than the engine.
            return self.lanes.lane_for(effort if model is None else NEVER_QUICK + DETAIL_FACTOR * effort)
        if model.uses_regex:
            # A regex can take a second over a few bytes, which the event loop cannot spare.
            effort = NEVER_QUICK + SLOW_FACTOR * effort
        if self._cache and self._cache.shared and request.cached_as:
            asks_redis = size >= self._cache.policy.redis_from(model, request.cached_as)
        return self.lanes.lane_for(effort, asks_redis)

    def _submit(self, call: Call, lane: Lane, job: Callable[[], T]) -> asyncio.Future[T]:
        """Cancelling the result leaves `call.job` running, so that it tells when the thread has really let go."""

        def unless_abandoned() -> Any:
            return None if call.finished else job()

        call.job = asyncio.get_running_loop().run_in_executor(lane, unless_abandoned)
        return asyncio.shield(call.job)


def _cache_for(settings: Settings, metrics: Metrics) -> Cache | None:
    if settings.cache_policy == "off":
        return None
    shared = None
    if settings.redis_url:
        from tokenserve.cache.shared import SharedOptions, SharedTier

        options = SharedOptions(settings.redis_url, settings.redis_cluster, settings.redis_timeout, settings.cache_ttl)
        shared = SharedTier(options, metrics.breaker_open.set, metrics.cache_writes)
    policy = Policy(settings.cache_policy == "always", settings.redis_min_chars)
    return Cache(policy, LocalTier(settings.cache_bytes, settings.cache_ttl), shared, metrics)
