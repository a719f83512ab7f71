"""Prometheus metrics. Label values come from routes, loaded vocabularies and error codes, never from users."""

import os
from functools import cache
from typing import TYPE_CHECKING, Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from tokenserve.library.snapshot import Snapshot

if TYPE_CHECKING:
    from tokenserve.runner.call import Call

SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self, snapshot: Snapshot) -> None:
        self._collectors = CollectorRegistry()
        common: dict[str, Any] = {"namespace": "tokenserve", "registry": self._collectors}
        by_route = ("route", "model")
        self._requests = Counter("requests", "Requests answered.", (*by_route, "status"), **common)
        self._errors = Counter("errors", "Requests that failed.", (*by_route, "code"), **common)
        self._seconds = Histogram("request_duration_seconds", "Time to answer.", by_route, buckets=SECONDS, **common)
        self._tokens = Counter("tokens", "Tokens encoded, counted or decoded.", by_route, **common)
        self._bytes = Counter("request_bytes", "Bytes of request bodies, after decompression.", by_route, **common)
        self._bound: dict[tuple[str, str, int | str], tuple[Counter, Histogram, Counter, Counter]] = {}
        loaded = Gauge(
            "vocabulary_loaded", "1 for each.", ("model", "algorithm"), multiprocess_mode="livemax", **common
        )
        for model in snapshot.models:
            loaded.labels(model.vocabulary, model.algorithm).set(1)
        summed: dict[str, Any] = common | {"multiprocess_mode": "livesum"}
        self.requests_in_flight = Gauge("requests_in_flight", "Requests admitted and not yet answered.", **summed)
        self.bytes_in_flight = Gauge("bytes_in_flight", "Bytes that large requests hold.", **summed)
        self.refusals = Counter("refusals", "Requests turned away unread.", ("reason",), **common)
        self.cache_bytes = Gauge("cache_bytes", "Bytes in the in-process tier.", **summed)
        self.breaker_open = Gauge(
            "redis_breaker_open", "1 while Redis is out of use.", multiprocess_mode="livemax", **common
        )
        self._lookups = cache(Counter("cache_lookups", "Texts looked up.", ("tier", "result"), **common).labels)
        self._writes = cache(Counter("redis_writes", "Entries offered to Redis.", ("result",), **common).labels)
        ProcessCollector(registry=self._collectors)

    def observe(self, call: "Call", status: int | str, seconds: float) -> None:
        key = (call.route, call.vocabulary, status)
        if (bound := self._bound.get(key)) is None:
            labels = key[:2]
            bound = self._bound[key] = (
                self._requests.labels(*key),
                self._seconds.labels(*labels),
                self._tokens.labels(*labels),
                self._bytes.labels(*labels),
            )
        requests, duration, tokens, body_bytes = bound
        requests.inc()
        duration.observe(seconds)
        tokens.inc(call.tokens)
        body_bytes.inc(call.body_bytes)
        if call.error:
            self._errors.labels(call.route, call.vocabulary, call.error).inc()

    def cache_lookups(self, tier: str, result: str, count: int) -> None:
        if count:
            self._lookups(tier, result).inc(count)

    def cache_writes(self, result: str, count: int) -> None:
        self._writes(result).inc(count)

    def render(self) -> bytes:
        if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            return generate_latest(self._collectors)
        every_worker = CollectorRegistry()
        MultiProcessCollector(every_worker)  # type: ignore[no-untyped-call]
        return generate_latest(every_worker)
