"""The distribution of a classifier's margins, and what follows from it."""

import bisect
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import indexable

from dbl._identity import identify
from dbl._inputs.hashes import Hashes, hashes_of_ties, row_hashes, sorted_distinct
from dbl._inputs.rows import take_rows
from dbl._inputs.sequences import as_numbers, read_column, refuse_any
from dbl._inputs.settings import read_count, read_option, read_probability, read_threads
from dbl._random import private_generator
from dbl._types import Floats, Integers
from dbl.bounds import Certificate, _margins
from dbl.bounds._outcomes import baseline_error
from dbl.bounds._repeats import DistinctRows
from dbl.bounds._requests import independence
from dbl.margins import _models
from dbl.margins._hyperplanes import Linear
from dbl.margins._unscaled import UnscaledMargins, gaps_of, read_codes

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
        An intercept enters as a column of ones. With many classes, the nearest rival counts.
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
        self._start(UnscaledMargins(values[:, None], np.ones(len(values)), 1, None))

    def _start(self, unscaled: UnscaledMargins) -> None:
        if len(unscaled.gaps) == 0:
            raise ValueError("there are 0 samples; at least one row is needed")
        self._unscaled = unscaled
        self.model: Any = None
        self._dimension: int | None = None
        self._cosines: dict[float, float] | None = None
        self._is_sample = True
        self._baseline: float | None = None
        self._distinct = DistinctRows(*[len(unscaled.gaps)] * 3)
        self._new_rows: Integers | slice = slice(None)
        by_rival = unscaled.margins(1)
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
        shaping: Integers | None = None,
    ) -> Self:
        """Build the profile of a reading. The ``shaping`` rows gave a prior and are not counted."""
        plane, threads = reading.plane, read_threads(n_jobs)
        scores, norms = plane.measure(reading.rows, threads)
        scores += plane.intercepts
        length = plane.product(plane) ** 0.5
        scales = length * norms + np.abs(plane.intercepts).max()  # the most that a score can be
        if model is not None:
            _models.require_same_predictions(model, X, scores, scales, reading)
        codes = read_codes(y, len(norms), reading.classes, scores.shape[1])
        gaps = gaps_of(scores, codes)
        # Rounding must not turn a tie, which is an error, into a lead.
        np.minimum(gaps, 0, out=gaps, where=gaps <= reading.rounding * scales[:, None])
        intercepts = plane.intercepts if reading.has_intercept else None
        counted = slice(None) if shaping is None else np.delete(np.arange(len(norms)), shaping)
        profile = object.__new__(cls)
        profile._start(UnscaledMargins(gaps[counted], norms[counted], length, intercepts))
        profile.model = model
        profile._dimension = reading.dimension and reading.dimension + reading.has_intercept
        profile._baseline = baseline_error(np.bincount(codes))
        if reading.rows is X and isinstance(plane, Linear):
            hashes = hashes_of_ties(X, scales / 2 + scores[:, 0] / 4, threads)
        else:  # a transformer or a kernel may round the copies of a row differently
            hashes = row_hashes(reading.rows if model is None else X, threads=threads)
        profile._find_new_rows(hashes[counted], hashes[:0] if shaping is None else hashes[shaping])
        return profile

    def _find_new_rows(self, hashes: Hashes, shaping: Hashes) -> None:
        if len(shaping) or len(sorted_distinct(hashes)) < len(hashes):
            values, firsts = np.unique(hashes, return_index=True)
            self._new_rows = np.sort(firsts[~np.isin(values, shaping)])
            self._distinct = DistinctRows(len(hashes), len(values), len(self._new_rows))

    def _of_new_rows(self) -> Self:
        """Return the profile of the first row of each value that no shaping row has."""
        profile, unscaled, rows = copy(self), self._unscaled, self._new_rows
        profile._unscaled = replace(unscaled, gaps=unscaled.gaps[rows], norms=unscaled.norms[rows])
        profile.margins = self.margins[rows]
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
        first, _ = np.array_split(random.permutation(len(y)), 2)
        # Both fits must draw the same random features, or the prior would be of no use.
        seeds = {
            name: int(random.integers(2**31))
            for name, value in estimator.get_params().items()
            if name.endswith("random_state") and value is None
        }
        estimator = clone(estimator).set_params(**seeds)
        half = clone(estimator).fit(take_rows(X, first), take_rows(y, first))
        # The rows are copied, since a step may overwrite its input.
        model = clone(estimator).fit(take_rows(X, np.arange(len(y))), y)
        reading = _models.read_model(model, X)
        prior = _models.read_model(half, X, reading)
        if not np.array_equal(model.classes_, half.classes_):
            raise ValueError("a class is missing from the prior's half of the rows; use from_model")
        profile = cls._measured(reading, model, X, y, n_jobs, first)
        profile._cosines = _cosines(reading.plane, prior.plane, profile._unscaled.constants())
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
        self,
        delta: float = 0.05,
        method: str = "margin",
        n_candidates: int = 1,
        *,
        allow_repeats: bool = False,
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
        allow_repeats : bool, default=False
            As in :meth:`KNRClassifier.certify`.
        """
        read_option(method, "method", ("margin", "projection", "vc"))
        delta, count = read_probability(delta, "delta"), read_count(n_candidates, "n_candidates")
        if not self._is_sample:
            raise ValueError("a law of margins is not a sample of rows, so it has no certificate")
        assumptions = [independence("rows"), _FIXED_FEATURES.format(count)]
        assumptions.append("No other class exists.")
        if method == "vc":
            assumptions.append("The number of columns was fixed too, as a vocabulary's is not.")
        has_prior = method == "margin" and self._cosines
        if has_prior:
            assumptions.append("The estimator's settings and the seed were not tuned on the rows.")
        certificate = Certificate(
            self._bound(method, delta, count),
            float(np.mean(self.margins <= 0)),
            delta,
            len(self.margins),
            "zero_one",
            "margin_with_prior" if has_prior else method,
            tuple(assumptions),
            baseline=self._baseline,
            model=self._identity(),
        )
        if allow_repeats:
            return certificate
        return self._distinct.guard(
            certificate, lambda: self._of_new_rows()._bound(method, delta, count)
        )

    def _identity(self) -> str | None:
        return None if self.model is None else identify(self.model)

    def _bound(self, method: str, delta: float, n_candidates: int) -> float:
        if method == "margin":
            constants, cosines = self._unscaled.constants(), self._cosines or {}
            choices, margins_at = n_candidates * len(constants), self._unscaled.margins
            return min(
                _margins.least_margin_bound(margins_at(each), delta, choices, cosines.get(each))
                for each in constants
            )
        if method == "projection":
            return float(self._projection_bounds(delta, n_candidates).min())
        self._require_two_classes("the VC bound")
        if self._dimension is None:
            raise ValueError(
                "the VC bound needs a known, finite number of columns; use method='margin', or "
                "dbl.bounds.vc_bound"
            )
        errors, rows = int(np.count_nonzero(self.margins <= 0)), len(self.margins)
        return _margins.vc_bound(errors, rows, self._dimension, delta, n_candidates)

    def _projection_bounds(self, delta: float, n_candidates: int = 1) -> Floats:
        self._require_two_classes("the projection bound")
        constants = self._unscaled.constants()
        margins = (self._unscaled.margins(constant)[:, 0] for constant in constants)
        choices = n_candidates * len(constants)
        curves = [_margins.projection_bounds(each, delta, choices) for each in margins]
        bounds: Floats = np.min(curves, axis=0)
        return bounds

    def _guarded_projection_bounds(self, delta: float) -> Floats:
        """Return the bound at each dimension, guarded against repeats as in ``certify``."""
        from_new = self._distinct.bound(lambda: self._of_new_rows()._projection_bounds(delta), 1.0)
        bounds: Floats = np.maximum(self._projection_bounds(delta), from_new)
        return bounds

    def _require_two_classes(self, subject: str) -> None:
        if self._unscaled.gaps.shape[1] > 1:
            raise ValueError(f"{subject} is for two classes; method='margin' certifies any number")


def _cosines(plane: Any, other: Any, constants: tuple[float, ...]) -> dict[float, float]:
    """Return the cosine between two planes, for each value of the intercept's constant column."""
    pairs = [(plane, plane), (other, other), (plane, other)]
    products = [(a.product(b), a.intercepts @ b.intercepts) for a, b in pairs]
    cosines = {}
    for constant in constants:
        first, second, mixed = (float(main + extra / constant**2) for main, extra in products)
        scale = (first * second) ** 0.5
        cosines[constant] = min(1, max(-1, mixed / scale)) if scale else 0
    return cosines
