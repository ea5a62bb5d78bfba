"""Fair measures of time and memory, and the tables that show them."""

import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_info

ROUNDS = 11
PATIENCE = 4.0
"""A job that has used this many seconds is not run again."""


def median_seconds(jobs: dict[str, Callable[[], Any]], rounds: int = ROUNDS) -> dict[str, float]:
    """The jobs take turns, so that a noisy moment hits them alike."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            if sum(times[name]) < PATIENCE:
                time.sleep(0.2)  # the last library's idle threads spin for a while
                start = time.perf_counter()
                job()
                times[name].append(time.perf_counter() - start)
    return {name: statistics.median(values) for name, values in times.items()}


def time_and_added_megabytes(job: Callable[[], Any]) -> tuple[float, float]:
    """Call it in a new process, where no freed memory can hide an allocation."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, start = _resident_megabytes("VmRSS"), time.perf_counter()
    job()
    return time.perf_counter() - start, _resident_megabytes("VmHWM") - before


def _resident_megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) * 1024 / 1e6


def print_blas_kernels() -> None:
    """An OpenBLAS that is older than the CPU falls back to slow kernels, which flatters dbl."""
    print()
    for library in threadpool_info():
        if library["internal_api"] == "openblas":
            print(f"OpenBLAS of {Path(library['filepath']).parent.name}: {library['architecture']}")
    print("If these differ, or do not suit the CPU, set OPENBLAS_CORETYPE and run again.")


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.0f}" if seconds >= 0.01 else f"{1000 * seconds:.1f}"


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_tracked(cases: list[tuple[type, tuple[Any, ...]]], title: str) -> None:
    """Print what some asv benchmarks track, each with its parameters."""
    print_header("Benchmark", "Measure", title)
    for kind, arguments in cases:
        benchmark, label = kind(), " ".join([kind.__name__, *map(str, arguments)])
        try:
            benchmark.setup(*arguments)
        except NotImplementedError as reason:
            print_row(label, f"skipped: {reason}", "")
            continue
        for name in (name for name in vars(kind) if name.startswith("track_")):
            print_row(label, name[6:], f"{getattr(benchmark, name)(*arguments):.4f}")
