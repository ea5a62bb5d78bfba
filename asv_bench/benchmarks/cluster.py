"""The default fit on a local Dask cluster, up to a hundred million rows."""

import pickle
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import dask
import dask.array as da
import numpy as np

import dbl
from dbl.dask._rows import DaskRows

from .measurement import Column, Figures, Measurement, sized
from .synthetic import rippled_classes
from .timing import resident_megabytes, seconds

CHUNK_ROWS = sized(250_000)


def chunk(number: int) -> tuple[Any, Any]:
    return rippled_classes(CHUNK_ROWS, np.random.default_rng([1, number]))


def chunks(count: int) -> tuple[Any, Any]:
    """Each pass generates them anew, as it would read them from disk."""
    pairs, (X, y) = [dask.delayed(chunk)(number) for number in range(count)], chunk(0)
    return (
        da.concatenate([da.from_delayed(pair[0], X.shape, X.dtype) for pair in pairs]),
        da.concatenate([da.from_delayed(pair[1], y.shape, y.dtype) for pair in pairs]),
    )


@dataclass
class Rounds:
    """What the rounds of descent of one fit took."""

    seconds: float = 0
    lanes: int = 0
    sent: int = 0
    returned: int = 0
    """The most bytes that went to one worker in a round, and that one lane gave back."""

    def watching(self) -> Any:
        relay = DaskRows.relay

        def watched(source: DaskRows, work: Any, lanes: Any) -> Any:
            start = time.perf_counter()
            result = relay(source, work, lanes)
            self.seconds += time.perf_counter() - start
            self.lanes = max(self.lanes, len(lanes))
            self.sent = max(self.sent, len(pickle.dumps(work)))
            self.returned = max(self.returned, len(pickle.dumps(result)))
            return result

        return mock.patch.object(DaskRows, "relay", watched)


class Cluster(Measurement):
    """Each worker has one thread."""

    cases = {"10^6; 2": (4, 2), "10^7; 1": (40, 1), "10^7; 2": (40, 2), "10^8; 2": (400, 2)}
    param_names = ["Rows; workers"]
    params = [list(cases)]
    columns = {
        "fit": Column("Fit, s", ".0f"),
        "descent": Column("Of that descent", ".0f"),
        "lanes": Column("Lanes", ".0f"),
        "sent": Column("MB to a worker", ".1f"),
        "returned": Column("MB from a lane", ".1f"),
        "memory": Column("Peak MB of a worker", ".0f"),
        "error": Column("Test error", ".2%"),
        "certificate": Column("Certificate", ".2%"),
    }

    def measure(self, case: str) -> Figures:
        from distributed import Client, LocalCluster

        sys.path.append(str(Path(__file__).parents[1]))  # so that the workers can import this file
        n_chunks, n_workers = self.cases[case]
        model, rounds = dbl.KNRClassifier(random_state=0), Rounds()
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with (
            LocalCluster(n_workers=n_workers, **options) as cluster,
            Client(cluster) as client,
            rounds.watching(),
        ):
            client.run(chunk, 0)  # so that the imports are not timed
            fit = seconds(lambda: dbl.dask.fit(model, *chunks(n_chunks)))
            memory = max(client.run(resident_megabytes, "VmHWM").values())
        return {
            "fit": fit,
            "descent": rounds.seconds,
            "lanes": rounds.lanes,
            "sent": rounds.sent / 1e6,
            "returned": rounds.returned / 1e6,
            "memory": memory,
            "error": 1 - model.score(*rippled_classes(sized(1_000_000), np.random.default_rng(0))),
            "certificate": model.certify().bound,
        }
