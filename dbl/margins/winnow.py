"""Winnow: a linear classifier with multiplicative updates."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from dbl import _core
from dbl._blas import one_thread
from dbl._files.saveable import Saveable
from dbl._inputs.columns import record_columns, require_recorded_columns
from dbl._inputs.fingerprint import Fingerprint
from dbl._inputs.labels import plain_label, read_labels
from dbl._inputs.matrices import all_finite, csr_arrays, read_matrix
from dbl._inputs.settings import read_count, read_probability, read_threads
from dbl._random import private_generator
from dbl._types import Floats
from dbl.margins import _kernels


class Winnow(ClassifierMixin, Saveable, BaseEstimator):
    """Balanced Winnow, which suits many sparse features of which few matter.

    Each weight is the difference of two positive parts. A mistake multiplies one by
    ``exp(rate * x)`` and divides the other by it. Of three or more classes, each stands
    against the rest.

    Parameters
    ----------
    learning_rate : float, default=0.5
        The rate in the first pass, from 0 to 1, for X divided by its largest magnitude. Pass t
        takes 1 / t of it.
    max_iter : int, default=20
        The most passes. One without a mistake ends the fit.
    fit_intercept : bool, default=True
    random_state : int, Generator, RandomState or None, default=None
        Seeds the order of the rows.
    n_jobs : int, default=None
        Threads share out the classes. The model does not depend on them.

    Attributes
    ----------
    coef_, intercept_, classes_, n_iter_
        As in scikit-learn's linear classifiers.

    Examples
    --------
    >>> import dbl
    >>> dbl.Winnow().fit([[1, 0, 1], [0, 1, 1]], ["a", "b"]).predict([[1, 0, 0]]).tolist()
    ['a']
    """

    classes_: NDArray[Any]

    def __init__(
        self,
        learning_rate: float = 0.5,
        max_iter: int = 20,
        *,
        fit_intercept: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.fit_intercept = fit_intercept
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from the rows in random order. If it fails, the earlier model stays as it was."""
        rate = read_probability(self.learning_rate, "learning_rate")
        passes, threads = read_count(self.max_iter, "max_iter"), read_threads(self.n_jobs)
        rows = read_matrix(X, "X")
        n_rows, width = rows.shape
        labels = read_labels(y, n_rows)
        if labels.soft or len(labels.classes) < 2:
            raise ValueError("y must give each row one class, and have more than one class in all")
        offsets, columns, values = csr_arrays(sparse.csr_array(rows))
        unit = np.abs(values).max(initial=0) or 1
        data, codes = (offsets, columns, values / unit), labels.rows.indices.astype(np.int64)
        positives = np.arange(len(labels.classes) == 2, len(labels.classes), dtype=np.int64)
        exponents, weights = np.zeros((2, len(positives), width + 1))
        random = private_generator(self.random_state)
        calls = 1 + len(values) * len(positives) // 2**22  # so that Ctrl-C gets through
        for done in range(1, passes + 1):
            settings = (rate / done, float(self.fit_intercept))
            mistakes = sum(
                _kernels.winnow(
                    *data,
                    order,
                    codes,
                    positives,
                    *settings,
                    exponents,
                    weights,
                    _core.thread_count(threads),
                )
                for order in np.array_split(random.permutation(n_rows), calls)
            )
            if mistakes == 0:
                break
        with np.errstate(over="ignore"):
            coefficients = weights[:, :-1] / unit
        if not all_finite(coefficients):
            raise ValueError("the values of X are too small for weights in float64; rescale X")
        fingerprint = Fingerprint.of(rows, threads)
        record_columns(self, X, rows)
        self._fingerprint = fingerprint
        self.coef_, self.intercept_ = coefficients, weights[:, -1].copy()
        self.classes_, self.n_iter_ = labels.classes, done
        return self

    def decision_function(self, X: Any) -> Floats:
        """Return each class's score, or for two classes that of the second."""
        check_is_fitted(self)
        rows = read_matrix(X, "X")
        require_recorded_columns(self, X, rows)
        self._fingerprint.notice(rows)
        with one_thread():
            scores: Floats = rows @ self.coef_.T + self.intercept_
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> NDArray[Any]:
        scores = self.decision_function(X)
        places = (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        return self.classes_.take(places)

    def _identity_record(self) -> dict[str, Any]:
        classes = [str(plain_label(name)) for name in self.classes_]
        return {"coef": self.coef_, "intercept": self.intercept_, "classes": classes}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
