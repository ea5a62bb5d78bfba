"""The core's training loss and its gradient, beside a float64 oracle and its differences."""

import numpy as np
import pytest
from scipy import sparse, special

from dbl import _core
from dbl._inputs.matrices import csr_arrays
from dbl._model.embedding import Scaling, padded
from dbl._model.membership import Membership

ROWS, SIZE, K, COLUMNS, RANK = 19, 9, 6, 11, 3
HEADS = ["classes", "many classes", "squared", "absolute"]
SPACES = ["dense", "sparse", "no map", "fixed"]


class Problem:
    def __init__(self, head, space, random):
        self.head, self.space = head, space
        self.X = random.standard_normal((ROWS, COLUMNS)) * (random.random((ROWS, COLUMNS)) < 0.6)
        self.nearest = random.permuted(np.tile(np.arange(SIZE), (ROWS, 1)), axis=1)[:, :K].copy()
        self.distances = np.sort(random.random((ROWS, K)))
        if space == "fixed":
            self.distances[0, 2:] = np.inf
        self.outputs = 40 if head == "many classes" else 5
        self.names = None
        if head == "many classes":
            self.names = np.full((SIZE, 16), -1, np.int32)
            self.names[:, :5] = [random.choice(12, 5, replace=False) for _ in range(SIZE)]
        self.Y = random.standard_normal((ROWS, 5)).astype("f4")
        if "classes" in head:
            self.Y = np.zeros((ROWS, self.outputs))
            for share in (0.7, 0.3):
                self.Y[np.arange(ROWS), random.integers(min(14, self.outputs), size=ROWS)] += share
        rank = COLUMNS if space == "no map" else RANK
        shapes = [(SIZE, 5), (1, 1), (SIZE, rank), (1, rank), (COLUMNS, rank)]
        count = {"fixed": 2, "no map": 3}.get(space, 5)
        self.parameters = [random.random(shape) for shape in shapes[:count]]

    def trainer(self):
        labels, sharpness, *moving = map(padded, self.parameters)
        space = None
        if moving:
            columns = np.arange(COLUMNS) if self.space == "sparse" else None
            scaling = Scaling(np.zeros(COLUMNS), np.ones(COLUMNS), columns)
            unused = [np.zeros((1, 16), "f4"), np.zeros((0, 16), "f4")]
            positions, stretch, factor = (moving + unused)[:3]
            features = scaling.features(self.X, np.arange(ROWS))
            space = (features, factor, positions, stretch, np.ones(SIZE, "f4"))
        objective = _core.Objective["cross_entropy" if "classes" in self.head else self.head]
        truth = csr_arrays(sparse.csr_array(self.Y)) if "classes" in self.head else self.Y
        return _core.Trainer(
            labels, self.names, sharpness, objective, truth, self.outputs, space, K, ROWS
        )

    def shares(self):
        _, log_sharpness, *moving = self.parameters
        squares = self.distances**2
        if moving:
            points = self.X @ moving[2] if len(moving) == 3 else self.X
            lengths = np.exp(moving[1]) if len(moving) == 3 else 1
            squares = (lengths * (points[:, None] - moving[0][self.nearest]) ** 2).sum(axis=2)
        means = np.mean(squares[:, :4], axis=1, where=squares[:, :4] < np.inf, keepdims=True)
        return special.softmax(-np.exp(log_sharpness) * squares / means, axis=1)

    def pooled(self, shares):
        labels = self.parameters[0]
        if self.names is not None:
            labels = np.zeros((SIZE, self.outputs))
            np.put_along_axis(labels, self.names[:, :5], self.parameters[0], axis=1)
        return (shares[:, :, None] * labels[self.nearest]).sum(axis=1)

    def losses(self, pooled, smoothing=0):
        if "classes" in self.head:
            wanted = (1 - smoothing) * self.Y + smoothing / self.outputs
            return -(wanted * special.log_softmax(pooled, axis=1)).sum(axis=1)
        return np.linalg.norm(pooled - self.Y, axis=1) ** (2 if self.head == "squared" else 1)


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("head", HEADS)
def test_gradients_equal_central_differences(head, space, simd, random):
    problem = Problem(head, space, random)
    rates = _core.StepRates()
    rates.smoothing = 0.1
    near = Membership(problem.distances, problem.nearest)
    gradients = problem.trainer().gradients(np.arange(ROWS), near, rates)
    for values, gradient in zip(problem.parameters, gradients, strict=False):
        expected = np.zeros(gradient.shape)
        for place in np.ndindex(values.shape):
            for step in (1e-6, -1e-6):
                values[place] += step
                total = problem.losses(problem.pooled(problem.shares()), 0.1).sum()
                expected[place] += total / (2 * step)
                values[place] -= step
        assert np.abs(expected).max() > 1e-3
        np.testing.assert_allclose(gradient, expected, rtol=1e-3, atol=5e-5)


@pytest.mark.parametrize("head", HEADS)
def test_losses_errors_and_the_rise_without_each_neighbour(head, simd, random):
    problem = Problem(head, "fixed", random)
    trainer, shares = problem.trainer(), problem.shares()
    batch = (np.arange(ROWS), Membership(problem.distances, problem.nearest))
    pooled = problem.pooled(shares)
    losses, errors, _ = trainer.evaluate(*batch, False, 1)
    np.testing.assert_allclose(losses, problem.losses(pooled), rtol=1e-4)
    brier = ((special.softmax(pooled, axis=1) - problem.Y) ** 2).sum(axis=1)
    np.testing.assert_allclose(errors, brier if "classes" in head else losses, rtol=1e-4)

    losses, _, rises = trainer.evaluate(*batch, True, 1)
    for rank in range(K):
        others = shares * (np.arange(K) != rank)
        expected = problem.losses(problem.pooled(others / others.sum(axis=1, keepdims=True)))
        np.testing.assert_allclose(losses + rises[:, rank], expected, rtol=1e-3)


def test_full_dropout_spares_one_inner_neighbour_at_random(random):
    problem = Problem("squared", "fixed", random)
    rates = _core.StepRates()
    rates.dropout = 1
    spared = set()
    for rates.seed in range(40):
        near = Membership(problem.distances[1:2], problem.nearest[1:2])
        (row,) = np.flatnonzero(problem.trainer().gradients(np.array([1]), near, rates)[0][:, 0])
        spared.add(row)
    assert spared == set(problem.nearest[1, :4])
