"""What the service benchmarks share."""

import os
import re
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

from tokenserve.plaintext import decode_text, files_under


def text_of(folder: Path) -> str:
    return "".join(decode_text(path.read_bytes()) for path in files_under(folder))


def megabytes(pid: int, field: str = "VmRSS") -> float:
    """A process's resident memory, or with VmHWM its peak. Linux only."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


def cpu_seconds(pid: int) -> float:
    """The time that all of a process's threads have run for. Linux only."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def with_spread(values: Iterable[float]) -> str:
    """The median, and the least and the most."""
    ordered = sorted(values)
    return f"{statistics.median(ordered):.2f} ({ordered[0]:.2f} to {ordered[-1]:.2f})"


def in_milliseconds(seconds: Sequence[float]) -> str:
    median, p99 = statistics.median(seconds), statistics.quantiles(seconds, n=100, method="inclusive")[-1]
    waits = f"median {1000 * median:.1f} ms, p99 {1000 * p99:.1f}, most {1000 * max(seconds):.1f}"
    return f"{len(seconds):,} requests; {waits}"
