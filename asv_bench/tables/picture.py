"""The picture of test error against saved size."""

from pathlib import Path

import numpy as np
from benchmarks.sizes import Curves
from matplotlib.figure import Figure

from .results import Results


def draw_sizes(results: Results, path: Path) -> None:
    figure = Figure((7, 4.2), layout="constrained")
    ax = figure.subplots()
    for model in Curves.models:
        points = [own for (name, _), own in results.items() if name == model]
        kilobytes, errors = np.transpose([[own["kilobytes"], own["error"]] for own in points])
        ax.loglog(kilobytes, 100 * errors, "o-", label=model)
    ax.set(xlabel="Saved size, kB", ylabel="Test error on letter, %")
    ax.set_yticks([2, 3, 5, 10, 20, 40], minor=False)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter("{x:,.0f}")
        axis.set_minor_formatter("")
    ax.grid(alpha=0.3)
    ax.legend(fontsize="small")
    figure.savefig(path, dpi=90)
