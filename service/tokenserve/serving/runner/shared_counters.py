"""The few numbers that a server's processes share, in memory that forking does not copy."""

import ctypes
import mmap

from tokenserve.serving.runner.shared_metrics import SharedMetrics

MAX_WORKERS = 1024


class SharedCounters(ctypes.Structure):
    """Only the process that reloads writes its fields. Workers read them."""

    metrics: SharedMetrics | None = None  # A single worker keeps its own.

    _fields_ = (
        ("config_version", ctypes.c_int64),  # Of the config that every new request must use.
        ("good_reloads", ctypes.c_int64),
        ("failed_reloads", ctypes.c_int64),
        ("last_reload_failed", ctypes.c_int64),
        ("worker_deaths", ctypes.c_int64),
        ("worker_pids", ctypes.c_int64 * MAX_WORKERS),  # By the worker's number. All are 0 with a single worker.
    )


def new_counters(workers: int = 1) -> SharedCounters:
    counters = SharedCounters.from_buffer(mmap.mmap(-1, ctypes.sizeof(SharedCounters)))
    counters.metrics = SharedMetrics(workers) if workers > 1 else None
    return counters
