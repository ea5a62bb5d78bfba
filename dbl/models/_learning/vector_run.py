"""A run in which the representatives move, and with them the map if there is one."""

from dataclasses import dataclass, replace

import numpy as np

from dbl import _core
from dbl._inputs.matrices import unit_rows
from dbl._model.embedding import Features, padded
from dbl._model.membership import Membership
from dbl._types import Floats, Integers, Singles
from dbl.metrics import Minkowski
from dbl.models._kmeans import cluster
from dbl.models._learning.examples import Examples
from dbl.models._learning.run import Hyperparameters, Learned, Run
from dbl.models._parliament import Parliament


@dataclass(frozen=True)
class Space:
    """The space in which a run measures distances: the features, mapped by ``factor`` if any."""

    features: Features
    factor: Singles | None
    rank: int
    is_spherical: bool = False
    """Whether the features are unit rows, and the representatives must be too."""

    def embed(self, chosen: Integers, threads: int) -> Singles:
        return self.features.embed(chosen, self.factor, self.rank, threads)


class VectorRun(Run):
    """A run whose representatives move. They start from k-means, under the given ``weights``,
    unless there is an ``earlier`` parliament in this space."""

    def __init__(
        self,
        examples: Examples,
        chosen: Integers,
        weights: Floats,
        space: Space,
        hyperparameters: Hyperparameters,
        earlier: Learned | None = None,
    ) -> None:
        if earlier is None:
            points, strata = space.embed(chosen, examples.threads), examples.task.strata[chosen]
            members = (points, np.arange(len(chosen)), weights, strata, hyperparameters.size)
            centres, seat_strata = cluster(*members, 4, examples.random, examples.threads)
        else:
            centres, seat_strata = earlier.parliament.source, np.zeros(hyperparameters.size, int)
        self._positions = padded(centres)
        size, width = self._positions.shape
        self.factor = np.empty((0, width), np.float32)
        if space.factor is not None:
            self.factor = space.factor.copy()
            space = replace(space, factor=self.factor)
        self.space = space
        self._stretch = np.zeros((1, width), np.float32)
        self._spacings = np.ones(size, np.float32)
        self._rescale()
        arrays = (space.features, self.factor, self._positions, self._stretch, self._spacings)
        super().__init__(examples, chosen, seat_strata, hyperparameters, arrays, earlier)

    def parliament(self) -> Parliament:
        positions = np.ascontiguousarray(self._positions[:, : self.space.rank])
        return Parliament(Minkowski(2), positions, np.arange(len(positions)))

    def neighbours(self, chosen: Integers) -> Membership:
        return Membership(*self._nearest(self.space.embed(chosen, self.examples.threads), self.k))

    def _nearest(self, points: Singles, k: int) -> tuple[Floats, Integers]:
        threads = self.examples.threads
        # Each search serves one round, which leaves no time to find the best structure by trial.
        return self.parliament().search(threads, "brute").nearest(points, k, threads)

    def train_on(self, order: Integers, start: float, end: float) -> None:
        spacings = self._nearest(self.parliament().source, min(4, len(self._positions)))[0][:, -1]
        typical = np.median(spacings[spacings > 0]) if spacings.any() else 1
        self._spacings[:] = spacings + typical / 1000
        super().train_on(order, start, end)

    def _train_round(self, chosen: Integers, start: float, end: float) -> None:
        super()._train_round(chosen, start, end)
        self._rescale()

    def _rescale(self) -> None:
        """Fold the stretch into the map and the positions, and give the map rows of length 1."""
        if self.space.is_spherical:
            self._positions[:] = unit_rows(self._positions)
        if self.factor.any():  # rows of one class, or of one target, may leave no map
            lengths = np.exp(self._stretch / 2)
            typical = np.sqrt(np.mean(np.sum((self.factor * lengths) ** 2, axis=1)))
            typical = max(typical, np.float32(1e-18))
            self.factor *= lengths / typical
            self._positions *= lengths / typical
            self._spacings /= typical
            self._stretch[:] = 0

    def _step_rates(self) -> _core.StepRates:
        spacing = float(np.median(self._spacings))
        extent = float(np.sqrt(self._positions.var(axis=0, dtype=np.float64).sum()))
        rates = super()._step_rates()
        rates.position_rate = self.hyperparameters.position_rate
        rates.stretch_rate = self.hyperparameters.map_rate * 2 / 3
        # A step of the map moves the examples but not the representatives, so it must be small
        # beside their spacing.
        rates.map_rate = self.hyperparameters.map_rate * 2 * spacing / max(extent, 2 * spacing)
        rates.map_decay = rates.map_rate * self.hyperparameters.map_decay
        rates.map_shrinkage = rates.map_rate * self.hyperparameters.map_shrinkage
        rates.least_mean_square = max((spacing / 10_000) ** 2, 1e-30)
        return rates
