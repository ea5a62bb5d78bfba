"""What a model predicts across the plane."""

from copy import copy
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from scipy import sparse
from sklearn.base import is_classifier

from dbl._batches import chunks
from dbl._inputs.columns import require_same_columns
from dbl._inputs.labels import class_places, read_labels
from dbl._inputs.matrices import read_dense_matrix
from dbl._inputs.settings import read_count
from dbl._inputs.targets import read_targets
from dbl._text import printable
from dbl._types import Floats
from dbl.models._base import KNRModel
from dbl.models._metric_model import require_fitted_model
from dbl.plot._axes import AS_TEXT, axes

MOST_NAMES = 20
"""More classes get no legend."""


def decision_regions(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    saturated: bool = False,
    parliament: bool = True,
    limits: Any = None,
    resolution: int = 300,
    ax: Axes | None = None,
) -> Axes:
    """Colour the plane by the predictions of a fitted k-NR or k-NN model of two columns.

    Parameters
    ----------
    model : estimator
        A classifier, or a regressor of one output.
    X, y : array-like, default=None
        Rows to draw, in the colours of their labels.
    saturated : bool, default=False
        Show the predicted class alone. Otherwise the classes' colours mix by probability.
    parliament : bool, default=True
        Draw a k-NR model's representatives as black dots.
    limits : ((left, right), (bottom, top)), default=None
        By default they span ``X``, or else the representatives.
    resolution : int, default=300
        Pixels along each side.
    ax : Axes, default=None

    Examples
    --------
    >>> import dbl
    >>> model = dbl.KNRClassifier().fit([[0, 0], [1, 1]], ["a", "b"])
    >>> ax = dbl.plot.decision_regions(model, saturated=True)
    """
    model = getattr(model, "estimator_", model)  # of Certified
    require_fitted_model(model)
    if getattr(model, "n_features_in_", None) != 2 or model.__sklearn_tags__().input_tags.pairwise:
        raise ValueError("decision_regions needs a model that was fitted on rows of two columns")
    if not is_classifier(model) and len(model._labels.lowest) > 1:
        raise ValueError("decision_regions can show only one output")
    if model._column_kinds is not None:
        raise ValueError("decision_regions needs two columns of numbers, and no text or dates")
    require_same_columns(model._columns, X, "X")
    seats, rows = _seats(model), None if X is None else read_dense_matrix(X, "X")
    if rows is not None and rows.shape[1] != 2:
        raise ValueError(f"X has {rows.shape[1]} columns, but the model has 2")
    spanned = seats if rows is None else rows
    box = _box(spanned) if limits is None else read_dense_matrix(limits, "limits")
    grid = _pixels(box, read_count(resolution, "resolution"))

    ax, unnamed = axes(ax), copy(model)
    unnamed.__dict__.pop("feature_names_in_", None)  # the grid has no names
    image: dict[str, Any] = {
        "extent": box.ravel(),
        "origin": "lower",
        "aspect": "auto",
        "interpolation": "nearest",
    }
    shape = (resolution, resolution)
    dots: Any = "0.3"  # rows without labels are grey
    if is_classifier(model):
        colours = _colours(len(model.classes_))
        ax.imshow(0.35 + 0.65 * _mix(unnamed, grid, colours, saturated).reshape(*shape, 3), **image)
        _name_classes(ax, model.classes_, colours)
        if rows is not None and y is not None:
            dots = _class_colours(y, len(rows), model.classes_, colours)
    else:
        shown = ax.imshow(unnamed.predict(grid).reshape(shape), **image)
        ax.figure.colorbar(shown, ax=ax, label="Prediction")
        if rows is not None and y is not None:
            dots = shown.to_rgba(read_targets(y, len(rows)).ravel())
    if rows is not None:
        size = _dot_size(len(rows))
        ax.scatter(rows[:, 0], rows[:, 1], s=size, c=dots, edgecolors="white", linewidths=0.2)
    if parliament and isinstance(model, KNRModel):
        ax.scatter(seats[:, 0], seats[:, 1], s=_dot_size(len(seats)) / 2, c="black", linewidths=0)
    ax.set(xlim=box[0], ylim=box[1])
    for name, axis in zip(model._columns or [], (ax.xaxis, ax.yaxis), strict=False):
        axis.set_label_text(printable(name), **AS_TEXT)
    return ax


def _seats(model: Any) -> Floats:
    """Return the representatives in the user's own units."""
    points = read_dense_matrix(model._model.representatives, "the representatives")
    if model._model.embedding is None:
        return points
    components = sparse.csr_array(model.components_).toarray()
    units = np.abs(components).max(axis=0).clip(min=1e-300)  # or a column could be lost to rounding
    seats: Floats = model.center_ + points @ np.linalg.pinv((components / units).T, 1e-6) / units
    return seats


def _box(points: Floats) -> Floats:
    lowest, highest = points.min(axis=0), points.max(axis=0)
    margins = np.where(highest > lowest, (highest - lowest) / 25, 1 + np.abs(lowest) / 25)
    return np.column_stack([lowest - margins, highest + margins])


def _pixels(box: Floats, count: int) -> Floats:
    if box.shape != (2, 2) or not (box[:, 0] < box[:, 1]).all():
        raise ValueError("limits must be ((left, right), (bottom, top)), each ascending")
    centres = (low + (high - low) * (np.arange(count) + 0.5) / count for low, high in box)
    return np.column_stack([axis.ravel() for axis in np.meshgrid(*centres)])


def _colours(count: int) -> Floats:
    palette = colormaps["tab10" if count <= 10 else "tab20" if count <= 20 else "turbo"]
    colours: Floats = palette(np.arange(count) if count <= 20 else np.linspace(0, 1, count))[:, :3]
    return colours


def _mix(model: Any, grid: Floats, colours: Floats, saturated: bool) -> Floats:
    mixed = np.empty((len(grid), 3))
    for some in chunks(len(grid), 1 + 2**22 // len(colours)):
        chances = model.predict_proba(grid[some])
        mixed[some] = colours[chances.argmax(axis=1)] if saturated else chances @ colours
    return mixed.clip(0, 1)


def _class_colours(y: Any, rows: int, classes: Any, colours: Floats) -> Any:
    labels = read_labels(y, rows)
    with_unknown = np.vstack([colours, [0.5, 0.5, 0.5]])
    return (labels.rows @ with_unknown[class_places(labels.classes, classes)]).clip(0, 1)


def _name_classes(ax: Axes, classes: Any, colours: Floats) -> None:
    if len(classes) <= MOST_NAMES:
        # The names go in afterwards, as a legend would drop those that start with an underscore.
        patches = [Patch(color=tuple(colour)) for colour in colours]
        legend = ax.legend(patches, ["class"] * len(classes), loc="upper right", fontsize="small")
        for text, name in zip(legend.get_texts(), classes, strict=True):
            text.set(text=printable(name), **AS_TEXT)


def _dot_size(count: int) -> float:
    return float(np.clip(6000 / count, 1, 24))
