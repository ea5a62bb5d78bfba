"""Which chunk is visited in which round and lane, and at what speed."""

import math
from typing import NamedTuple

import numpy as np

MOST_PASSES, ROWS_FOR_MOST_PASSES = 24, 125_000
"""Beyond these rows, the passes fall with the root of their number, down to one."""
LANE_ROWS = 1_000_000
"""The lanes are the root of the rows visited over this, so both they and their length grow."""
FEWEST_ROUNDS, MOST_ROUNDS = 16, 32


class Leg(NamedTuple):
    """One chunk's turn in a lane."""

    first_speed: float
    last_speed: float
    seed: int


def plan_rounds(
    n_rows: int, n_chunks: int, n_passes: int | None, random: np.random.Generator
) -> list[list[list[tuple[int, Leg]]]]:
    """Return for each round its lanes, and for each lane its chunks with their legs."""
    usual = math.ceil(MOST_PASSES * min(ROWS_FOR_MOST_PASSES / n_rows, 1) ** 0.5)
    n_passes = n_passes or usual
    order = np.concatenate([random.permutation(n_chunks) for _ in range(n_passes)])
    wanted = min(math.isqrt(n_rows * n_passes // LANE_ROWS), len(order) // FEWEST_ROUNDS)
    n_lanes = min(max(wanted - wanted % 2, 2), n_chunks)
    turns = [order[first : first + n_lanes] for first in range(0, len(order), n_lanes)]
    speeds, rounds = np.linspace(1, 0, len(turns) + 1).tolist(), []
    for numbers in np.array_split(np.arange(len(turns)), min(len(turns), MOST_ROUNDS)):
        lanes: list[list[tuple[int, Leg]]] = [[] for _ in turns[numbers[0]]]
        for turn in numbers:
            for lane, chunk in zip(lanes, turns[turn].tolist(), strict=False):
                seed = int(random.integers(2**63))
                lane.append((chunk, Leg(speeds[turn], speeds[turn + 1], seed)))
        rounds.append(lanes)
    return rounds
