"""The k-nearest-representatives classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from dbl import _core
from dbl._inputs.columns import record_columns, require_recorded_columns
from dbl._inputs.matrices import csr_arrays
from dbl._inputs.sequences import read_weights
from dbl._inputs.settings import is_auto, read_count, read_option, read_threads
from dbl._inputs.strings import holds_strings
from dbl._search import Search
from dbl._types import CsrArrays, Floats, Integers, Points
from dbl.bounds import Certificate
from dbl.bounds._held_out import HoldoutLosses, Outcomes
from dbl.metrics import Metric, Precomputed
from dbl.metrics._resolve import resolve_metric
from dbl.models._election import Membership, elect
from dbl.models._labels import Labels, read_labels
from dbl.models._parliament import Parliament, count_copies, draw_parliament, read_parliament
from dbl.models._split import draw_holdout, read_groups


class KNRClassifier(ClassifierMixin, BaseEstimator):
    """Classify by the k nearest of a few representatives, with a certificate of the true error.

    Each training row votes for its k nearest representatives, an election gives every
    representative a label, and a prediction averages the labels of the k nearest. What an
    ``"auto"`` setting chooses may improve from release to release.

    Parameters
    ----------
    n_representatives : int or "auto", default="auto"
        The size p of the parliament. "auto" is a tenth of the training rows, at least 32 if
        there are so many, and at most 10,000.
    n_neighbors : int or "auto", default="auto"
        The number k of representatives that a row is shared among. "auto" is 5, or p if less.
    metric : Metric, str or callable, default="auto"
        As in :class:`dbl.Index`. "auto" is Levenshtein for strings and Euclidean for numbers.
    parliament : "random" or array-like, default="random"
        Draw training rows, or take these unlabelled points. With precomputed distances the
        points are row numbers of ``X``. Points computed from ``X``, such as its cluster centres,
        void the certificate.
    weights : {"auto", "uniform", "distance"}, default="auto"
        Equal shares, or shares in proportion to 1 / distance. "auto" is "distance".
    loss : {"auto", "absolute", "brier", "log"}, default="auto"
        What the election minimises. Under "absolute" the winner takes all. "auto" is "brier".
    holdout : float, int or "auto", default="auto"
        The share or the number of rows that are set aside for :meth:`certify`; 0 for none.
        "auto" is a tenth, and none below 100 rows. With ``groups`` it counts groups.
    random_state : int, RandomState or None, default=None
        Seeds the holdout and the parliament.
    n_jobs : int, default=None
        The number of threads; -1 for all. None means OpenMP's limit at the time of each call.
        The model does not depend on it.

    Attributes
    ----------
    classes_ : ndarray of shape (c,)
    representatives_ : ndarray or CSR array of p points
    label_matrix_ : ndarray of shape (p, c)
        The class probabilities of each representative.
    holdout_indices_ : ndarray
        The rows that had no influence on the model, ascending.
    n_neighbors_ : int
    metric_ : Metric
    n_features_in_, feature_names_in_
        As in scikit-learn, for rows of numbers.

    Examples
    --------
    >>> import dbl
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = dbl.KNRClassifier(random_state=0).fit(X, y)
    >>> model.predict(X[:1])
    array([0])
    >>> model.certify().bound < 0.2
    True
    """

    classes_: NDArray[Any]
    holdout_indices_: Integers
    n_neighbors_: int
    _search: Search
    _weighting: _core.Weights
    _labels: CsrArrays
    _columns: list[Any] | None
    _holdout_losses: HoldoutLosses | None

    def __init__(
        self,
        n_representatives: int | str = "auto",
        n_neighbors: int | str = "auto",
        *,
        metric: Any = "auto",
        parliament: Any = "random",
        weights: str = "auto",
        loss: str = "auto",
        holdout: float | str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_representatives = n_representatives
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.parliament = parliament
        self.weights = weights
        self.loss = loss
        self.holdout = holdout
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Hold out some rows, seat the parliament and elect its labels.

        If it fails or is interrupted, the earlier model stays as it was.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence
            The m points: rows of numbers, strings, or whatever else the metric reads.
        y : array-like of shape (m,) or (m, c)
            Classes, or rows of class probabilities. A data frame's columns name the classes.
        sample_weight : array-like of shape (m,), default=None
            The weight of each row's vote. A row of weight 0 has no influence on the model.
            The certificate is unweighted.
        groups : array-like of shape (m,), default=None
            For rows that depend on each other, such as those of one patient. Whole groups are
            held out, and the certificate bounds the mean loss within a new group.
        """
        # Nothing that can fail touches self: one assignment makes the new model current.
        model = object.__new__(type(self))
        model.__dict__ = {key: value for key, value in vars(self).items() if key[-1] != "_"}
        model._fit(X, y, sample_weight, groups)
        self.__dict__ = model.__dict__
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        threads = read_threads(self.n_jobs)
        loss = _read_member(_core.Loss, self.loss, "loss", auto="brier")
        self._weighting = _read_member(_core.Weights, self.weights, "weights", auto="distance")
        metric, points = self._read_training_points(X)
        rows = points.shape[0]
        labels = read_labels(y, rows)
        weights = read_weights(sample_weight, rows)
        group_of_row = read_groups(groups, rows)

        random = check_random_state(self.random_state)
        self.holdout_indices_ = draw_holdout(self.holdout, rows, group_of_row, random)
        voters = np.setdiff1d(np.flatnonzero(weights), self.holdout_indices_, assume_unique=True)
        if len(voters) == 0:
            raise ValueError("every row of positive sample_weight was held out; lower holdout")
        parliament = self._seat_parliament(metric, points, voters, random)
        self.n_neighbors_ = self._read_n_neighbors(len(parliament))
        self._search = parliament.search(threads)
        self._search.require_comparable(points, "X", "parliament")

        # One search serves the holdout too: a row's neighbours do not depend on the other rows.
        membership = self._membership(points)
        votes = (membership.take(voters), labels.rows[voters], weights[voters])
        self.classes_ = labels.classes
        self._labels = csr_arrays(elect(parliament, *votes, loss, threads))
        self._holdout_losses = self._measure_holdout(points, membership, labels, group_of_row)

    def _read_training_points(self, X: Any) -> tuple[Metric, Points]:
        default = "levenshtein" if is_auto(self.metric) and holds_strings(X) else "euclidean"
        metric = resolve_metric(default if is_auto(self.metric) else self.metric)
        points = metric._read(X, "X")
        if points.shape[0] == 0:
            raise ValueError("X has 0 samples; at least one row is needed")
        record_columns(self, X, points)
        return metric, points

    def _seat_parliament(
        self, metric: Metric, points: Points, voters: Integers, random: np.random.RandomState
    ) -> Parliament:
        size = self.n_representatives
        if not isinstance(self.parliament, str):
            return read_parliament(self.parliament, metric, points, self._columns, size)
        if self.parliament != "random":
            raise ValueError(
                f"parliament must be 'random' or an array of points, got {self.parliament!r}"
            )
        return draw_parliament(metric, points, voters, size, random)

    def _read_n_neighbors(self, size: int) -> int:
        if is_auto(self.n_neighbors):
            return min(5, size)
        k = read_count(self.n_neighbors, "n_neighbors")
        if k > size:
            raise ValueError(f"n_neighbors is {k}, but there are only {size} representatives")
        return k

    def _measure_holdout(
        self, points: Points, membership: Membership, labels: Labels, groups: Integers | None
    ) -> HoldoutLosses | None:
        rows = self.holdout_indices_
        if len(rows) == 0:
            return None
        held, truth = membership.take(rows), labels.rows[rows]
        threads = read_threads(self.n_jobs)
        predictions = _core.assess(
            held, self._labels, len(self.classes_), csr_arrays(truth), threads
        )
        is_given = not isinstance(self.parliament, str)
        n_copies = 0
        if is_given:
            units = np.arange(points.shape[0]) if groups is None else groups
            nearest = membership.distances[:, 0]
            n_copies = count_copies(self._search, points, nearest, rows, units, threads)
        unit = "rows" if groups is None else "groups"
        assumptions = (
            f"The {unit} are independent draws from the distribution that new {unit} come from.",
            "The held-out rows had no part in any choice made outside this fit: the features, "
            f"their scaling, the metric, {'the parliament, ' * is_given}the settings or the seed.",
        )
        return HoldoutLosses.measure(
            Outcomes(truth, *predictions),
            None if groups is None else groups[rows],
            labels.soft,
            n_copies,
            assumptions,
        )

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the most probable class of each point.

        A tie goes to the class that the nearest representative prefers.
        """
        membership = self._membership(self._read_new_points(X))
        threads = read_threads(self.n_jobs)
        return self.classes_[_core.predict(membership, self._labels, len(self.classes_), threads)]

    def predict_proba(self, X: Any) -> Floats:
        """Return a row of class probabilities for each point. Its argmax is ``predict``'s class.

        A point that reaches no representative gets the class frequencies.
        """
        membership = self._membership(self._read_new_points(X))
        threads = read_threads(self.n_jobs)
        return _core.predict_proba(membership, self._labels, len(self.classes_), threads)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy; for soft labels, the mean probability of the predicted class."""
        predicted = self.predict(X)
        labels = read_labels(y, len(predicted))
        weights = read_weights(sample_weight, len(predicted))
        if not labels.soft:
            if holds_strings(labels.classes) != holds_strings(self.classes_):
                raise ValueError("y and the model's classes must both be strings, or neither")
            truth = labels.classes[labels.rows.indices]
            return float(np.average(truth == predicted, weights=weights))
        column_of = {name: column for column, name in enumerate(labels.classes)}
        if not column_of.keys() >= set(self.classes_):
            raise ValueError(f"the columns of y must be the model's classes, {self.classes_}")
        columns = [column_of[name] for name in predicted]
        hits = labels.rows[np.arange(len(columns)), columns]
        return float(np.average(hits, weights=weights))

    def certify(
        self,
        delta: float = 0.05,
        loss: str = "zero_one",
        method: str = "auto",
        *,
        floor: float | None = None,
    ) -> Certificate:
        """Bound the true risk of this model, from the rows that ``fit`` held out.

        Parameters
        ----------
        delta : float, default=0.05
            The chance that the bound may fail.
        loss : {"zero_one", "absolute", "brier", "log"}, default="zero_one"
            What to bound. "zero_one" is the error rate of ``predict``.
        method : {"auto", "holdout"}, default="auto"
        floor : float, default=None
            Needed for the log loss: smaller probabilities count as this.
        """
        check_is_fitted(self)
        read_option(method, "method", ("auto", "holdout"))
        if self._holdout_losses is None:
            raise ValueError(
                "this model held out no rows, so it has no certificate; fit it again with a "
                "holdout, such as holdout=0.2 ('auto' holds out none below 100 rows or 2 groups)"
            )
        return self._holdout_losses.certify(delta, loss, floor)

    @property
    def representatives_(self) -> Points:
        check_is_fitted(self)
        return self._search.points

    @property
    def metric_(self) -> Metric:
        check_is_fitted(self)
        return self._search.metric

    @property
    def label_matrix_(self) -> Floats:
        check_is_fitted(self)
        offsets, columns, values = self._labels
        shape = (len(offsets) - 1, len(self.classes_))
        dense: Floats = sparse.csr_array((values, columns, offsets), shape).toarray()
        return dense[:-1]

    def _read_new_points(self, X: Any) -> Points:
        check_is_fitted(self)
        points = self._search.read(X, "X")
        require_recorded_columns(self, X, points)
        self._search.require_comparable(points, "X", "the model")
        return points

    def _membership(self, points: Points) -> Membership:
        nearest = self._search.nearest(points, self.n_neighbors_, read_threads(self.n_jobs))
        return Membership(*nearest, self._weighting)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        is_precomputed = isinstance(self.metric, Precomputed) or (
            isinstance(self.metric, str) and self.metric == "precomputed"
        )
        tags.input_tags.sparse = not is_precomputed
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_precomputed
        return tags


def _read_member(options: Any, value: Any, name: str, auto: str) -> Any:
    chosen = read_option(value, name, ("auto", *options.__members__))
    return options[auto if chosen == "auto" else chosen]
