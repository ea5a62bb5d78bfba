"""The distribution of a classifier's margins, and what follows from it."""

import bisect
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing, indexable

from dbl._inputs.sequences import as_numbers, read_column, refuse_any
from dbl._inputs.settings import read_count, read_option, read_probability, read_threads
from dbl._random import private_generator
from dbl._types import Floats, Integers
from dbl.bounds import Certificate, _margins
from dbl.bounds._requests import independence
from dbl.margins import _models
from dbl.margins._geometry import Geometry, gaps_of, read_codes

_FIXED_FEATURES = (
    "The features, their scaling and any kernel were fixed before the rows were seen, or chosen "
    "among n_candidates = {}. A fitted scaler, IDF or PCA voids this. A vocabulary from these rows "
    "is allowed, if none of their tokens was dropped."
)


class MarginProfile:
    """The margins of a linear or kernel classifier on some rows.

    A margin is the cosine between the weights and the row, with the sign of the row's class. At 0
    or below the row counts as an error. Most users start from :meth:`from_model`.

    Parameters
    ----------
    margins : array-like of shape (m,)
        From -1 to 1.

    Attributes
    ----------
    margins : ndarray of shape (m,)
        An intercept enters as a column of ones. With many classes, that over the nearest rival.
    model : estimator or None
        What the margins describe.

    Examples
    --------
    >>> import dbl
    >>> profile = dbl.MarginProfile([0.3] * 900 + [0.1] * 80 + [-0.05] * 20)
    >>> round(profile.flip_rate(100), 3), round(profile.certify().bound, 2)
    (0.02, 0.23)
    """

    def __init__(self, margins: Any) -> None:
        values = as_numbers(read_column(margins, "margins"), "margins").astype(np.float64)
        rule = "a margin is from -1 to 1: divide the score by the norms of the weights and the row"
        refuse_any(np.abs(values) > 1 + 1e-6, values, "margins", rule)
        self._start(Geometry(values[:, None], np.ones(len(values)), 1, None))

    def _start(self, geometry: Geometry, model: Any = None, dimension: int | None = None) -> None:
        if len(geometry.gaps) == 0:
            raise ValueError("there are 0 samples; at least one row is needed")
        self._geometry, self._dimension, self.model = geometry, dimension, model
        self._cosines: dict[float, float] | None = None
        self._is_sample = True
        by_rival = geometry.margins(1)
        self.margins: Floats = by_rival[:, 0] if by_rival.shape[1] == 1 else by_rival.min(axis=1)
        self.margins.flags.writeable = False

    @classmethod
    def from_model(
        cls, model: Any, X: Any, y: Any, *, intercept: Any = None, n_jobs: int | None = None
    ) -> Self:
        """Measure a fitted model on its training rows, or on any others.

        Parameters
        ----------
        model : estimator, Pipeline or array-like
            A linear classifier, or a binary ``SVC`` with a fixed kernel. A Pipeline may hold steps
            that learn nothing, and a ``CountVectorizer``. Plain weights have the shape (d,), for
            labels of -1 and 1 or of 0 and 1, or (c, d), for labels from 0.
        X, y : array-like
            Sparse rows stay sparse.
        intercept : float or array-like of shape (c,), default=None
            For plain weights.
        n_jobs : int, default=None
            As in :class:`dbl.Index`.
        """
        if not isinstance(model, BaseEstimator):
            return cls._measured(_models.read_weights(model, intercept, X), None, X, y, n_jobs)
        X = list(X) if isinstance(X, Iterator) else X
        if intercept is not None:
            raise ValueError("intercept is for plain weights; an estimator has its own")
        return cls._measured(_models.read_model(model, X), model, X, y, n_jobs)

    @classmethod
    def _measured(
        cls,
        reading: _models.Reading,
        model: Any,
        X: Any,
        y: Any,
        n_jobs: int | None,
        counted: Integers | slice = slice(None),
    ) -> Self:
        plane = reading.plane
        scores, norms = plane.measure(reading.rows, read_threads(n_jobs))
        scores += plane.intercepts
        length = plane.product(plane) ** 0.5
        scales = length * norms + np.abs(plane.intercepts).max()  # the most that a score can be
        if model is not None:
            _models.require_same_predictions(model, X, scores, scales, reading)
        gaps = gaps_of(scores, read_codes(y, len(norms), reading.classes, scores.shape[1]))
        # Rounding must not turn a tie, which is an error, into a lead.
        np.minimum(gaps, 0, out=gaps, where=gaps <= reading.rounding * scales[:, None])
        intercepts = plane.intercepts if reading.has_intercept else None
        dimension = reading.dimension and reading.dimension + reading.has_intercept
        profile = object.__new__(cls)
        profile._start(
            Geometry(gaps[counted], norms[counted], length, intercepts), model, dimension
        )
        return profile

    @classmethod
    def with_learned_prior(
        cls, estimator: Any, X: Any, y: Any, *, random_state: Any = None, n_jobs: int | None = None
    ) -> Self:
        """Fit an estimator on all the rows, and again on a random half, which gives the prior.

        The first is ``profile.model``. The margins are those of the other half, and the margin
        bound pays only for how far the two fits differ, so it is usually tighter.
        """
        _models.split_pipeline(estimator)
        if y is None:
            raise ValueError("y is needed to fit the estimator")
        X, y = indexable(list(X) if isinstance(X, Iterator) else X, y)
        random = private_generator(random_state)
        first, counted = np.array_split(random.permutation(len(y)), 2)
        # Both fits must draw the same random features, or the prior would be of no use.
        seeds = {
            name: int(random.integers(2**31))
            for name, value in estimator.get_params().items()
            if name.endswith("random_state") and value is None
        }
        estimator = clone(estimator).set_params(**seeds)
        half = clone(estimator).fit(_safe_indexing(X, first), _safe_indexing(y, first))
        # From copies, since a step may overwrite its input.
        everything = np.arange(len(y))
        model = clone(estimator).fit(_safe_indexing(X, everything), y)
        reading, prior = _models.read_model(model, X), _models.read_model(half, X)
        if not np.array_equal(model.classes_, half.classes_):
            raise ValueError("a class is missing from the prior's half of the rows; use from_model")
        profile = cls._measured(reading, model, X, y, n_jobs, np.sort(counted))
        profile._cosines = {
            constant: _cosine(reading.plane, prior.plane, constant)
            for constant in profile._geometry.constants()
        }
        return profile

    @classmethod
    def from_distribution(cls, law: Any) -> Self:
        """Take 100,000 even quantiles of a law, such as ``scipy.stats.norm(0.3, 0.1)``.

        They are clipped to [-1, 1]. The result has a profile, but no certificate.
        """
        profile = cls(np.clip(law.ppf((np.arange(100_000) + 0.5) / 100_000), -1, 1))
        profile._is_sample = False
        return profile

    def flip_rate(self, k: Any) -> Any:
        """Return the share of predictions that a Gaussian projection to k dimensions changes.

        It is a mean over matrices, and one matrix can be far from it. An array of k gives the
        curve.
        """
        self._require_two_classes("the projection profile")
        if np.ndim(k):
            return np.array([self.flip_rate(each) for each in k])
        return float(_margins.flip_chance(np.abs(self.margins), k).mean())

    def smallest_dimension(self, flip_rate: float) -> int:
        """Return the least k whose :meth:`flip_rate` is at most this."""
        rate = read_probability(flip_rate, "flip_rate")
        for power in range(41):
            if self.flip_rate(2**power) <= rate:
                span = range(2**power // 2 + 1, 2**power + 1)
                return span[bisect.bisect(span, False, key=lambda k: self.flip_rate(k) <= rate)]
        raise ValueError(f"too many margins are about 0 for any k to flip at most {rate} of them")

    def certify(
        self, delta: float = 0.05, method: str = "margin", n_candidates: int = 1
    ) -> Certificate:
        """Bound the true error rate. The weights may have been fitted to these rows in any way.

        Parameters
        ----------
        delta : float, default=0.05
            The chance that the bound may fail.
        method : {"margin", "projection", "vc"}, default="margin"
            "projection" is the talk's bound, repaired, and "vc" can win in few dimensions. Both
            are for two classes.
        n_candidates : int, default=1
            The number of kernels or feature maps that were tried on these rows.
        """
        read_option(method, "method", ("margin", "projection", "vc"))
        delta, count = read_probability(delta, "delta"), read_count(n_candidates, "n_candidates")
        if not self._is_sample:
            raise ValueError("a law of margins is not a sample of rows, so it has no certificate")
        assumptions = [independence("rows"), _FIXED_FEATURES.format(count)]
        assumptions.append("No other class exists.")
        errors, rows = int(np.count_nonzero(self.margins <= 0)), len(self.margins)
        if method == "vc":
            self._require_two_classes("the VC bound")
            if self._dimension is None:
                raise ValueError(
                    "the VC bound needs a known, finite number of columns; use method='margin', or "
                    "dbl.bounds.vc_bound"
                )
            assumptions.append("The number of columns was fixed too, as a vocabulary's is not.")
            bound = _margins.vc_bound(errors, rows, self._dimension, delta, count)
        elif method == "projection":
            bound = float(self._projection_bounds(delta, count).min())
        else:
            bound = self._margin_bound(delta, count)
        if method == "margin" and self._cosines:
            method = "margin_with_prior"
            assumptions.append("The estimator's settings and the seed were not tuned on the rows.")
        return Certificate(
            bound, errors / rows, delta, rows, "zero_one", method, tuple(assumptions)
        )

    def _margin_bound(self, delta: float, n_candidates: int) -> float:
        constants, cosines = self._geometry.constants(), self._cosines or {}
        choices = n_candidates * len(constants)
        return min(
            _margins.least_margin_bound(
                self._geometry.margins(own), delta, choices, cosines.get(own)
            )
            for own in constants
        )

    def _projection_bounds(self, delta: float, n_candidates: int = 1) -> Floats:
        self._require_two_classes("the projection bound")
        constants = self._geometry.constants()
        margins = (self._geometry.margins(own)[:, 0] for own in constants)
        choices = n_candidates * len(constants)
        bounds: Floats = np.min(
            [_margins.projection_bounds(own, delta, choices) for own in margins], axis=0
        )
        return bounds

    def _require_two_classes(self, subject: str) -> None:
        if self._geometry.gaps.shape[1] > 1:
            raise ValueError(f"{subject} is for two classes; method='margin' certifies any number")


def _cosine(plane: Any, other: Any, constant: float) -> float:
    def product(first: Any, second: Any) -> float:
        return float(first.product(second) + first.intercepts @ second.intercepts / constant**2)

    scale = (product(plane, plane) * product(other, other)) ** 0.5
    return min(1, max(-1, product(plane, other) / scale)) if scale else 0
