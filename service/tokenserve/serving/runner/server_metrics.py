"""The metrics that are the same in every worker. They are worked out for each scrape, and never stored."""

from collections.abc import Iterator
from functools import partial

from prometheus_client import Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from tokenserve.billing.resolver import Resolver
from tokenserve.serving.runner.shared_counters import Board


class ServerMetrics(Collector):
    def __init__(self, resolver: Resolver, board: Board) -> None:
        self._resolver, self._board = resolver, board

    def collect(self) -> Iterator[Metric]:
        board = self._board
        loaded = GaugeMetricFamily("tokenserve_vocabulary_loaded", "1 for each.", labels=("algorithm", "model"))
        for model in self._resolver.models:
            loaded.add_metric((model.algorithm, model.vocabulary), 1)
        yield loaded
        reloads = CounterMetricFamily("tokenserve_reloads", "Reloads of the configuration.", labels=("result",))
        reloads.add_metric(("ok",), board.good_reloads)
        reloads.add_metric(("failed",), board.failed_reloads)
        yield reloads
        yield GaugeMetricFamily("tokenserve_reload_failed", "1 if the last reload failed.", board.last_reload_failed)
        yield CounterMetricFamily("tokenserve_worker_deaths", "Workers that were replaced.", board.worker_deaths)
        yield from _by_worker(pids) if any(pids := board.worker_pids[:]) else ProcessCollector(registry=None).collect()


def _by_worker(pids: list[int]) -> Iterator[Metric]:
    """The usual process_* metrics, with a label for the worker's number."""
    families: dict[str, Metric] = {}
    for number, pid in enumerate(pids):
        for family in ProcessCollector(pid=partial(str, pid), registry=None).collect() if pid else ():
            joined = families.setdefault(family.name, Metric(family.name, family.documentation, family.type))
            for sample in family.samples:
                joined.add_sample(sample.name, {"worker": str(number)}, sample.value)
    yield from families.values()
