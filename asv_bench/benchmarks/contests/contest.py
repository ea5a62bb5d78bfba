"""A job for dbl and for a peer, with a check of dbl's answer.

Every timed call starts from the user's data, so it includes validation and any build.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import dbl

CHECKED = 200
"""The number of queries, evenly spread, that the oracle answers too."""


@dataclass
class Contest:
    ours: Callable[[], Any]
    peer: Callable[[], Any]
    check: Callable[[Any], None]
    second_peer: Callable[[], Any] | None = None


def search_contest(
    points: Any, queries: Any, metric: Any, k: int, oracle: Any, peer: Any, algorithm: str = "auto"
) -> Contest:
    """``oracle(some queries)`` returns their distances to all points."""

    def check(found: Any) -> None:
        rows = np.unique(np.linspace(0, len(queries) - 1, CHECKED).astype(int))
        distances = oracle(queries[rows])
        nearest = np.argsort(distances, axis=1, kind="stable")[:, :k]
        np.testing.assert_array_equal(found[1][rows], nearest)
        expected = np.take_along_axis(distances, nearest, axis=1)
        np.testing.assert_allclose(found[0][rows], expected, rtol=1e-14)

    return Contest(lambda: dbl.Index(points, metric, algorithm).query(queries, k), peer, check)


def rounded_contest(
    points: Any, queries: Any, metric: str, k: int, oracle: Any, peer: Any
) -> Contest:
    """As search_contest, for an oracle that rounds otherwise and so may break ties otherwise."""

    def check(found: Any) -> None:
        rows = np.unique(np.linspace(0, queries.shape[0] - 1, CHECKED).astype(int))
        distances = oracle(queries[rows])
        np.testing.assert_allclose(found[0][rows], np.sort(distances)[:, :k], atol=1e-7)
        of_found = np.take_along_axis(distances, found[1][rows], axis=1)
        np.testing.assert_allclose(found[0][rows], of_found, atol=1e-7)

    return Contest(lambda: dbl.Index(points, metric).query(queries, k), peer, check)
