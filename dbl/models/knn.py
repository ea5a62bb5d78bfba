"""The baseline: exact k-NN, with a leave-one-out certificate."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from dbl import _core
from dbl._identity import identify
from dbl._inputs.columns import record_columns
from dbl._inputs.fingerprint import Fingerprint
from dbl._inputs.hashes import Hashes, pairwise_hashes, row_hashes
from dbl._inputs.labels import read_labels
from dbl._inputs.matrices import csr_arrays, require_rows
from dbl._inputs.settings import read_count, read_option, read_threads
from dbl._model.labels import ClassLabels
from dbl._model.membership import Membership
from dbl._model.model import Model, UnlabelledModel
from dbl._random import private_generator
from dbl._search import Search
from dbl._types import Floats, Integers, Points
from dbl.bounds import Certificate, leave_one_out_slack
from dbl.bounds._held_out import LEFT_OUT
from dbl.bounds._outcomes import baseline_error
from dbl.bounds._repeats import guarded
from dbl.bounds._requests import independence
from dbl.metrics._resolve import resolve_model_metric
from dbl.models._metric_model import MetricModel
from dbl.models._wrappers import require_outermost


class LeftOutErrors(NamedTuple):
    """How k-NN does on its own rows, when each is left out, and when all its copies are too."""

    n_errors: int
    n_distinct: int
    distinct_error_rate: float
    """The mean over the distinct values."""


class KNNClassifier(ClassifierMixin, MetricModel):
    """Classify by an equal vote of the k nearest training rows, under any dbl metric.

    The rows are shuffled, and ties in distance then go to the earlier one. A tied vote goes to the
    nearer row. A point that reaches no row gets the class frequencies.

    Parameters
    ----------
    n_neighbors : int, default=5
    metric : Metric, str or callable, default="euclidean"
        As in :class:`dbl.Index`.
    random_state : int, Generator, RandomState or None, default=0
        Seeds the shuffle.
    n_jobs : int, default=None
        As in :class:`KNRClassifier`.

    Examples
    --------
    >>> import dbl
    >>> dbl.KNNClassifier(1, "levenshtein").fit(["cat", "dog"], [0, 1]).predict(["cot"])
    array([0])
    """

    _model: Model

    def __init__(
        self,
        n_neighbors: int = 5,
        metric: Any = "euclidean",
        *,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Keep a copy of the rows. If it fails, the earlier model stays as it was."""
        return self._replaced(lambda model: model._fit(X, y))

    def _fit(self, X: Any, y: Any) -> None:
        metric = resolve_model_metric(self.metric, X)
        points = metric._read(X, "X")
        require_rows(points)
        record_columns(self, X, points)
        self._column_kinds = None
        rows, threads = points.shape[0], read_threads(self.n_jobs)
        self._fingerprint = Fingerprint.of(metric._canonical(points), threads)
        labels = read_labels(y, rows)
        if labels.soft:
            raise ValueError("y must hold one class for each row; KNRClassifier takes soft labels")
        self.n_neighbors_ = read_count(self.n_neighbors, "n_neighbors")
        if self.n_neighbors_ > rows:
            raise ValueError(f"n_neighbors is {self.n_neighbors_}, but X has n_samples={rows}")
        order = private_generator(self.random_state).permutation(rows)
        search = Search(metric, points, order, "auto", threads)
        unlabelled = UnlabelledModel(search, self.n_neighbors_, _core.Weights.uniform)
        self.classes_ = labels.classes
        frequencies = sparse.csr_array(labels.rows.mean(axis=0)[None])
        table = sparse.vstack([labels.rows[order], frequencies], format="csr")
        self._model = Model(unlabelled, ClassLabels(csr_arrays(table), len(labels.classes)))
        # Precomputed distances are not kept, so they cannot wait for certify.
        is_due = metric._points_are_columns and rows > self.n_neighbors_
        self._errors = (
            self._leave_out(points[order], pairwise_hashes(points)[order]) if is_due else None
        )

    def _without_evidence(self) -> Self:
        bare = super()._without_evidence()
        bare._errors = None
        return bare

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class with the most votes."""
        winners: Integers = self._classify(X)
        return self.classes_[winners]

    def predict_proba(self, X: Any) -> Floats:
        """Return each class's share of the votes. Its argmax is ``predict``'s class."""
        return self._values(X)

    def certify(
        self,
        delta: float = 0.05,
        loss: str = "zero_one",
        method: str = "auto",
        *,
        allow_repeats: bool = False,
    ) -> Certificate:
        """Bound the true error rate by the leave-one-out error. It searches for every row.

        For a tighter bound, or another loss, wrap the model in :class:`Certified`.
        ``allow_repeats`` is as in :meth:`KNRClassifier.certify`.
        """
        check_is_fitted(self)
        require_outermost(self._fitted_by)
        if self._fingerprint.is_omitted:
            raise ValueError(f"this model has no certificate: {LEFT_OUT}")
        read_option(loss, "loss", ("zero_one",))
        read_option(method, "method", ("auto", "leave_one_out"))
        search = self._model.unlabelled.search
        rows, metric = len(search), search.metric
        # Where fewer than k rows may be in reach, a vote is not a plain majority.
        is_binary = len(self.classes_) <= 2 and not metric._can_be_infinite
        slack = leave_one_out_slack(rows, self.n_neighbors_, delta, is_binary)
        points = search.points
        errors = self._errors or self._leave_out(points, row_hashes(metric._canonical(points)))
        assumptions = (
            independence("rows"),
            "The rows had no part in choosing the features, their scaling, the metric or k.",
            *["There are only two classes."] * is_binary,
        )
        rate, frequencies = errors.n_errors / rows, self._labels.matrix()[[rows]].toarray()
        certificate = Certificate(
            min(1.0, rate + slack),
            rate,
            float(delta),
            rows,
            loss,
            "leave_one_out",
            assumptions,
            baseline=baseline_error(frequencies),
            model=identify(self),
        )
        if allow_repeats or errors.n_distinct == rows:
            return certificate
        slack = 1.0
        if errors.n_distinct >= self.n_neighbors_ + 2:
            slack = leave_one_out_slack(errors.n_distinct, self.n_neighbors_, delta, is_binary)
        bound = min(1.0, errors.distinct_error_rate + slack)
        return guarded(certificate, bound, rows - errors.n_distinct)

    def _leave_out(self, points: Points, hashes: Hashes) -> LeftOutErrors:
        everyone, truth = np.arange(len(hashes)), self._labels.rows[1][: len(hashes)]
        # Each row is left out by its number, as others may lie at distance zero too.
        predicted = self._predict_apart(points, everyone, everyone, 1)
        _, firsts, values, counts = np.unique(hashes, True, True, True)
        by_value, powers = predicted[firsts], np.ceil(np.log2(counts)).astype(int)
        # Values with about as many copies share a search, which keeps its results linear in size.
        for power in np.unique(powers[counts > 1]).tolist():
            rows = firsts[powers == power]
            by_value[powers == power] = self._predict_apart(points[rows], rows, values, 2**power)
        distinct_error_rate = np.average(by_value[values] != truth, weights=1 / counts[values])
        return LeftOutErrors(
            int(np.sum(predicted != truth)), len(counts), float(distinct_error_rate)
        )

    def _predict_apart(
        self, queries: Points, rows: Integers, kinds: Integers, most_of_a_kind: int
    ) -> Integers:
        """Predict these training rows from those of other kinds, or give -1 if none is in reach.

        The class frequencies depend on every row, so resorting to them must count as an error.
        """
        search, k = self._model.unlabelled.search, self.n_neighbors_
        threads = read_threads(self.n_jobs)
        distances, nearest = search.nearest(queries, min(k + most_of_a_kind, len(search)), threads)
        is_same = kinds[nearest] == kinds[rows, None]
        distances[is_same] = np.inf
        others = np.argsort(is_same, axis=1, kind="stable")[:, :k]
        distances = np.take_along_axis(distances, others, 1)
        membership = Membership(
            distances, np.take_along_axis(nearest, others, 1), _core.Weights.uniform
        )
        winners = _core.predict(membership, self._labels, threads)
        return np.where(distances[:, 0] < np.inf, winners, -1)
