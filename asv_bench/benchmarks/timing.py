"""Fair measures of time and memory."""

import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .measurement import IS_QUICK

ROUNDS = 1 if IS_QUICK else 11
PATIENCE = 4.0
"""A job that has used this many seconds is not run again."""

Job = Callable[[], Any]


def seconds(job: Job) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def warm_seconds(job: Job, calls: int = 5) -> float:
    """Return the median of some calls, or of those that fit in half a second."""
    times: list[float] = []
    while len(times) < calls and sum(times) < 0.5:
        times.append(seconds(job))
    return statistics.median(times)


def milliseconds_in_turns(jobs: dict[str, Job]) -> dict[str, float]:
    """Return each job's median. They take turns, so that a noisy moment hits them alike."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            if sum(times[name]) < PATIENCE:
                time.sleep(0.2)  # the last library's idle threads spin for a while
                times[name].append(seconds(job))
    return {name: 1000 * statistics.median(values) for name, values in times.items()}


def seconds_and_added_megabytes(job: Job) -> tuple[float, float]:
    """Call it first in a process, where no freed memory can hide an allocation."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident_megabytes("VmRSS")
    return seconds(job), resident_megabytes("VmHWM") - before


def resident_megabytes(field: str) -> float:
    """Return Linux's count for this process: ``VmRSS`` now, or ``VmHWM`` at its peak."""
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) * 1024 / 1e6
