"""Takes every request, from either door, through the same steps.

A door calls `begin`, and checks the key. It tries a small request with `run_now`. For any other it calls `hold`,
`parse` and `run`. It turns whatever is raised into a reply with `failure`, and always ends with `finish`.
"""

import asyncio
import errno
import traceback
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from time import perf_counter
from typing import Any, TypeVar

from tokenserve.base.clock import Clock
from tokenserve.billing.resolver import Resolver
from tokenserve.errors import TextTooLong, TokenserveError
from tokenserve.serving.cache.local import LocalTier
from tokenserve.serving.cache.policy import Policy
from tokenserve.serving.cache.tiers import Cache, NotYet
from tokenserve.serving.operations.context import SLOW_FACTOR, Operation, Request
from tokenserve.serving.runner.admission import Admission, Headers
from tokenserve.serving.runner.call import Call
from tokenserve.serving.runner.logs import log_call, log_crash
from tokenserve.serving.runner.memory import Memory
from tokenserve.serving.runner.memory_pool import Workspace
from tokenserve.serving.runner.metrics import Metrics
from tokenserve.serving.runner.reservation import Share
from tokenserve.serving.runner.shared_counters import Board, new_board
from tokenserve.serving.runner.thread_pools import LARGE_EFFORT, NEVER_QUICK, QUICK_EFFORT, Lane, Lanes
from tokenserve.serving.runner.tracing import tracer_from_environment
from tokenserve.serving.settings import Settings

T = TypeVar("T")

# A template or a schema's references can make far more text than a request has. One whose text outgrows what the
# event loop or a medium thread allows is run again as a large one.
QUICK_TEXT_BYTES, MEDIUM_TEXT_BYTES = 512 << 10, 8 << 20
# The event loop parses a body of up to this many values, which takes about a millisecond.
QUICK_VALUES = 8 << 10
# A large job's memory for each unit of its effort. The limits on tokens and on text put a ceiling on that.
WORK_BYTES_PER_EFFORT, MOST_COUNTED_EFFORT = 10, 32 << 20
WORKSPACE_PER_BYTE_IN_FLIGHT = 2.5
# A request that waits holds this much of its effort as if it were bytes, which keeps the threads' queues short.
EFFORT_PER_HELD_BYTE = 8


class Runner:
    """There is one in each worker. Only the event loop calls its methods."""

    def __init__(self, settings: Settings, resolver: Resolver, board: Board | None = None) -> None:
        self.settings, self.resolver = settings, resolver
        # During a reload, this is called before each request, so that all workers can switch at the same moment.
        self.catch_up: Callable[[], None] | None = None
        local = LocalTier(settings.cache_bytes, settings.cache_ttl)
        self.metrics = Metrics(local, board or new_board())
        self.admission = Admission(settings, self.metrics)
        self.workspace = Workspace(int(WORKSPACE_PER_BYTE_IN_FLIGHT * settings.max_bytes_in_flight))
        self.lanes = Lanes(settings.workers)
        self.memory = Memory(settings, self.admission, self.workspace, self.lanes.upkeep)
        self.cache = _cache_for(settings, local, self.metrics)
        self.draining = asyncio.Event()
        self._tracer = tracer_from_environment()
        self._logs_every_call = settings.access_log
        self._quick_text_bytes = min(QUICK_TEXT_BYTES, settings.max_text_bytes)

    async def start(self) -> None:
        if self.cache and self.cache.shared:
            await self.cache.shared.start()
        self._watching = asyncio.create_task(self.memory.keep_watch())

    async def close(self) -> None:
        self._watching.cancel()
        self.metrics.publish()
        if self.cache and self.cache.shared:
            await self.cache.shared.close()
        self.lanes.close()
        if self._tracer:
            await asyncio.to_thread(self._tracer.close)

    def switch(self, settings: Settings, resolver: Resolver) -> None:
        """Requests that begin from now on get these. Those in flight keep what they have."""
        self.memory.expect_garbage(self.resolver)
        self.settings, self.resolver = settings, resolver
        self.admission.use_keys(settings.api_keys)

    def begin(self, headers: Headers) -> Call:
        if self.catch_up is not None:
            self.catch_up()
        return Call(self.resolver, self.settings, self.cache, headers)

    def run_now(self, call: Call, operation: Operation, request: Request) -> Any:
        """The reply, if the request is quick and need wait for nothing. Otherwise None, and `run` goes on."""
        model = request.model_in(call)
        if self._effort(call, model, request) > QUICK_EFFORT:
            return None
        call.text_limit, call.clock, tokens = self._quick_text_bytes, None, call.tokens
        try:
            return operation(model, request, call)
        except NotYet:
            pass
        except TextTooLong as error:
            self._allow_expansion(call, error)
        call.tokens = tokens
        return None

    def hold(self, call: Call, size: int) -> None:
        """Gives a request that will have to wait its permit, and raises its share to this many bytes."""
        if not call.has_permit:
            self.admission.take_permit()
            call.has_permit, call.share = True, Share()
        assert call.share
        self.admission.resize(call.share, max(size, call.share.bytes))

    async def parse(self, call: Call, costs: Callable[[], tuple[int, int]], read: Callable[[], T]) -> T:
        """Reads a request of `call.size` bytes. `costs` gives its number of values, and its bytes once it is parsed."""
        self.hold(call, call.size)
        if call.size >= LARGE_EFFORT:
            _, parsed_bytes = await self._submit(call, self.lanes.medium, costs)
            await self._reserve(call, parsed_bytes + _work_bytes(call.size))
            return await self._submit(call, self.lanes.large, read)
        values, parsed_bytes = costs()
        self.hold(call, parsed_bytes)
        return read() if values <= QUICK_VALUES else await self._submit(call, self.lanes.medium, read)

    async def run(self, call: Call, operation: Operation, request: Request, write: Callable[[Any], T]) -> T:
        """Runs the operation, and `write` on its reply, in the place that suits the request."""
        model, tokens = request.model_in(call), call.tokens

        def job() -> T:
            call.tokens = tokens
            return write(operation(model, request, call))

        while True:
            effort = self._effort(call, model, request)
            self.hold(call, min(effort, MOST_COUNTED_EFFORT) // EFFORT_PER_HELD_BYTE)
            try:
                return await self._in_lane(call, effort, job)
            except NotYet as not_yet:
                await not_yet.wait()
            except TextTooLong as error:
                self._allow_expansion(call, error)

    async def offload(self, call: Call, job: Callable[[], T]) -> T:
        """For a few milliseconds of a door's own work, such as inflating part of a body."""
        return await self._submit(call, self.lanes.medium, job)

    def release(self, call: Call) -> None:
        """Gives back all that the call holds. If a thread still has its job, that is told to stop, and waited for."""
        if call.job and not call.job.done():
            assert call.stopped
            call.stopped[0] = 1
            call.job.add_done_callback(lambda _: self.release(call))
            return
        if call.job and not call.job.cancelled():
            call.job.exception()  # asyncio would log an error that nobody had looked at.
        if call.has_permit:
            assert call.share
            self.admission.return_permit()
            self.admission.record(call.share, 0)
        if call.work_bytes:
            self.workspace.release(call.work_bytes)
        call.has_permit, call.work_bytes, call.job, call.as_sent = False, 0, None, None

    def failure(self, call: Call, raised: BaseException) -> TokenserveError:
        """The error that the caller is told of. A crash is logged, and its details stay in the log."""
        if isinstance(raised, OSError) and raised.errno in (errno.EMFILE, errno.ENFILE):
            raised = self.admission.refusal("connections")
        if not isinstance(raised, TokenserveError):
            log_crash(call, raised)
            raised = TokenserveError("the server failed", remedy="its log has the cause, under this request's id")
        # An error's traceback refers to the frames that hold the request, and some of those refer to the error.
        # Without this, a large request that failed would stay in memory until the garbage collector ran.
        traceback.clear_frames(raised.__traceback__)
        raised.__traceback__ = raised.__context__ = None
        call.error = raised
        return raised

    def finish(self, call: Call, status: int | str) -> None:
        seconds = perf_counter() - call.started
        self.metrics.observe(call, status, seconds)
        if call.error or self._logs_every_call:
            log_call(call, status, seconds)
        if self._tracer is not None:
            self._tracer.record(call, status, seconds)
        if call.lookup and self.cache and call.lookup.redis_keys and not call.error:
            self.cache.share(call.lookup)
        if call.has_permit:
            self.release(call)

    def _effort(self, call: Call, model: Any, request: Request) -> int:
        effort, is_slow = MOST_COUNTED_EFFORT if call.expands else request.effort(call.size), False
        if isinstance(model, list):  # A comparison.
            effort, is_slow = effort * len(model), any(map(attrgetter("is_slow"), model))
        elif model is not None:
            call.vocabulary, is_slow = model.vocabulary, model.is_slow
        # A regex can take a second over a few bytes, which the event loop cannot spare.
        return NEVER_QUICK + SLOW_FACTOR * effort if is_slow else effort

    def _allow_expansion(self, call: Call, error: TextTooLong) -> None:
        if call.text_limit >= self.settings.max_text_bytes:
            raise error
        call.expands = True

    async def _in_lane(self, call: Call, effort: int, job: Callable[[], T]) -> T:
        lane = self.lanes.lane_for(effort)
        if lane is None:
            call.text_limit, call.clock = self._quick_text_bytes, None
            return job()
        call.text_limit = self.settings.max_text_bytes
        if lane is self.lanes.medium:
            call.text_limit = min(call.text_limit, MEDIUM_TEXT_BYTES)
        elif call.work_bytes < _work_bytes(effort):
            await self._reserve(call, _work_bytes(effort) - call.work_bytes)
        return await self._submit(call, lane, job)

    async def _reserve(self, call: Call, more: int) -> None:
        try:
            async with asyncio.timeout(self.settings.body_timeout):
                await self.workspace.reserve(more, call.work_bytes)
                call.work_bytes += more
        except TimeoutError:
            raise self.admission.refusal("bytes") from None

    def _submit(self, call: Call, lane: Lane, job: Callable[[], T]) -> asyncio.Future[T]:
        """Cancelling the result leaves `call.job` running, so that it tells when the thread has really let go."""
        call.stopped = bytearray(1)
        call.job = asyncio.get_running_loop().run_in_executor(lane, partial(_timed, call, job))
        return asyncio.shield(call.job)


def _timed(call: Call, job: Callable[[], T]) -> T:
    call.clock = Clock(call.stopped)
    call.clock.seconds()  # This raises if the caller left while the job was in the queue.
    return job()


def _work_bytes(effort: int) -> int:
    return WORK_BYTES_PER_EFFORT * min(effort, MOST_COUNTED_EFFORT)


def _cache_for(settings: Settings, local: LocalTier, metrics: Metrics) -> Cache | None:
    if settings.cache_policy == "off":
        return None
    shared = None
    if settings.redis_url:
        from tokenserve.serving.cache.shared import SharedOptions, SharedTier

        options = SharedOptions(settings.redis_url, settings.redis_cluster, settings.redis_timeout, settings.cache_ttl)
        shared = SharedTier(options, metrics.breaker_open.set, metrics.cache_writes)
    policy = Policy(settings.cache_policy == "always", settings.redis_min_chars)
    return Cache(policy, local, shared, metrics)
