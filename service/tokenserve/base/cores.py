"""How many cores this process may use."""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path


def usable_cores() -> int:
    """Those that it may run on, but no more than its container's CPU quota pays for."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, _own_quota() or allowed)


@cache
def _own_quota() -> int | None:
    return cpu_quota(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))


def cpu_quota(membership: Path, mounts: Path) -> int | None:
    """The strictest quota of a process's control groups and of those above them, in whole cores, rounded up."""
    quotas = [quota for folder in _cpu_groups(membership, mounts) if (quota := _quota_of(folder))]
    return min(quotas, default=None)


def _cpu_groups(membership: Path, mounts: Path) -> Iterator[Path]:
    for line in _read(membership).splitlines():
        _, controllers, group = line.split(":", 2)
        # Version 2 names no controllers. A container often sees its own group at the top of the mount.
        if not controllers or "cpu" in controllers.split(","):
            path = Path(group.lstrip("/"))
            yield from (mounts / controllers / each for each in (path, *path.parents))


def _quota_of(folder: Path) -> int | None:
    files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    match " ".join(_read(folder / name) for name in files).split():
        case [quota, period] if quota.isdecimal():
            return math.ceil(int(quota) / int(period))
    return None


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
