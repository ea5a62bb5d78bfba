"""How much memory a result may take."""

import os
import resource
from functools import cache
from pathlib import Path


def memory_limit() -> int:
    """Return the least of the machine's, the container's and the process's limits, in bytes."""
    of_process = resource.getrlimit(resource.RLIMIT_AS)[0]
    return _of_host() if of_process == resource.RLIM_INFINITY else min(of_process, _of_host())


@cache
def _of_host() -> int:
    """Linux states a container's limit in one of two files, as a number or as "max"."""
    files = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")
    limits = [file.read_text().strip() for file in files if file.exists()]
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical, *(int(limit) for limit in limits if limit.isdigit())])
