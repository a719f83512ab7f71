"""The metrics that are the same in every worker. They are worked out for each scrape, and never stored."""

from collections.abc import Iterator
from functools import partial

from prometheus_client import Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from tokenserve.billing.resolver import Resolver
from tokenserve.serving.runner.shared_counters import SharedCounters


class ServerMetrics(Collector):
    def __init__(self, resolver: Resolver, counters: SharedCounters) -> None:
        self._resolver, self._counters = resolver, counters

    def collect(self) -> Iterator[Metric]:
        counters = self._counters
        loaded = GaugeMetricFamily("tokenserve_vocabulary_loaded", "1 for each.", labels=("algorithm", "model"))
        for model in self._resolver.models:
            loaded.add_metric((model.algorithm, model.vocabulary), 1)
        yield loaded
        reloads = CounterMetricFamily("tokenserve_reloads", "Reloads of the configuration.", labels=("result",))
        reloads.add_metric(("ok",), counters.good_reloads)
        reloads.add_metric(("failed",), counters.failed_reloads)
        yield reloads
        yield GaugeMetricFamily("tokenserve_reload_failed", "1 if the last reload failed.", counters.last_reload_failed)
        yield CounterMetricFamily("tokenserve_worker_deaths", "Workers that were replaced.", counters.worker_deaths)
        yield from (
            _by_worker(pids) if any(pids := counters.worker_pids[:]) else ProcessCollector(registry=None).collect()
        )


def _by_worker(pids: list[int]) -> Iterator[Metric]:
    """The usual process_* metrics, with a label for the worker's number."""
    families: dict[str, Metric] = {}
    for number, pid in enumerate(pids):
        for family in ProcessCollector(pid=partial(str, pid), registry=None).collect() if pid else ():
            joined = families.setdefault(family.name, Metric(family.name, family.documentation, family.type))
            for sample in family.samples:
                joined.add_sample(sample.name, {"worker": str(number)}, sample.value)
    yield from families.values()
