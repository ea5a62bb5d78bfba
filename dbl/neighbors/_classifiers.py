"""Classification by the k nearest points, or by those within a radius."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin

from dbl._inputs.labels import class_places, read_labels
from dbl._inputs.sequences import read_sequence
from dbl._types import Floats, Integers
from dbl.neighbors._votes import KVoting, RadiusVoting, Votes, VotingEstimator


class Output(NamedTuple):
    """One column of y: its classes, and each training point's place among them."""

    classes: NDArray[Any]
    codes: Integers

    def frequencies(self) -> Floats:
        return np.bincount(self.codes) / len(self.codes)


def _read_outputs(y: Any, n_rows: int) -> list[Output]:
    y = y.toarray() if sparse.issparse(y) else y
    table = None if y is None else read_sequence(y, "y")
    if table is not None and (table.ndim > 2 or table.shape[1:] == (0,)):
        raise ValueError(f"y must have a column for each output, but has shape {table.shape}")
    outputs = []
    for column in [y] if table is None or table.ndim < 2 else table.T:
        labels = read_labels(column, n_rows)
        # A list has no dtype to keep, so its strings get NumPy's own.
        classes = np.array(labels.classes.tolist()) if isinstance(y, list) else labels.classes
        outputs.append(Output(classes, labels.rows.indices.astype(np.int64)))
    return outputs


class VotingClassifier(ClassifierMixin, VotingEstimator):
    """A classifier with one output or several, each of which has its own vote."""

    _outputs: list[Output]
    outputs_2d_: bool

    def _label_attributes(self, y: Any, n_rows: int) -> dict[str, Any]:
        outputs = _read_outputs(y, n_rows)
        classes = [output.classes for output in outputs]
        is_2d = len(outputs) > 1
        return {
            "_outputs": outputs,
            "classes_": classes if is_2d else classes[0],
            "outputs_2d_": is_2d,
        }

    def _stacked(self, columns: list[NDArray[Any]]) -> NDArray[Any]:
        return np.stack(columns, axis=1) if self.outputs_2d_ else columns[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class KNeighborsClassifier(VotingClassifier, KVoting):
    """Classify by a vote of the k nearest training points. A tied vote goes to the first class.

    Parameters
    ----------
    n_neighbors : int, default=5
    weights : {"uniform", "distance"}, callable or None, default="uniform"
        With ``"distance"`` a vote counts 1 / distance, and points at distance zero share
        everything. A function maps an array of distances to weights of the same shape.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As in :class:`NearestNeighbors`.

    Examples
    --------
    >>> from dbl.neighbors import KNeighborsClassifier
    >>> KNeighborsClassifier(3).fit([[0], [1], [2], [9]], [0, 0, 1, 1]).predict([[1]])
    array([0])
    """

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class with the most votes. None predicts each fitted point from the others."""
        votes, columns = self._votes(X), []
        for output in self._outputs:
            winners = votes.winners(output.codes, len(output.classes))
            if not votes.totals.all():
                winners[votes.totals == 0] = output.frequencies().argmax()
            columns.append(output.classes[winners])
        return self._stacked(columns)

    def predict_proba(self, X: Any) -> Any:
        """Return each class's share of the votes, in a list if there are several outputs."""
        votes, tables = self._votes(X), []
        for output in self._outputs:
            tables.append(votes.shares(output.codes, len(output.classes)))
            if not votes.totals.all():
                tables[-1][votes.totals == 0] = output.frequencies()
        return tables if self.outputs_2d_ else tables[0]


class RadiusNeighborsClassifier(VotingClassifier, RadiusVoting):
    """Classify by a vote of the training points within a radius.

    Parameters
    ----------
    radius : float, default=1.0
    weights : {"uniform", "distance"}, callable or None, default="uniform"
        As in :class:`KNeighborsClassifier`, but a function gets an array of arrays.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        As in :class:`NearestNeighbors`.
    outlier_label : label, "most_frequent", list or None, default=None
        The prediction for a query without neighbours, or a list with one for each output. None
        makes such a query an error.

    Examples
    --------
    >>> from dbl.neighbors import RadiusNeighborsClassifier
    >>> model = RadiusNeighborsClassifier(2, outlier_label=-1).fit([[0], [1], [5]], [0, 0, 1])
    >>> model.predict([[4], [20]])
    array([ 1, -1])
    """

    outlier_label: Any
    outlier_label_: list[Any] | None

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        outlier_label: Any = None,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _label_attributes(self, y: Any, n_rows: int) -> dict[str, Any]:
        attributes = super()._label_attributes(y, n_rows)
        labels = _read_outlier_labels(self.outlier_label, attributes["_outputs"])
        return {**attributes, "outlier_label_": labels}

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class with the most votes. None predicts each fitted point from the others."""
        votes, columns = self._votes(X), []
        for output, label in zip(self._outputs, self._outlier_labels(votes), strict=True):
            names, winners = output.classes, votes.winners(output.codes, len(output.classes))
            if label is not None:
                place = _place(label, names)
                names = names if place >= 0 else np.append(names, label)
                winners[votes.totals == 0] = place
            columns.append(names[winners])
        return self._stacked(columns)

    def predict_proba(self, X: Any) -> Any:
        """Return each class's share of the votes, in a list if there are several outputs.

        An outlier has a 1 for its label, or only zeros if that label is not a class.
        """
        votes, tables = self._votes(X), []
        for output, label in zip(self._outputs, self._outlier_labels(votes), strict=True):
            tables.append(votes.shares(output.codes, len(output.classes)))
            if label is None:
                continue
            if (place := _place(label, output.classes)) >= 0:
                tables[-1][votes.totals == 0, place] = 1
            else:
                message = f"outlier_label {label!r} is no class, so outliers get a row of zeros"
                warnings.warn(message, stacklevel=2)
        return tables if self.outputs_2d_ else tables[0]

    def _outlier_labels(self, votes: Votes) -> list[Any]:
        """Return each output's label for outliers, or None for each if there is no outlier."""
        outliers = np.flatnonzero(votes.totals == 0)
        if len(outliers) == 0:
            return [None] * len(self._outputs)
        if self.outlier_label_ is None:
            raise ValueError(
                f"rows {np.array2string(outliers, threshold=8)} have no neighbour with a vote "
                f"within the radius of {self.radius}; raise the radius, or set outlier_label"
            )
        return self.outlier_label_


def _place(label: Any, classes: NDArray[Any]) -> int:
    """Return the label's place among the classes, or -1."""
    return int(class_places(np.array([label]), classes)[0])


def _read_outlier_labels(given: Any, outputs: list[Output]) -> list[Any] | None:
    if given is None:
        return None
    if isinstance(given, str) and given == "most_frequent":
        return [output.classes[output.frequencies().argmax()] for output in outputs]
    is_list = np.iterable(given) and not isinstance(given, str | bytes)
    labels = list(given) if is_list else [given] * len(outputs)
    if len(labels) != len(outputs):
        raise ValueError(
            f"outlier_label has {len(labels)} labels, but y has {len(outputs)} outputs"
        )
    for label, output in zip(labels, outputs, strict=True):
        if label is None or np.ndim(label) != 0:
            raise TypeError(f"outlier_label must hold one label for each output, got {given!r}")
        is_text = isinstance(label, str | bytes)
        if output.classes.dtype != object and is_text != (output.classes.dtype.kind in "US"):
            raise TypeError(
                f"outlier_label is {label!r}, but the classes are of type {output.classes.dtype}"
            )
    return labels
