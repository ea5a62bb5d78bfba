"""The picture of an explanation."""

import textwrap

import numpy as np
from matplotlib.axes import Axes

from dbl.models.explanation import Explanation
from dbl.plot._axes import AS_TEXT, axes


def explanation(
    explanation: Explanation, row: int = 0, output: int = 0, *, ax: Axes | None = None
) -> Axes:
    """Draw how the nearest representatives and any linear term add up to one prediction.

    Parameters
    ----------
    explanation : Explanation
    row : int, default=0
        Which of its predictions.
    output : int, default=0
        Which of a regressor's outputs.
    ax : Axes, default=None

    Examples
    --------
    >>> import dbl
    >>> towns = ["Newport", "Neustadt", "Stockport", "Darmstadt"]
    >>> model = dbl.KNRClassifier().fit(towns, ["GB", "DE", "GB", "DE"])
    >>> ax = dbl.plot.explanation(model.explain(["Southport"], examples=towns))
    """
    if not isinstance(explanation, Explanation):
        raise TypeError(f"the result of a model's explain is needed, got {explanation!r:.200}")
    account, ax = explanation._account(row, output), axes(ax)
    lines = account.lines[::-1]  # so that the sum ends at the nearest, on top
    effects, places = np.array([line.effect for line in lines]), np.arange(len(lines))
    colours = np.where(effects < 0, "C1", "C0")
    bars = ax.barh(places, effects, left=np.cumsum(effects) - effects, color=colours)
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}  # over the line of the total
    ax.bar_label(bars, [f"{effect:+.3g}" for effect in effects], padding=3, bbox=backing)
    names = [
        line.name
        + ("" if line.share is None else f" ({line.share:.0%})")
        + "".join(f"\n{text}" for text in textwrap.wrap(line.example, 36, max_lines=2))
        for line in lines
    ]
    ax.set_yticks(places, names, fontsize="small", **AS_TEXT)
    ax.axvline(account.total, color="black", linewidth=1, linestyle=":")
    ax.set_title(textwrap.fill(account.title, 48), fontsize="medium", **AS_TEXT)
    ax.set_xlabel(f"{account.effect_name}, in all {account.total:.4g}")
    ax.use_sticky_edges = False
    ax.margins(x=0.3)
    return ax
