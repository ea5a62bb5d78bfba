"""Search beside its peers, on a second thread, at ten times the size, and by each algorithm."""

from collections.abc import Callable
from functools import partial
from typing import Any

from scipy import sparse
from threadpoolctl import threadpool_limits

import dbl

from .contests.targets import ROWS
from .datasets import load
from .measurement import THREADS, Column, Figures, Measurement, sized
from .synthetic import normal_rows, subspace_rows
from .timing import Job, milliseconds_in_turns, seconds_and_added_megabytes

K = 10


class Peers(Measurement):
    """dbl's answer is checked first. Then it and its peers take turns."""

    param_names = ["Work, points x queries"]
    params = [list(ROWS)]
    columns = {
        "peer": Column("Peer, ms", ",.1f"),
        "dbl": Column("dbl, ms", ",.1f"),
        "ratio": Column("Ratio", ".2f"),
        "second_peer": Column("Second peer, ms", ",.0f"),
    }

    def measure(self, work: str) -> Figures:
        contest = ROWS[work].make()
        jobs = {"dbl": contest.ours, "peer": contest.peer, "second_peer": contest.second_peer}
        with threadpool_limits(THREADS):  # again, for the peer that has just been imported
            contest.check(contest.ours())
            times = milliseconds_in_turns({name: job for name, job in jobs.items() if job})
        return times | {"ratio": times["peer"] / times["dbl"]}


def search(points: Any, queries: Any, metric: Any = "euclidean", **options: Any) -> Any:
    return dbl.Index(points, metric, **options).query(queries, K)


def place_names(n_points: int, n_queries: int) -> list[Any]:
    names = load("place_names").X_train.astype(object)
    return [names[:n_points], names[-n_queries:], "levenshtein"]


def wide_projection(scale: int) -> Job:
    rows = sparse.random_array((20_000, 10**6 * scale), density=1e-5, format="csr", rng=0)
    return partial(dbl.RandomProjection(512).fit_transform, rows)


class SecondThread(Measurement):
    """The build and the queries together."""

    jobs: dict[str, Callable[[], Callable[..., Any]]] = {
        "L2, d = 16, 1,000 x 200,000": lambda: partial(search, *normal_rows(1000, 200_000, 16)),
        "L2, d = 128, 10,000 x 20,000": lambda: partial(search, *normal_rows(10_000, 20_000, 128)),
        "L2, d = 2, 10,000 x 200,000": lambda: partial(search, *normal_rows(10_000, 200_000, 2)),
        "Cover tree, 100,000 x 20,000": lambda: partial(
            search, *subspace_rows(100_000, 20_000, 32, 4), algorithm="cover_tree"
        ),
        "Levenshtein, 10,000 x 20,000": lambda: partial(search, *place_names(10_000, 20_000)),
    }
    param_names = ["Work"]
    params = [list(jobs)]
    columns = {
        "one": Column("1 thread, ms", ",.0f"),
        "two": Column("2 threads, ms", ",.0f"),
        "speed_up": Column("Speed-up", ".2f"),
    }

    def measure(self, work: str) -> Figures:
        job = self.jobs[work]()
        times = milliseconds_in_turns(
            {"one": partial(job, n_jobs=1), "two": partial(job, n_jobs=2)}
        )
        return times | {"speed_up": times["one"] / times["two"]}


class Growth(Measurement):
    """One run. The memory includes the result."""

    jobs: dict[str, Callable[[int], Job]] = {
        "L2, d = 128, 10,000 x 20,000: points": lambda scale: partial(
            search, *normal_rows(sized(10_000) * scale, 20_000, 128)
        ),
        "L2, d = 16, 1,000 x 200,000: queries": lambda scale: partial(
            search, *normal_rows(1000, 200_000 * scale, 16)
        ),
        "Cover tree, 100,000 x 20,000: both": lambda scale: partial(
            search, *subspace_rows(100_000 * scale, 20_000 * scale, 32, 4), algorithm="cover_tree"
        ),
        "Levenshtein, 2,000 x 20,000: points": lambda scale: partial(
            search, *place_names(2000 * scale, 20_000)
        ),
        "Projection, CSR, 20,000 x 1,000,000: columns and entries": wide_projection,
    }
    param_names = ["Work: what grows", "Times"]
    params = [list(jobs), [1, 10]]
    columns = {"time": Column("Time, ms", ",.0f"), "memory": Column("Added peak MB", ".0f")}

    def measure(self, work: str, scale: int) -> Figures:
        seconds, megabytes = seconds_and_added_megabytes(self.jobs[work](scale))
        return {"time": 1000 * seconds, "memory": megabytes}


class Algorithms(Measurement):
    """The build and the queries together."""

    data: dict[str, Callable[[], list[Any]]] = {
        "d = 2, 10,000 x 200,000": partial(normal_rows, 10_000, 200_000, 2),
        "d = 8, 20,000 x 5,000": partial(normal_rows, 20_000, 5000, 8),
        "d = 32, 5,000 x 5,000": partial(normal_rows, 5000, 5000, 32),
        "Rank 4 in d = 32, 100,000 x 20,000": partial(subspace_rows, 100_000, 20_000, 32, 4),
        "Rank 4 in d = 32, 100,000 x 1,000": partial(subspace_rows, 100_000, 1000, 32, 4),
        "Rank 2 in d = 100, 50,000 x 20,000": partial(subspace_rows, 50_000, 20_000, 100, 2),
        "Rank 8 in d = 32, 50,000 x 10,000": partial(subspace_rows, 50_000, 10_000, 32, 8),
        "Levenshtein, 2,000 x 20,000": partial(place_names, 2000, 20_000),
    }
    algorithms = ["brute", "cover_tree", "auto"]
    param_names = ["Work"]
    params = [list(data)]
    columns = {
        **{name: Column(f"`{name}`, ms", ",.1f") for name in algorithms},
        "ratio": Column("`auto` / best", ".2f"),
    }

    def measure(self, work: str) -> Figures:
        job = partial(search, *self.data[work]())
        times = milliseconds_in_turns({way: partial(job, algorithm=way) for way in self.algorithms})
        return times | {"ratio": times["auto"] / min(times["brute"], times["cover_tree"])}
