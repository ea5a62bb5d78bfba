"""The k-nearest-representatives classifier."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin

from dbl import _core
from dbl._identity import identify
from dbl._inputs.labels import class_places, joined_classes, moved_columns, read_labels
from dbl._inputs.matrices import csr_arrays
from dbl._inputs.sequences import read_categories, read_column, read_weights
from dbl._inputs.settings import is_auto, read_count, read_member, read_probability, read_threads
from dbl._inputs.strings import holds_strings
from dbl._model.committee import ClassLink, CommitteeModel
from dbl._model.membership import Membership
from dbl._model.model import Model
from dbl._types import Floats, Integers
from dbl.bounds import Certificate, Certificates, ClassCertificates
from dbl.bounds._held_out import NO_HOLDOUT, ClassLosses
from dbl.bounds._in_sample import ClassSummary, Draws
from dbl.bounds._outcomes import log_loss
from dbl.bounds._requests import read_class_request
from dbl.models._base import KNRModel, if_it_takes_votes
from dbl.models._class_truth import ClassTruth, checksum, predict_outcomes


class KNRClassifier(ClassifierMixin, KNRModel):
    """Classify by the k nearest of a few representatives, with a certificate of the true error.

    By default it takes raw data: a frame of numbers, categories, text, dates and gaps, or a list of
    strings. The representatives, their labels and the metric are learned together. What an
    ``"auto"`` setting chooses may improve from release to release.

    A set of representatives is a *parliament*. The default model is often a *committee* of several
    small ones, its *chambers*. An *election* fits labels to representatives that stay in place.

    Parameters
    ----------
    n_representatives : int or "auto", default="auto"
        The size p of a single parliament. "auto" starts from a tenth of the rows, at most 10,000
        and at least 32, and a learned parliament has one for each class. Trials may then shrink or
        grow it, or prefer a committee. To learn fewer than 16, give ``n_neighbors`` too.
    n_neighbors : int or "auto", default="auto"
        The number k of representatives that a row is shared among. "auto" is 16 or 64 for learned
        labels, 5 for elected ones, and all of them in a committee.
    metric : Metric, str, callable or list, default="auto"
        As in :class:`dbl.Index`, and kept as it is. With a learned parliament "auto" is learned,
        unless for strings edit distance does better. Otherwise it is Levenshtein for strings and
        Euclidean for numbers. A list gives candidates to choose among; :mod:`dbl.metrics` has
        families of them.
    parliament : {"learned", "kmeans", "random"} or array-like, default="learned"
        Learn the representatives, cluster each class, draw training rows, or take these unlabelled
        points. With precomputed distances the points are row numbers of ``X``. Given points that
        were computed from ``X``, such as its cluster centres, void the certificate.
    weights : {"auto", "softmax", "uniform", "distance"}, default="auto"
        Shares that fall as a Gaussian does, equal shares, or shares in proportion to 1 / distance.
        "auto" is "softmax" for a learned parliament, and otherwise "distance".
    loss : {"auto", "absolute", "brier", "log"}, default="auto"
        What an election of the labels minimises. Under "absolute" the winner takes all. "auto"
        keeps learned labels, if the weights are softmax and k > 1, and is otherwise "brier".
    rank : int, "auto", list or None, default=None
        Factor the label matrix into this many groups of classes, by log loss. "auto" chooses
        among many ranks, full rank among them, and a list among its own.
    alpha : float, "auto" or list, default=0
        With a rank: the weight of full, elected labels that are mixed in.
    trace_norm : float, list or None, default=None
        Instead of a rank: limit the sum of the label matrix's singular values.
    selection : {"validation", "bound"}, default="validation"
        Choose among candidates by their Brier loss on some of the training rows, or by their
        certificate of the absolute loss. The latter is for a random or a given parliament, with
        no holdout.
    class_weight : dict or "balanced", default=None
        Multiplies the sample weights. "balanced" gives every class the same total weight.
    holdout : float, int or "auto", default="auto"
        The share or the number of rows that are set aside for :meth:`certify`; 0 for none.
        "auto" is a tenth, and none below 100 rows or if many classes have only one row. With
        ``groups`` it counts groups.
    max_bytes : int, default=None
        A limit on the file of ``save(path, evidence=False)``. The fit then trades the number of
        representatives, the size of the learned metric and the bits of each number. If nothing
        fits, the error names the least budget that would do.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the holdout and the learning.
    n_jobs : int, default=None
        The number of threads; -1 for all. None means OpenMP's limit at the time of each call.
        The model does not depend on it.
    verbose : bool, default=False
        Show a progress bar during ``fit``.

    Attributes
    ----------
    classes_ : ndarray of shape (c,)
    representatives_ : ndarray or CSR array of p points
        With a learned metric they lie in the space of :meth:`transform`. In a committee each has 0
        in the coordinates of the other chambers.
    chambers_ : ndarray of shape (p,)
        The chamber of each representative. A single parliament has only chamber 0.
    label_matrix_ : ndarray of shape (p, c)
        The class probabilities of each representative.
    label_factors_ : tuple of ndarray of shapes (p, r) and (r, c)
        With a rank: each representative's share in each group, and each group's class
        probabilities.
    rank_ : int or None
    shape_ : named tuple of rank, alpha and trace_norm
    metric_index_ : int
        After a choice: the winner's place in the list of metrics.
    metric_scores_ : ndarray
        After a choice: the score of each metric. The least wins.
    shape_scores_ : dict
        After a choice: the score of each shape that was tried under the winner.
    components_ : ndarray or CSR array of shape (r, d)
    center_ : ndarray of shape (d,)
        With a learned metric, ``transform(X)`` is ``(X - center_) @ components_.T`` within the
        training range. Where a column has a curve instead, they give its middle and mean slope.
    feature_importances_ : ndarray of shape (d,)
        With a learned metric, each column's share of the variance of a committee's scores, or of
        a squared distance in a single parliament.
    holdout_indices_ : ndarray
        The rows that had no influence on the model, ascending.
    n_neighbors_ : int
    sharpness_ : float
        Softmax shares follow ``exp(-sharpness_ * d**2 / mean(d**2))``, with the mean over the
        nearer half of the k neighbours, or over four if that is more. In a committee they follow
        ``(1 + d**2) ** -sharpness_`` within each chamber.
    metric_ : Metric
        What compares the result of :meth:`transform` with the representatives.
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

    def __init__(
        self,
        n_representatives: int | str = "auto",
        n_neighbors: int | str = "auto",
        *,
        metric: Any = "auto",
        parliament: Any = "learned",
        weights: str = "auto",
        loss: str = "auto",
        rank: Any = None,
        alpha: Any = 0,
        trace_norm: Any = None,
        selection: str = "validation",
        class_weight: Any = None,
        holdout: float | str = "auto",
        max_bytes: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            n_representatives,
            n_neighbors,
            metric=metric,
            parliament=parliament,
            weights=weights,
            loss=loss,
            rank=rank,
            alpha=alpha,
            trace_norm=trace_norm,
            selection=selection,
            holdout=holdout,
            max_bytes=max_bytes,
            random_state=random_state,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.class_weight = class_weight

    def _read_truth(self, y: Any, rows: int, classes: Any = None) -> ClassTruth:
        loss = read_member(_core.Loss, self.loss, "loss", auto="brier")
        labels = read_labels(y, rows)
        if classes is not None:
            listed = np.unique(read_categories(read_column(classes, "classes"), "classes"))
            labels = labels.over(joined_classes(labels.classes, listed))
        return ClassTruth(labels, loss, self.class_weight, is_auto(self.loss))

    def _record_truth(self, truth: ClassTruth) -> None:
        self.classes_, self._loss = truth.labels.classes, truth.loss

    def _extend_truth(self, truth: ClassTruth) -> ClassTruth:
        classes, totals = joined_classes(self.classes_, truth.labels.classes), self._vote_totals
        if classes is not self.classes_:
            places = class_places(self.classes_, classes)
            if isinstance(self._model, CommitteeModel):
                link = ClassLink(places[self._labels.classes], len(classes))
                self._model = replace(self._model, labels=link)
            else:
                matrix = moved_columns(self._labels.matrix(), places, len(classes))
                labels = self._labels._replace(rows=csr_arrays(matrix), n_classes=len(classes))
                self._model = replace(self._model, labels=labels)
            self.classes_ = classes
            self._reference = self._reference and self._reference.with_classes_at(places)
            if totals is not None and totals.votes is not None:
                votes = replace(totals.votes, classes=places[totals.votes.classes])
                self._vote_totals = replace(totals, votes=votes)
        return replace(truth, labels=truth.labels.over(classes), loss=self._loss)

    @if_it_takes_votes  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from further rows, in bounded memory. On an unfitted model this is a first fit.

        A learned parliament keeps learning all that ``fit`` does. For that the model keeps some of
        the rows, which no file or pickle gets. Under any other parliament the rows only add their
        votes to the labels. The changed model has no certificate until :meth:`calibrate` gives it
        one from fresh rows.

        Parameters
        ----------
        X, y, sample_weight
            As in :meth:`fit`. ``y`` may bring new classes.
        classes : array-like, default=None
            Further classes for ``classes_`` to list.
        """

        def read_truth(rows: int) -> ClassTruth:
            return replace(self._read_truth(y, rows, classes), is_streamed=True)

        return self._partial_fit(X, read_truth, sample_weight)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the most probable class of each point.

        A model that was fitted on a frame also takes a dict for one row, or a list of dicts. A tie
        goes to the class that the nearest representative prefers, or in a committee to the first.
        """
        winners: Integers = self._classify(X)
        return self.classes_[winners]

    def predict_proba(self, X: Any) -> Floats:
        """Return a row of class probabilities for each point. Its argmax is ``predict``'s class.

        A point that reaches no representative gets the class frequencies.
        """
        return self._values(X)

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
        if (class_places(self.classes_, labels.classes) < 0).any():
            raise ValueError(f"the columns of y must be the model's classes, {self.classes_}")
        hits = labels.rows[np.arange(len(predicted)), class_places(predicted, labels.classes)]
        return float(np.average(hits, weights=weights))

    def certify(
        self,
        delta: float = 0.05,
        loss: str = "zero_one",
        method: str = "auto",
        *,
        floor: float | None = None,
        X: Any = None,
        y: Any = None,
        n_draws: int = 100,
        allow_repeats: bool = False,
    ) -> Certificate:
        """Bound the true risk of this model.

        Parameters
        ----------
        delta : float, default=0.05
            The chance that the bound may fail.
        loss : {"zero_one", "absolute", "brier", "log"}, default="zero_one"
            What to bound. "zero_one" is the error rate of ``predict``.
        method : str, default="auto"
            "holdout" counts the held-out rows. With a random or a given parliament, "occam",
            "pac_bayes", "counting", "projection_size", "covering", "variance", "monte_carlo",
            "metric_cover", "trace_norm" and "contraction" count the training rows that are not
            representatives. "auto" is the first of these that the settings allow.
        floor : float, default=None
            Needed for the log loss: smaller probabilities count as this.
        X, y : array-like, default=None
            The arguments of ``fit`` again. With no holdout the log loss needs them, and so does
            "monte_carlo" unless k is 1 and the labels are hard.
        n_draws : int, default=100
            The sign vectors of "monte_carlo".
        allow_repeats : bool, default=False
            Your word that rows with equal values are independent draws, as in discrete data. By
            default they may be copies, and the bound also holds for the new values alone.
        """
        evidence = self._certifiable_evidence()
        floor, delta = read_class_request(loss, floor), read_probability(delta, "delta")
        method = evidence.read_method(method, loss)
        if method == "holdout":
            certificate: Certificate = evidence.losses.certify(delta, loss, floor, allow_repeats)
        else:
            request = (delta, loss, method, floor, allow_repeats)
            certificate = self._certify_in_sample(*request, X, y, n_draws)
        return replace(certificate, model=identify(self))

    def _certify_in_sample(
        self,
        delta: float,
        loss: str,
        method: str,
        floor: float | None,
        allow_repeats: bool,
        X: Any,
        y: Any,
        n_draws: int,
    ) -> Certificate:
        summary: ClassSummary = self._evidence.summary
        rows, threads = None, read_threads(self.n_jobs)
        if summary.needs_rows(loss, method):
            near, *rows = self._recount(X, y, method)
            if floor is not None:
                chances = predict_outcomes(near, self._labels, rows[1], threads).probabilities
                assert chances is not None
                total = log_loss(chances, rows[1].data, floor)
                return summary.certify_log_loss(delta, total, floor, allow_repeats)
        draws = Draws(read_count(n_draws, "n_draws"), rows, threads)
        return summary.certify(delta, loss, method, draws, allow_repeats)

    def certify_all(
        self,
        delta: float = 0.05,
        loss: str = "zero_one",
        *,
        floor: float | None = None,
        X: Any = None,
        y: Any = None,
        allow_repeats: bool = False,
    ) -> Certificates:
        """Return the certificate of every method that applies. Each holds on its own.

        A method that needs ``X`` and ``y`` is left out without them, unless it is the only one.
        """
        evidence = self._certifiable_evidence()
        read_class_request(loss, floor)
        first, *others = evidence.methods(loss)
        ready = [
            name for name in others if X is not None or not evidence.summary.needs_rows(loss, name)
        ]
        request = {"floor": floor, "X": X, "y": y, "allow_repeats": allow_repeats}
        return Certificates(
            (name, self.certify(delta, loss, name, **request)) for name in [first, *ready]
        )

    def certify_classes(
        self, delta: float = 0.05, *, allow_repeats: bool = False
    ) -> ClassCertificates:
        """Bound the error rate on each class, from the holdout. They all hold at once.

        Each has its share of ``delta``. A class with no held-out row gets the bound 1.
        """
        evidence = self._certifiable_evidence()
        if evidence.losses is None:
            raise evidence.refusal(f"one for each class needs a holdout, but {NO_HOLDOUT}")
        losses: ClassLosses = evidence.losses
        return losses.certify_classes(delta, self.classes_, allow_repeats)._of_model(identify(self))

    def _recount(self, X: Any, y: Any, method: str) -> tuple[Membership, Any, Any]:
        """Return the counted rows' membership, and their P and Y."""
        if X is None or y is None:
            raise ValueError(f"method={method!r} needs the rows of fit again: pass X= and y=")
        points, summary = self._read_new_points(X), self._evidence.summary
        counted, votes = self._evidence.counted_rows, summary.votes
        truth = read_labels(y, points.shape[0])
        assert counted is not None
        assert isinstance(self._model, Model)
        if points.shape[0] == counted.n_rows and np.array_equal(truth.classes, self.classes_):
            rows = np.delete(np.arange(counted.n_rows), counted.left_out)
            near = self._model.unlabelled.membership(points[rows], read_threads(self.n_jobs))
            labels = truth.rows[rows]
            shares = near.matrix(counted.n_labels)
            is_same = checksum(near, labels, rows) == summary.checksum
            labels.resize((len(rows), votes.shape[1]))
            if is_same and abs(shares.T @ labels - votes).sum() <= 1e-9 * len(rows):
                return near, shares, labels
        raise ValueError("X and y must be the rows that the model was fitted on, in the same order")

    @property
    def label_factors_(self) -> tuple[Floats, Floats]:
        if self.rank_ is None:
            raise AttributeError("label_factors_ needs a rank, and this model's is full")
        memberships = self._labels.matrix()[:-1, len(self.classes_) :].toarray()
        return memberships / (1 - self.shape_.alpha), self._labels.groups.copy()
