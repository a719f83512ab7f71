"""Adds up requests for the metrics. Prometheus's own counters take longer to update than a prompt to tokenize."""

from bisect import bisect_left

from prometheus_client import Counter, Histogram

SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
SHORTEST = SECONDS[0]


class MetricsBatch:
    """The requests of one route, model and status that the metrics have not yet been told of."""

    def __init__(self, requests: Counter, durations: Histogram, tokens: Counter, body_bytes: Counter) -> None:
        self._metrics = requests, durations, tokens, body_bytes
        self._clear()

    def add(self, seconds: float, tokens: int, body_bytes: int) -> None:
        self.requests += 1
        if seconds <= SHORTEST:
            self._shortest += 1
        else:
            self._by_duration[bisect_left(SECONDS, seconds)] += 1
        self._seconds += seconds
        self._tokens += tokens
        self._body_bytes += body_bytes

    def publish(self) -> None:
        requests, durations, tokens, body_bytes = self._metrics
        requests.inc(self.requests)
        tokens.inc(self._tokens)
        body_bytes.inc(self._body_bytes)
        # A histogram has no public way to take several observations at once.
        durations._sum.inc(self._seconds)
        self._by_duration[0] = self._shortest
        for bucket, count in zip(durations._buckets, self._by_duration, strict=True):
            if count:
                bucket.inc(count)
        self._clear()

    def _clear(self) -> None:
        self.requests = self._tokens = self._body_bytes = 0
        self._seconds = 0.0
        self._shortest = 0  # Most are in the first bucket, which is counted without a search.
        self._by_duration = [0] * (len(SECONDS) + 1)  # The last is for those that took longer than any bound.
