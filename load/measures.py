"""What the service benchmarks share."""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from tokenserve.base.plaintext import decode_text
from tokenserve.base.records.folders import Walk


def text_of(folder: Path) -> str:
    return "".join(decode_text(path.read_bytes()) for path in Walk(folder, print, skips_ignored=False).files())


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


def run_command(*arguments: str | Path) -> tuple[str, float, float]:
    return run_measured([sys.executable, "-m", "tokenserve", *arguments])


def run_measured(command: Sequence[str | Path]) -> tuple[str, float, float]:
    """A command's output, its seconds and its peak memory in MB. Linux only."""
    started, peak = time.perf_counter(), 0.0
    with TemporaryFile("w+") as output:
        process = subprocess.Popen(command, stdout=output)
        # The kernel's own figure for a child that has ended would include the memory that it was forked with.
        while process.poll() is None:
            time.sleep(0.05)
            with suppress(IndexError):  # It has just ended.
                peak = megabytes(process.pid, "VmHWM")
        output.seek(0)
        return output.read(), time.perf_counter() - started, peak


def shared_megabytes(pids: Iterable[int]) -> float:
    """The memory of some processes together, with each page that they share counted once (PSS). Linux only."""
    rollups = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(int(re.findall(r"\bPss:\s*(\d+)", rollup)[0]) for rollup in rollups) * 1024 / 1e6
