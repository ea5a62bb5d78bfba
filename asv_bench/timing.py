"""Fair timing of rivals in one process."""

import statistics
import time
from collections.abc import Callable
from typing import Any

ROUNDS = 11
PATIENCE = 4.0
"""A job that has used this many seconds is not run again."""


def median_seconds(jobs: dict[str, Callable[[], Any]]) -> dict[str, float]:
    """The jobs take turns, so that a noisy moment hits them alike."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            if sum(times[name]) < PATIENCE:
                time.sleep(0.2)  # the last library's idle threads spin for a while
                start = time.perf_counter()
                job()
                times[name].append(time.perf_counter() - start)
    return {name: statistics.median(values) for name, values in times.items()}


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.0f}" if seconds >= 0.01 else f"{1000 * seconds:.1f}"


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
