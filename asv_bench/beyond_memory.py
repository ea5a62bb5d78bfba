"""Print the table of docs/large-data.md. Arguments set the numbers of rows."""

import resource
import sys
import time
from typing import Any

import dask
import dask.array as da
import numpy as np
from benchmarks.datasets import curved_classes
from distributed import Client, LocalCluster
from timing import print_header, print_row

import dbl

CHUNK_ROWS, SIZE = 500_000, 500
MODELS: dict[str, dict[str, Any]] = {
    "The talk's, k = 1": {
        "n_neighbors": 1,
        "parliament": "random",
        "weights": "uniform",
        "loss": "absolute",
    },
    "Default": {},
}


def chunk(number: int) -> tuple[Any, Any]:
    return curved_classes(CHUNK_ROWS, np.random.default_rng([1, number]))


def data(rows: int) -> tuple[Any, Any]:
    """Each pass generates the chunks anew, as it would read them from disk."""
    pairs = [dask.delayed(chunk)(number) for number in range(rows // CHUNK_ROWS)]
    X, y = curved_classes(1, np.random.default_rng(0))
    return (
        da.concatenate([da.from_delayed(pair[0], (CHUNK_ROWS, 16), X.dtype) for pair in pairs]),
        da.concatenate([da.from_delayed(pair[1], (CHUNK_ROWS,), y.dtype) for pair in pairs]),
    )


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def main(sizes: list[int]) -> None:
    tests = curved_classes(100_000, np.random.default_rng(0))
    print_header(
        "Model", "Rows", "Fit, s", "µs a row", "Peak MB of a worker", "Test error", "Certificate"
    )
    for name, settings in MODELS.items():
        for rows in sizes:
            model = dbl.KNRClassifier(SIZE, random_state=0, **settings)
            options = {
                "threads_per_worker": 1,
                "host": "127.0.0.1",
                "dashboard_address": "127.0.0.1:0",
            }
            with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
                start = time.perf_counter()
                dbl.dask.fit(model, *data(rows))
                seconds, peak = (
                    time.perf_counter() - start,
                    max(client.run(peak_megabytes).values()),
                )
            costs = (f"{seconds:.0f}", f"{1e6 * seconds / rows:.2f}", f"{peak:.0f}")
            print_row(
                name,
                f"{rows:,}",
                *costs,
                f"{1 - model.score(*tests):.2%}",
                f"{model.certify().bound:.2%}",
            )


if __name__ == "__main__":
    main([int(float(rows)) for rows in sys.argv[1:] or ["1e6", "1e7", "1e8"]])
