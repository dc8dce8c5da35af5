"""What this process may use of its machine, container limits included."""

import math
import os
from functools import cache
from pathlib import Path

ALWAYS_AVAILABLE = 16 << 20  # bytes that a plan may take without asking the machine

_CGROUPS = Path("/sys/fs/cgroup")
# The files that hold a control group's limit and use, in version 2 and in version 1.
_MEMORY_FILES = (
    ("memory.max", "memory.current", "inactive_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


@cache
def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    for group in _control_groups("cpu"):
        words = _words(group / "cpu.max")
        words = words or _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        if words and words[0].isdigit():
            cores = min(cores or 1, math.ceil(int(words[0]) / int(words[1])))
    return cores or 1


def default_memory() -> int:
    """Half of what is available, rounded down so that small changes leave plans as they are."""
    half = max(available_memory() // 2, ALWAYS_AVAILABLE)
    dropped = half.bit_length() - 3
    return half >> dropped << dropped


def total_memory() -> int:
    import psutil

    return psutil.virtual_memory().total


def available_memory() -> int:
    import psutil

    available = psutil.virtual_memory().available
    for group in _control_groups("memory"):
        for limit_file, use_file, cache_key in _MEMORY_FILES:
            limit, use = _words(group / limit_file), _words(group / use_file)
            if limit and use and limit[0].isdigit():
                stat = _words(group / "memory.stat")
                reclaimable = int(dict(zip(stat[::2], stat[1::2])).get(cache_key, 0))
                available = min(available, int(limit[0]) - int(use[0]) + reclaimable)
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        used = process.memory_info()
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (allowed := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                available = min(available, allowed - taken)
    return available


def _control_groups(controller: str) -> list[Path]:
    """This process's group and those above it, any of which may set the limit."""
    groups = []
    for line in _words(Path("/proc/self/cgroup")):
        _, controllers, name = [*line.split(":", 2), "", ""][:3]
        if controller in controllers.split(",") or not controllers:
            own = Path(name.lstrip("/"))
            groups += [_CGROUPS / controllers / part for part in (own, *own.parents)]
    return groups


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []
