"""The baseline: exact k-NN, with a leave-one-out certificate."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from dbl import _core
from dbl._inputs.labels import read_labels
from dbl._inputs.matrices import csr_arrays, require_rows
from dbl._inputs.settings import read_count, read_option, read_threads
from dbl._random import private_generator
from dbl._search import Search
from dbl._types import Floats, Integers, Points
from dbl.bounds import Certificate, leave_one_out_slack
from dbl.bounds._requests import independence
from dbl.metrics import Precomputed
from dbl.metrics._resolve import resolve_model_metric
from dbl.models._election import ClassLabels
from dbl.models._geometry import Geometry
from dbl.models._membership import Membership
from dbl.models._metric_model import MetricModel


class KNNClassifier(ClassifierMixin, MetricModel):
    """Classify by an equal vote of the k nearest training rows, under any dbl metric.

    The rows are shuffled, and ties in distance then go to the earlier one. A tied vote goes to the
    nearer row. A point that reaches no row gets the class frequencies.

    Parameters
    ----------
    n_neighbors : int, default=5
    metric : Metric, str or callable, default="euclidean"
        As in :class:`dbl.Index`.
    random_state : int, RandomState or None, default=0
        Seeds the shuffle.
    n_jobs : int, default=None
        As in :class:`KNRClassifier`.

    Examples
    --------
    >>> import dbl
    >>> dbl.KNNClassifier(1, "levenshtein").fit(["cat", "dog"], [0, 1]).predict(["cot"])
    array([0])
    """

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
        self._record_training_points(X, points)
        rows = points.shape[0]
        labels = read_labels(y, rows)
        if labels.soft:
            raise ValueError("y must hold one class for each row; KNRClassifier takes soft labels")
        self.n_neighbors_ = read_count(self.n_neighbors, "n_neighbors")
        if self.n_neighbors_ > rows:
            raise ValueError(f"n_neighbors is {self.n_neighbors_}, but X has n_samples={rows}")
        order = private_generator(self.random_state).permutation(rows)
        search = Search(metric, points, order, "auto", read_threads(self.n_jobs))
        self._geometry = Geometry(search, self.n_neighbors_, _core.Weights.uniform)
        self.classes_ = labels.classes
        frequencies = sparse.csr_array(labels.rows.mean(axis=0)[None])
        table = sparse.vstack([labels.rows[order], frequencies], format="csr")
        self._labels = ClassLabels(csr_arrays(table), len(labels.classes))
        # Precomputed distances are not kept, so they cannot wait for certify.
        is_due = isinstance(metric, Precomputed) and rows > self.n_neighbors_
        self._errors = self._count_errors(points[order]) if is_due else None

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class with the most votes."""
        winners: Integers = self._predict(X, _core.predict)
        return self.classes_[winners]

    def predict_proba(self, X: Any) -> Floats:
        """Return each class's share of the votes. Its argmax is ``predict``'s class."""
        probabilities: Floats = self._predict(X, _core.predict_proba)
        return probabilities

    def certify(
        self, delta: float = 0.05, loss: str = "zero_one", method: str = "auto"
    ) -> Certificate:
        """Bound the true error rate by the leave-one-out error. It searches for every row.

        For a tighter bound, or another loss, wrap the model in :class:`Certified`.
        """
        check_is_fitted(self)
        read_option(loss, "loss", ("zero_one",))
        read_option(method, "method", ("auto", "leave_one_out"))
        search = self._geometry.search
        rows, metric = len(search), search.metric
        # Where fewer than k rows may be in reach, a vote is not a plain majority.
        is_binary = len(self.classes_) <= 2 and not metric._can_be_infinite
        slack = leave_one_out_slack(rows, self.n_neighbors_, delta, is_binary)
        errors = self._count_errors(search.points) if self._errors is None else self._errors
        assumptions = (
            independence("rows"),
            "The rows had no part in choosing the features, their scaling, the metric or k.",
            *["There are only two classes."] * is_binary,
        )
        bound = min(1.0, errors / rows + slack)
        return Certificate(
            bound, errors / rows, float(delta), rows, loss, "leave_one_out", assumptions
        )

    def _count_errors(self, points: Points) -> int:
        """Leave each row out by its number: others may lie at distance zero too."""
        rows, k, threads = points.shape[0], self.n_neighbors_, read_threads(self.n_jobs)
        distances, nearest = self._geometry.search.nearest(points, k + 1, threads)
        others = nearest != np.arange(rows)[:, None]
        others[others.all(axis=1), -1] = False
        near = (values[others].reshape(rows, k) for values in (distances, nearest))
        membership = Membership(next(near), next(near), _core.Weights.uniform)
        is_wrong = _core.predict(membership, self._labels, threads) != self._labels.rows[1][:rows]
        # The class frequencies depend on every row, so resorting to them counts as an error.
        return int(np.count_nonzero(is_wrong | (membership.distances[:, 0] == np.inf)))
