"""Prometheus metrics. Label values come from routes, loaded vocabularies and error codes, never from users."""

import asyncio
from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from tokenserve.billing.resolver import Resolver
from tokenserve.serving.cache.local_tier import LocalTier
from tokenserve.serving.runner.metrics_batch import SECONDS, MetricsBatch
from tokenserve.serving.runner.request_state import RequestState
from tokenserve.serving.runner.server_metrics import ServerMetrics
from tokenserve.serving.runner.shared_counters import SharedCounters

# A request is published at once, unless another was less than this long ago. Then it waits for the pause to end.
PAUSE_SECONDS = 0.002


class Metrics:
    def __init__(self, local: LocalTier, counters: SharedCounters) -> None:
        self._local, self._counters = local, counters
        # A scrape publishes its own worker's requests, so a single worker can pause for ever.
        self._is_pausing = counters.metrics is None
        self._batches: dict[tuple[str, str, int | str], MetricsBatch] = {}
        # Most requests have the labels of the one before.
        self._last_labels: tuple[str, str, int | str] = ("", "", "")
        self._last_batch: MetricsBatch | None = None
        self._unpublished: list[MetricsBatch] = []
        self._collectors = CollectorRegistry()
        common: dict[str, Any] = {"namespace": "tokenserve", "registry": self._collectors}
        by_route = ("route", "model")
        self._requests = Counter("requests", "Requests answered.", (*by_route, "status"), **common)
        self._errors = Counter("errors", "Requests that failed.", (*by_route, "code"), **common)
        self._seconds = Histogram("request_duration_seconds", "Time to answer.", by_route, buckets=SECONDS, **common)
        self._tokens = Counter("tokens", "Tokens encoded, counted or decoded.", by_route, **common)
        self._bytes = Counter("request_bytes", "Bytes of request bodies, after decompression.", by_route, **common)
        summed: dict[str, Any] = common | {"multiprocess_mode": "livesum"}
        self.requests_in_flight = Gauge("requests_in_flight", "Requests admitted and not yet answered.", **summed)
        self.bytes_in_flight = Gauge("bytes_in_flight", "Bytes that large requests hold.", **summed)
        self.refusals = Counter("refusals", "Requests turned away unread.", ("reason",), **common)
        self._cache_bytes = Gauge("cache_bytes", "Bytes in the in-process tier.", **summed)
        self.breaker_open = Gauge(
            "redis_breaker_open", "1 while Redis is out of use.", multiprocess_mode="livemax", **common
        )
        self._lookups = cache(Counter("cache_lookups", "Texts looked up.", ("tier", "result"), **common).labels)
        self._writes = cache(Counter("redis_writes", "Entries offered to Redis.", ("result",), **common).labels)

    def observe(self, state: RequestState, status: int | str, seconds: float) -> None:
        last, batch = self._last_labels, self._last_batch
        if batch is None or state.route is not last[0] or state.vocabulary is not last[1] or status is not last[2]:
            self._last_labels = labels = (state.route, state.vocabulary, status)
            self._last_batch = batch = self._batches.get(labels) or self._new_batch(labels)
        if not batch.requests:
            self._unpublished.append(batch)
        batch.add(seconds, state.tokens, state.body_bytes)
        if state.error is not None:
            self._errors.labels(state.route, state.vocabulary, state.error.code).inc()
        if not self._is_pausing:
            self._publish_and_pause()

    def publish(self) -> None:
        """Brings the metrics up to date. Only the event loop calls this."""
        while self._unpublished:
            self._unpublished.pop().publish()
        hits, misses = self._local.take_counts()
        if hits or misses or self._local.size:
            self.cache_lookups("local", "hit", hits)
            self.cache_lookups("local", "miss", misses)
            self._cache_bytes.set(self._local.size)

    def cache_lookups(self, tier: str, result: str, count: int) -> None:
        if count:
            self._lookups(tier, result).inc(count)

    def cache_writes(self, result: str, count: int) -> None:
        self._writes(result).inc(count)

    def render(self, resolver: Resolver) -> bytes:
        registry = CollectorRegistry()
        registry.register(self._counters.metrics or self._collectors)
        registry.register(ServerMetrics(resolver, self._counters))
        return generate_latest(registry)

    def _new_batch(self, labels: tuple[str, str, int | str]) -> MetricsBatch:
        route, model, status = labels
        self._batches[labels] = MetricsBatch(
            self._requests.labels(route, model, status),
            self._seconds.labels(route, model),
            self._tokens.labels(route, model),
            self._bytes.labels(route, model),
        )
        return self._batches[labels]

    def _publish_and_pause(self) -> None:
        self._is_pausing = bool(self._unpublished)
        if self._is_pausing:
            self.publish()
            asyncio.get_running_loop().call_later(PAUSE_SECONDS, self._publish_and_pause)
