"""Pictures of certificates."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.base import clone
from sklearn.utils import get_tags, indexable

from dbl._inputs.rows import take_rows
from dbl._inputs.sequences import count_rows, read_column
from dbl._inputs.settings import read_count
from dbl._random import private_generator
from dbl._text import printable
from dbl.bounds import Certificate, holdout
from dbl.models.certified import Certified
from dbl.plot._axes import AS_TEXT, axes

_LOSSES = {
    "zero_one": "Error rate",
    "tolerance": "Chance of missing the tolerance",
    "brier": "Brier loss",
}


def bounds(certificates: Any, *, ax: Axes | None = None) -> Axes:
    """Draw certificates side by side, each with the loss that was measured.

    Parameters
    ----------
    certificates : mapping or sequence
        Such as the result of ``certify_all`` or ``certify_classes``. The keys name the bars.
    ax : Axes, default=None

    Examples
    --------
    >>> import dbl
    >>> model = dbl.KNRClassifier(2, parliament="random").fit([[0], [1]] * 99, [0, 1] * 99)
    >>> ax = dbl.plot.bounds(model.certify_all())
    """
    certificates = [certificates] if isinstance(certificates, Certificate) else certificates
    is_named = isinstance(certificates, Mapping)
    shown = list(certificates.values() if is_named else certificates)
    if not shown or not all(isinstance(each, Certificate) for each in shown):
        raise ValueError("certificates must hold one or more certificates, and nothing else")
    names = certificates if is_named else [each.method for each in shown]
    ax, places = axes(ax), np.arange(len(shown))
    bars = ax.barh(places, [each.bound for each in shown], label="Bound")
    ax.bar_label(bars, [each._shown_bound() for each in shown], padding=3)
    measured = [each.empirical for each in shown]
    ax.plot(measured, places, "k|", markersize=12, markeredgewidth=2, label="Measured")
    ax.set_yticks(places, list(map(printable, names)), **AS_TEXT)
    ax.set(xlabel=" / ".join(dict.fromkeys(map(_loss_name, shown))), ylim=(len(shown) - 0.5, -1.3))
    ax.margins(x=0.2)
    ax.legend(loc="upper right", ncols=2, fontsize="small")
    return ax


def certificate_curve(
    model: Any,
    X: Any,
    y: Any,
    X_test: Any = None,
    y_test: Any = None,
    *,
    n_representatives: Any = None,
    n_rows: Any = None,
    ax: Axes | None = None,
    **request: Any,
) -> Axes:
    """Fit clones of a model, and draw their error and certificate against p or against m.

    Each certificate holds on its own. To choose the least of g, divide ``delta`` by g.

    Parameters
    ----------
    model : estimator
    X, y : array-like
    X_test, y_test : array-like, default=None
        Fresh rows, whose loss is drawn too.
    n_representatives, n_rows : sequence of int, default=None
        Give one: the sizes of the parliament, or the numbers of rows to draw from ``X``.
    ax : Axes, default=None
    **request
        For ``certify``, such as ``delta``, ``method`` or ``tolerance``.

    Examples
    --------
    >>> import dbl
    >>> X, y = [[0], [1]] * 200, [0, 1] * 200
    >>> ax = dbl.plot.certificate_curve(dbl.KNRClassifier(), X, y, n_rows=[100, 200, 400])
    """
    if (n_representatives is None) == (n_rows is None):
        raise ValueError("give either n_representatives or n_rows")
    name = "n_representatives" if n_rows is None else "n_rows"
    given = n_representatives if n_rows is None else n_rows
    sizes = sorted(read_count(size, name) for size in read_column(given, name))
    X, y = indexable(X, y)
    if not sizes or sizes[-1] > count_rows(X):
        raise ValueError(f"{name} must hold one or more sizes, of at most the {count_rows(X)} rows")
    if n_rows is not None and get_tags(model).input_tags.pairwise:
        raise ValueError("n_rows cannot take a subset of precomputed distances")
    setting = "estimator__" * isinstance(model, Certified) + name
    order, certificates, tested = private_generator(0).permutation(count_rows(X)), [], []
    for size in sizes:
        if n_rows is None:
            fitted = clone(model).set_params(**{setting: size}).fit(X, y)
        else:
            fitted = clone(model).fit(*(take_rows(part, order[:size]) for part in (X, y)))
        certificates.append(last := fitted.certify(**request))
        if X_test is not None:
            loss = "auto" if last.loss == "tolerance" else last.loss
            terms = {"floor": last.floor, "tolerance": last.tolerance, "radius": last.radius}
            terms["allow_repeats"] = request.get("allow_repeats", False)
            tested.append(holdout(fitted, X_test, y_test, last.delta, loss, **terms).empirical)
    ax, label = axes(ax), f"Certificate, by {last.method}"
    ax.plot(sizes, [each.bound for each in certificates], "o-", label=label)
    ax.plot(sizes, [each.empirical for each in certificates], "s:", label="Measured for it")
    if tested:
        ax.plot(sizes, tested, "^-", label="On the test rows")
    xlabel = "Representatives p" if n_rows is None else "Rows m"
    ax.set(xscale="log", xlabel=xlabel, ylabel=_loss_name(last))
    ax.set_ylim(bottom=0)
    ax.legend(fontsize="small")
    return ax


def _loss_name(certificate: Certificate) -> str:
    return _LOSSES.get(certificate.loss, f"{certificate.loss.capitalize()} loss")
