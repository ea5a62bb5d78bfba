"""Pictures of a MarginProfile."""

import numpy as np
from matplotlib.axes import Axes

from dbl._inputs.settings import read_count
from dbl.bounds._margins import DIMENSIONS
from dbl.margins import MarginProfile
from dbl.plot._axes import axes


def margin_histogram(profile: MarginProfile, *, bins: int = 50, ax: Axes | None = None) -> Axes:
    """Draw the histogram of the margins, with the errors in red.

    Examples
    --------
    >>> import dbl
    >>> ax = dbl.plot.margin_histogram(dbl.MarginProfile([0.3, 0.2, -0.1]))
    """
    margins, ax = profile.margins, axes(ax)
    lowest, highest = min(margins.min(), 0), max(margins.max(), 0)
    step = (highest - lowest or 1) / read_count(bins, "bins")
    # Bins are closed on the right and meet at 0, since a margin of 0 is an error.
    places, counts = np.unique(np.ceil(margins / step), return_counts=True)
    for is_shown, colour, name in [(places > 0, "C0", "Right"), (places <= 0, "C3", "Wrong")]:
        label = f"{name}: {counts[is_shown].sum() / len(margins):.1%}"
        if is_shown.any():
            centres = step * (places[is_shown] - 0.5)
            ax.bar(centres, counts[is_shown], step, color=colour, label=label)
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set(xlabel="Margin", ylabel="Rows")
    ax.margins(y=0.2)
    ax.legend(loc="upper center", ncols=2, fontsize="small")
    return ax


def projection_profile(
    profile: MarginProfile, *, delta: float = 0.05, ax: Axes | None = None
) -> Axes:
    """Draw the flip rate against the dimension k, with the projection bound at each k.

    The bounds hold for all k at once. A profile from a distribution has none.

    Examples
    --------
    >>> import dbl
    >>> ax = dbl.plot.projection_profile(dbl.MarginProfile([0.3] * 5000))
    """
    dimensions = np.unique(np.geomspace(1, max(DIMENSIONS), 40).round().astype(int))
    rates, ax = profile.flip_rate(dimensions), axes(ax)
    ax.plot(dimensions, rates, label="Flip rate")
    if profile._is_sample:
        curve = profile._guarded_projection_bounds(delta)
        least = profile.certify(delta, "projection")
        ax.plot(DIMENSIONS, curve, label="Bound on the error rate")
        label = f"Certificate: {least._shown_bound()}"
        ax.plot(DIMENSIONS[curve.argmin()], least.bound, "o", color="C1", label=label)
        ax.axhline(least.empirical, color="0.4", linestyle=":", label="Measured error rate")
    ax.set(xscale="log", xlabel="Dimension k", ylim=(-0.02, 1.25), yticks=np.linspace(0, 1, 6))
    ax.legend(loc="upper center", ncols=2, fontsize="small")
    return ax
