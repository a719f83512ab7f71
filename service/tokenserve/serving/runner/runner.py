"""Takes every request, from either protocol, through the same steps.

A protocol wraps what has arrived in a `RawRequest`, and `answer` does the rest. That one method takes, and releases,
all that a request holds: its slot, its bytes, its part of the memory pool, and its thread.

`begin` and `finish` only open and close a request's record, for the log and the metrics. They are apart from `answer`
because a key is checked before the body has arrived, and because one gRPC stream is answered many times.
"""

import asyncio
import errno
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from operator import attrgetter
from time import perf_counter
from typing import Any, TypeVar

from tokenserve.base.budget import LARGEST_TEXT, Budget
from tokenserve.base.json.reader import BYTES_PER_BYTE, WHOLE_UP_TO_BYTES
from tokenserve.base.quick_models import speed_up_attributes
from tokenserve.billing.resolver import Resolver
from tokenserve.chat.images.image import ImagePart, NotFetched, fetched_files
from tokenserve.errors import BodyTooLarge, TextTooLong, TokenserveError
from tokenserve.serving.cache.local_tier import LocalTier
from tokenserve.serving.cache.policy import Policy
from tokenserve.serving.cache.tiers import Cache, LookupPending
from tokenserve.serving.operations.context import SLOW_FACTOR, NeedsMoreRoom, Operation, Request
from tokenserve.serving.runner.admission import Admission, Headers
from tokenserve.serving.runner.image_sizes import IMAGE_BYTES_PER_WORK, image_bytes_in
from tokenserve.serving.runner.logs import log_crash, log_request
from tokenserve.serving.runner.loop_priority import LoopPriority
from tokenserve.serving.runner.memory_monitor import MemoryMonitor
from tokenserve.serving.runner.memory_pool import MemoryPool
from tokenserve.serving.runner.metrics import Metrics
from tokenserve.serving.runner.raw_request import RawRequest
from tokenserve.serving.runner.request_state import RequestState
from tokenserve.serving.runner.reservation import Reservation
from tokenserve.serving.runner.shared_counters import SharedCounters, new_counters
from tokenserve.serving.runner.thread_pools import MAX_INLINE_WORK, MIN_LARGE_WORK, MIN_THREAD_WORK, ThreadPools
from tokenserve.serving.runner.tracing import tracer_from_environment
from tokenserve.serving.runner.turns import Turns
from tokenserve.serving.settings import Settings

T = TypeVar("T")

# A template or a schema's references can make far more text than a request has. One whose text outgrows what the
# event loop or a medium thread allows is run again as a large one.
INLINE_TEXT_BYTES, MEDIUM_TEXT_BYTES = 512 << 10, 8 << 20
# The event loop parses a body of up to this many values, which takes about a millisecond.
INLINE_VALUES = 8 << 10
# A large job's memory for each unit of its work. The limits on tokens and on text put a ceiling on that.
POOL_BYTES_PER_WORK, MAX_COUNTED_WORK = 10, 32 << 20
POOL_BYTES_PER_BYTE_IN_FLIGHT = 2.5
# A request that waits holds this much of its work as if it were bytes, which keeps the threads' queues short.
WORK_PER_RESERVED_BYTE = 8
# Once a request is parsed, each byte of an image's Base64 is held as text, and then as a file.
BYTES_PER_IMAGE_BYTE = 2


class Flag(asyncio.Event):
    """Every reply reads `is_on`, which is several times as quick as calling `is_set`."""

    is_on = False

    def set(self) -> None:
        self.is_on = True
        super().set()


class Runner:
    """There is one in each worker. Only the event loop calls its methods."""

    def __init__(self, settings: Settings, resolver: Resolver, counters: SharedCounters | None = None) -> None:
        self.settings, self.resolver = settings, resolver
        speed_up_attributes(type(settings))
        # During a reload, this is called before each request, so that all workers can switch at the same moment.
        self.catch_up: Callable[[], None] | None = None
        local = LocalTier(settings.cache_bytes, settings.cache_ttl)
        self.metrics = Metrics(local, counters or new_counters())
        # Thousands of requests may time out, be evicted or lose their connection at once, and each is to be logged.
        self.endings = Turns()
        self.admission = Admission(settings, self.metrics, self.endings)
        self.memory_pool = MemoryPool(int(POOL_BYTES_PER_BYTE_IN_FLIGHT * settings.max_bytes_in_flight))
        self.thread_pools, self._loop_priority = ThreadPools(settings.workers), LoopPriority()
        self.memory_monitor = MemoryMonitor(settings, self.admission, self.memory_pool, self.thread_pools.maintenance)
        self.cache = _cache_for(settings, local, self.metrics)
        self._downloader = _downloader_for(settings, self.admission)
        self.draining = Flag()
        self._tracer = tracer_from_environment()
        self._logs_every_request = settings.access_log
        self._inline_text_bytes = min(INLINE_TEXT_BYTES, settings.max_text_bytes)

    async def start(self) -> None:
        if self.cache and self.cache.redis:
            await self.cache.redis.start()
        self._monitoring = asyncio.create_task(self.memory_monitor.run())

    async def close(self) -> None:
        self._monitoring.cancel()
        self.endings.finish()
        self.metrics.publish()
        if self.cache and self.cache.redis:
            await self.cache.redis.close()
        if self._downloader:
            await self._downloader.close()
        self.thread_pools.close()
        if self._tracer:
            await asyncio.to_thread(self._tracer.close)

    def switch(self, settings: Settings, resolver: Resolver) -> None:
        """Requests that begin from now on get these. Those in flight keep what they have."""
        self.memory_monitor.expect_garbage(self.resolver)
        self.settings, self.resolver = settings, resolver
        self.admission.use_keys(settings.api_keys)

    def begin(self, headers: Headers) -> RequestState:
        if self.catch_up is not None:
            self.catch_up()
        return RequestState(self.resolver, self.settings, self.cache, headers)

    def answer(self, raw: RawRequest) -> Any:
        """The protocol's reply or error reply, if that takes no waiting. Otherwise a coroutine that gives it."""
        state = raw.state
        state.note_arrival(raw.url, raw.body)
        state.body_bytes += len(raw.body)
        if state.size > MAX_INLINE_WORK or raw.may_be_compressed():
            return self._answer_later(raw, None)
        try:
            request = raw.read()
            if (result := self._run_inline(state, raw.operation, request)) is None:
                return self._answer_later(raw, request)
            return raw.reply(raw.serialize(result))
        except Exception as raised:
            return raw.error_reply(self.note_failure(state, raised))

    def note_failure(self, state: RequestState, raised: BaseException) -> TokenserveError:
        """The error that the caller is told of. A crash is logged, and its details stay in the log."""
        if isinstance(raised, OSError) and raised.errno in (errno.EMFILE, errno.ENFILE):
            raised = self.admission.refusal("connections")
        if not isinstance(raised, TokenserveError):
            log_crash(state, raised)
            raised = TokenserveError("the server failed", remedy="its log has the cause, under this request's id")
        # An error's traceback refers to the frames that hold the request, and some of those refer to the error.
        # Without this, a large request that failed would stay in memory until the garbage collector ran.
        traceback.clear_frames(raised.__traceback__)
        raised.__traceback__ = raised.__context__ = None
        state.error = raised
        return raised

    def finish(self, state: RequestState, status: int | str) -> None:
        seconds = perf_counter() - state.started
        self.metrics.observe(state, status, seconds)
        if state.error is not None or self._logs_every_request:
            log_request(state, status, seconds)
        if self._tracer is not None:
            self._tracer.record(state, status, seconds)
        if state.lookup is not None and self.cache and state.lookup.redis_keys and not state.error:
            self.cache.write_back(state.lookup)

    def _run_inline(self, state: RequestState, operation: Operation, request: Request) -> Any:
        """The result, if the request is quick and need wait for nothing. Otherwise None."""
        model = request.model_in(state)
        if self._estimated_work(state, model, request) > MAX_INLINE_WORK:
            return None
        state.budget, tokens = Budget(self.settings.max_tokens, self._inline_text_bytes), state.tokens
        try:
            return operation(model, request, state)
        except (LookupPending, NotFetched):
            pass
        except TextTooLong as error:
            self._allow_expansion(state, error)
        except NeedsMoreRoom:
            state.outgrew_limit = True
        state.tokens = tokens
        return None

    async def _answer_later(self, raw: RawRequest, request: Request | None) -> Any:
        """`request` is None unless it has been read already."""
        state = raw.state
        try:
            self.admission.take_slot()
            state.reservation = Reservation()
            if request is None:
                await self._decompress(raw)
                request = await self._read(raw)
                self._discount_images(state, request)
            else:
                self._grow_reservation(state, raw.parsed_size()[1])
            raw.body = b""
            body = await self._run(raw, request)
            self.admission.check_reply(state.reservation, len(body))
            return raw.reply(body)
        except Exception as raised:
            return raw.error_reply(self.note_failure(state, raised))
        finally:
            self._release(state)

    async def _decompress(self, raw: RawRequest) -> None:
        if not (decompressor := raw.decompressor()):
            return
        state = raw.state
        while not decompressor.done:
            self._grow_reservation(state, len(raw.body) + len(decompressor.inflated))
            await self._submit(state, self.thread_pools.medium, partial(decompressor.step, MIN_LARGE_WORK))
            if len(decompressor.inflated) > (limit := state.settings.max_body_bytes):
                raise BodyTooLarge(limit=limit)
        state.body_bytes += len(decompressor.inflated) - len(raw.body)
        raw.body = decompressor.inflated
        state.note_arrival(raw.url, raw.body)

    async def _read(self, raw: RawRequest) -> Request:
        state, pools = raw.state, self.thread_pools
        self._grow_reservation(state, state.size)
        # A few photos make a large body, but one that is quick to parse.
        if state.size >= MIN_LARGE_WORK and (state.size > WHOLE_UP_TO_BYTES or b"base64" not in raw.body):
            _, parsed_bytes = await self._submit(state, pools.medium, raw.parsed_size)
            await self._take_pool_memory(state, parsed_bytes + _work_bytes(state.size))
            return await self._submit(state, pools.large, raw.read)
        values, parsed_bytes = raw.parsed_size()
        self._grow_reservation(state, parsed_bytes)
        return raw.read() if values <= INLINE_VALUES else await self._submit(state, pools.medium, raw.read)

    def _discount_images(self, state: RequestState, request: Request) -> None:
        """Images take far less work than text of their size, and less memory. A chat that has some is not cached."""
        if image_bytes := min(image_bytes_in(request), state.size):
            state.size -= image_bytes - image_bytes // IMAGE_BYTES_PER_WORK
            state.as_sent = None
            assert state.reservation
            if (needed := state.reservation.bytes - (BYTES_PER_BYTE - BYTES_PER_IMAGE_BYTE) * image_bytes) > 0:
                self.admission.record(state.reservation, needed)

    async def _run(self, raw: RawRequest, request: Request) -> bytes:
        """Runs the operation, and serializes its result, in the place that suits the request."""
        state = raw.state
        model = request.model_in(state)
        files: dict[str, bytes] = {}  # The images that it links to, by URL.
        # Once compiled, a closure would be in a cycle with these variables, and keep the request in memory.
        job = partial(_run_and_serialize, raw, model, request, state.tokens, files)
        while True:
            work = self._estimated_work(state, model, request)
            self._grow_reservation(state, min(work, MAX_COUNTED_WORK) // WORK_PER_RESERVED_BYTE)
            try:
                return await self._run_job(state, work, job)
            except LookupPending as pending:
                await pending.wait()
            except NotFetched as links:
                if not self._downloader:
                    raise
                await self._download(state, links.parts, files)
            except TextTooLong as error:
                self._allow_expansion(state, error)
            except NeedsMoreRoom:
                state.outgrew_limit = True

    async def _download(self, state: RequestState, parts: Sequence[ImagePart], files: dict[str, bytes]) -> None:
        assert state.reservation
        held = state.reservation.bytes
        files |= await self._downloader.download(parts, files, lambda size: self._grow_reservation(state, held + size))
        state.size += sum([len(files[part.url]) for part in parts]) // IMAGE_BYTES_PER_WORK

    def _grow_reservation(self, state: RequestState, size: int) -> None:
        """Raises the request's reservation to this many bytes."""
        assert state.reservation
        self.admission.resize(state.reservation, max(size, state.reservation.bytes))

    def _release(self, state: RequestState) -> None:
        """Gives back all that the request holds. If a thread still has its job, that is told to stop first."""
        if state.job and not state.job.done():
            state.budget.stop()
            state.job.add_done_callback(lambda _: self._release(state))
            return
        if state.job and not state.job.cancelled():
            state.job.exception()  # asyncio would log an error that nobody had looked at.
        if state.reservation:
            self.admission.release_slot()
            self.admission.record(state.reservation, 0)
        if state.work_bytes:
            self.memory_pool.release(state.work_bytes)
        state.reservation, state.work_bytes, state.job, state.as_sent = None, 0, None, None

    def _estimated_work(self, state: RequestState, model: Any, request: Request) -> int:
        work, is_slow = MAX_COUNTED_WORK if state.outgrew_limit else request.estimated_work(state.size), False
        if isinstance(model, list):  # A comparison.
            work, is_slow = work * len(model), any(map(attrgetter("is_slow"), model))
        elif model is not None:
            state.vocabulary, is_slow = model.vocabulary, model.is_slow
        # A regex can take a second over a few bytes, which the event loop cannot spare.
        return MIN_THREAD_WORK + SLOW_FACTOR * work if is_slow else work

    def _allow_expansion(self, state: RequestState, error: TextTooLong) -> None:
        if state.budget.max_bytes >= min(self.settings.max_text_bytes, LARGEST_TEXT):
            raise error
        state.outgrew_limit = True

    async def _run_job(self, state: RequestState, work: int, job: Callable[[], T]) -> T:
        pool = self.thread_pools.pool_for(work)
        if pool is None:
            state.budget = Budget(self.settings.max_tokens, self._inline_text_bytes)
            return job()
        max_bytes = self.settings.max_text_bytes
        if pool is self.thread_pools.medium:
            max_bytes = min(max_bytes, MEDIUM_TEXT_BYTES)
        elif state.work_bytes < _work_bytes(work):
            await self._take_pool_memory(state, _work_bytes(work) - state.work_bytes)
        return await self._submit(state, pool, job, max_bytes)

    async def _take_pool_memory(self, state: RequestState, more: int) -> None:
        try:
            async with asyncio.timeout(self.settings.body_timeout):
                await self.memory_pool.reserve(more, state.work_bytes)
                state.work_bytes += more
        except TimeoutError:
            raise self.admission.refusal("bytes") from None

    def _submit(
        self, state: RequestState, pool: Executor, job: Callable[[], T], max_bytes: int = 0
    ) -> asyncio.Future[T]:
        """Cancelling the result leaves `state.job` running, so that it tells when the thread has really let go."""
        state.budget = Budget(self.settings.max_tokens, max_bytes)
        state.job = asyncio.get_running_loop().run_in_executor(pool, partial(_timed, state, job))
        self._loop_priority.hold_during(state.job)
        return asyncio.shield(state.job)


def _run_and_serialize(raw: RawRequest, model: Any, request: Request, tokens: int, files: dict[str, bytes]) -> bytes:
    """It may be run several times, and each starts from the same count of `tokens`."""
    raw.state.tokens, before = tokens, fetched_files.set(files)
    try:
        return raw.serialize(raw.operation(model, request, raw.state))
    finally:
        fetched_files.reset(before)


def _timed(state: RequestState, job: Callable[[], T]) -> T:
    state.budget.start_clock()
    state.budget.checkpoint()  # This raises if the caller left while the job was in the queue.
    return job()


def _work_bytes(work: int) -> int:
    return POOL_BYTES_PER_WORK * min(work, MAX_COUNTED_WORK)


def _downloader_for(settings: Settings, admission: Admission) -> Any:
    if not settings.allowed_media_domain:
        return None
    from tokenserve.serving.runner.image_downloads import ImageDownloader

    return ImageDownloader(settings, admission)


def _cache_for(settings: Settings, local: LocalTier, metrics: Metrics) -> Cache | None:
    if settings.cache_policy == "off":
        return None
    redis = None
    if settings.redis_url:
        from tokenserve.serving.cache.redis_tier import RedisOptions, RedisTier

        options = RedisOptions(settings.redis_url, settings.redis_cluster, settings.redis_timeout, settings.cache_ttl)
        redis = RedisTier(options, metrics.breaker_open.set, metrics.cache_writes)
    policy = Policy(settings.cache_policy == "always", settings.redis_min_chars)
    return Cache(policy, local, redis, metrics)
