"""The metrics of several workers, in memory that they inherit from their supervisor.

prometheus_client's own multiprocess mode maps sparse files. A write to one on a full disk kills the process with
SIGBUS, and the files outlive a server that is killed. Memory that has no file behind it has neither fault.

Each worker writes to a region of its own, and reads them all for a scrape. A region is laid out in words of 8 bytes:

    [ words in use | value | bytes in the key | key, in JSON | value | bytes in the key | key, in JSON | ... ]
"""

import json
import logging
import mmap
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from prometheus_client import Metric, values
from prometheus_client.registry import Collector

# This holds about 300,000 series. Only the pages that are written to take any memory.
REGION_BYTES = 64 << 20
WORD_BYTES = 8

Cell: TypeAlias = "memoryview[float]"  # A view of one number.

logger = logging.getLogger("tokenserve")


class Series(NamedTuple):
    kind: str
    family: str
    name: str
    label_names: Sequence[str]
    label_values: Sequence[str]
    documentation: str
    multiprocess_mode: str = ""


class Region:
    """A worker that replaces a dead one takes over its region, so counters go on from where they were."""

    def __init__(self, size: int) -> None:
        self._bytes = memoryview(mmap.mmap(-1, size))
        self._integers, self._values = self._bytes.cast("q"), self._bytes.cast("d")
        self._integers[0] = 1
        self._is_full = False

    def __iter__(self) -> Iterator[tuple[Series, Cell]]:
        return ((Series(*json.loads(key)), cell) for key, cell in self._records())

    def claim(self) -> None:
        """The process that is going to write calls this first."""
        self._cells, self._lock = dict(self._records()), threading.Lock()

    def cell_for(self, series: Series) -> Cell:
        key = json.dumps(series).encode()
        with self._lock:
            if key not in self._cells:
                self._cells[key] = self._append(key)
            return self._cells[key]

    def _records(self) -> Iterator[tuple[bytes, Cell]]:
        word, used = 1, self._integers[0]
        while word < used:
            length = self._integers[word + 1]
            yield bytes(self._bytes[WORD_BYTES * (word + 2) :][:length]), self._values[word : word + 1]
            word += _words_in_record(length)

    def _append(self, key: bytes) -> Cell:
        word = self._integers[0]
        if (end := word + _words_in_record(len(key))) > len(self._integers):
            if not self._is_full:
                logger.warning("there are too many series of metrics, so new ones are left out until a restart")
            self._is_full = True
            return memoryview(bytearray(WORD_BYTES)).cast("d")
        self._integers[word + 1] = len(key)
        self._bytes[WORD_BYTES * (word + 2) :][: len(key)] = key
        self._integers[0] = end  # This comes last, so that no reader meets half a record.
        return self._values[word : word + 1]


def _words_in_record(key_bytes: int) -> int:
    return 2 + (key_bytes + WORD_BYTES - 1) // WORD_BYTES


class SharedValue:
    """What prometheus_client keeps each number of a metric in."""

    def __init__(self, region: Region, *arguments: Any, **options: Any) -> None:
        self._cell = region.cell_for(Series(*arguments, **options))
        self._lock = threading.Lock()

    def inc(self, amount: float) -> None:
        with self._lock:
            self._cell[0] += amount

    def set(self, value: float) -> None:
        self._cell[0] = value


class SharedMetrics(Collector):
    def __init__(self, workers: int, region_bytes: int = REGION_BYTES) -> None:
        self._regions = [Region(region_bytes) for _ in range(workers)]

    def write_as(self, worker: int) -> None:
        """The metrics that this process makes from now on are kept in that worker's region."""
        self._regions[worker].claim()
        values.ValueClass = partial(SharedValue, self._regions[worker])

    def clear_gauges(self, dead_worker: int) -> None:
        for series, cell in self._regions[dead_worker]:
            if series.kind == "gauge":
                cell[0] = 0

    def collect(self) -> Iterator[Metric]:
        families: dict[str, Metric] = {}
        totals: dict[str, dict[tuple[str, tuple[tuple[str, str], ...]], float]] = {}
        for region in self._regions:
            for series, cell in region:
                if series.family not in families:
                    families[series.family] = Metric(series.family, series.documentation, series.kind)
                samples = totals.setdefault(series.family, {})
                key = series.name, tuple(zip(series.label_names, series.label_values, strict=True))
                combine = max if series.multiprocess_mode == "livemax" else sum
                samples[key] = combine((samples.get(key, 0.0), cell[0]))
        for family in families.values():
            # A bucket is stored as its own count, and is shown with those before it. They were made in order.
            so_far: Counter[object] = Counter()
            for (name, labels), value in totals[family.name].items():
                if family.type != "histogram" or not name.endswith("_bucket"):
                    family.add_sample(name, dict(labels), value)
                    continue
                others, (_, bound) = labels[:-1], labels[-1]
                so_far[others] += int(value)
                family.add_sample(name, dict(labels), so_far[others])
                if bound == "+Inf":
                    family.add_sample(f"{family.name}_count", dict(others), so_far[others])
            yield family


def keep_metrics_private() -> None:
    """Undoes PROMETHEUS_MULTIPROC_DIR, which may have been set for another program."""
    values.ValueClass = values.MutexValue
