"""Print the tables of docs/large-data.md on Dask's scaling. Arguments set the numbers of rows."""

import pickle
import resource
import sys
import time
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

import dask
import dask.array as da
import numpy as np
from benchmarks.datasets import rippled_classes
from distributed import Client, LocalCluster
from timing import print_header, print_row

import dbl
from dbl.dask._rows import DaskRows

CHUNK_ROWS = 250_000


def chunk(number: int) -> tuple[Any, Any]:
    return rippled_classes(CHUNK_ROWS, np.random.default_rng([1, number]))


def data(rows: int) -> tuple[Any, Any]:
    """Each pass generates the chunks anew, as it would read them from disk."""
    pairs = [dask.delayed(chunk)(number) for number in range(rows // CHUNK_ROWS)]
    X, y = rippled_classes(1, np.random.default_rng(0))
    shape = (CHUNK_ROWS, X.shape[1])
    return (
        da.concatenate([da.from_delayed(pair[0], shape, X.dtype) for pair in pairs]),
        da.concatenate([da.from_delayed(pair[1], shape[:1], y.dtype) for pair in pairs]),
    )


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


@dataclass
class Rounds:
    """What the rounds of descent of one fit took."""

    seconds: float = 0
    lanes: list[int] = field(default_factory=list)
    sent: int = 0
    returned: int = 0
    """The most bytes that went to one worker in a round, and that one lane gave back."""

    def watching(self) -> Any:
        relay = DaskRows.relay

        def watched(source: DaskRows, work: Any, lanes: Any) -> Any:
            start = time.perf_counter()
            result = relay(source, work, lanes)
            self.seconds += time.perf_counter() - start
            self.lanes.append(len(lanes))
            self.sent = max(self.sent, len(pickle.dumps(work)))
            self.returned = max(self.returned, len(pickle.dumps(result)))
            return result

        return mock.patch.object(DaskRows, "relay", watched)


def report(rows: int, n_workers: int) -> None:
    model, rounds = dbl.KNRClassifier(random_state=0), Rounds()
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=n_workers, **options) as cluster,
        Client(cluster) as client,
        rounds.watching(),
    ):
        client.run(chunk, 0)  # so that the imports are not timed
        start = time.perf_counter()
        dbl.dask.fit(model, *data(rows))
        seconds, peak = time.perf_counter() - start, max(client.run(peak_megabytes).values())
    error = 1 - model.score(*rippled_classes(1_000_000, np.random.default_rng(0)))
    print_row(
        f"{rows:,}",
        n_workers,
        f"{seconds:.0f}",
        f"{rounds.seconds:.0f}",
        f"{len(rounds.lanes)} x {max(rounds.lanes)}",
        f"{rounds.sent / 1e6:.1f}; {rounds.returned / 1e6:.1f}",
        f"{peak:.0f}",
        f"{error:.2%}",
        f"{model.certify().bound:.2%}",
    )


def main(sizes: list[int]) -> None:
    times = ("Fit, s", "Descent, s", "Rounds x lanes", "MB out; back", "Peak MB of a worker")
    print_header("Rows", "Workers", *times, "Test error", "Certificate")
    for rows in sizes:
        report(rows, 2)
    report(sizes[len(sizes) // 2], 1)


if __name__ == "__main__":
    main([int(float(rows)) for rows in sys.argv[1:] or ["1e6", "1e7", "1e8"]])
