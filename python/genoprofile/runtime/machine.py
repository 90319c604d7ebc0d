"""The cores and the memory that this process may use."""

import math
import os
import sys
from functools import cache
from pathlib import Path

from genoprofile.errors import ResourceError
from genoprofile.runtime import checks
from genoprofile.runtime.forks import refuse_fork

MAX_THREADS = 1024


def _group_limit(name: str) -> list[int]:
    """The numbers in one file of this container's control group; none if it sets no limit."""
    try:
        return [int(word) for word in Path("/sys/fs/cgroup", name).read_text().split()]
    except OSError, ValueError:
        return []


@cache
def _core_quota() -> int:
    quota = _group_limit("cpu.max")
    return -(-quota[0] // quota[1]) if quota else MAX_THREADS


def thread_count(threads: int | None) -> int:
    refuse_fork()
    if threads is not None:
        checks.whole("threads", threads, 1, MAX_THREADS)
        return int(threads)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min(cores, _core_quota())


def memory_limit() -> float:
    """The bytes that this process may use: the machine's, or less under a container or ulimit."""
    if sys.platform == "win32":
        return math.inf
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_group_limit("memory.max")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min(limit for limit in limits if limit > 0)


def require_memory(size: float, purpose: str) -> None:
    """Refuses at once a job of `size` bytes that the machine could never hold."""
    if size > (limit := memory_limit()):
        raise ResourceError(
            f"{purpose} needs about {size / 1e9:,.1f} GB of memory, and this process may use "
            f"{limit / 1e9:,.1f} GB."
        )
