"""The fit: a model from a sample, labels from all the rows, and a certificate from the holdout."""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from dbl._inputs.columns import column_names, record_columns, require_same_columns
from dbl._inputs.labels import Labels
from dbl._inputs.settings import is_auto, is_integer, read_count
from dbl._random import private_generator
from dbl._types import Floats, Integers
from dbl.bounds._shapes import FULL
from dbl.bounds._split import draw_holdout
from dbl.dask import _passes
from dbl.dask._chunks import Chunks
from dbl.metrics import Fitted
from dbl.models._base import KNRModel
from dbl.models._candidates import read_candidates
from dbl.models._counted import NO_ROWS, Counted, held_units
from dbl.models._drafts import Settings
from dbl.models._evidence import Evidence
from dbl.models._parliament import read_size
from dbl.models._shapes import Shapes
from dbl.models._turnout import Batch
from dbl.models._updates import Update

Model = TypeVar("Model", bound=KNRModel)

SAMPLE_ROWS, SAMPLE_VALUES = 200_000, 2**26
MOST_HELD = 100_000
"""Under holdout="auto". So many put a bound within 0.3% of the measured error."""


def fit(
    model: Model, X: Any, y: Any, *, sample_size: int | str = "auto", n_passes: int = 4
) -> Model:
    """Fit a :class:`dbl.KNRClassifier` or a :class:`dbl.KNRRegressor` in place, and return it.

    If it fails or is interrupted, the earlier model stays as it was.

    Parameters
    ----------
    model : estimator
    X, y : Dask arrays, data frames or series
        Their rows match by position, and their chunks need not. They are computed once for each
        pass, and must give the same rows each time. Other arrays, such as memory maps, are read
        in chunks by threads of this process.
    sample_size : int or "auto", default="auto"
        The training rows that come to this process, to give the parliament and the metric. "auto"
        is 200,000, or fewer above 335 columns, and at least ten for each representative.
    n_passes : int, default=4
        The passes that improve learned labels, or those of a Brier or a log election for k > 1.

    Examples
    --------
    >>> import dask.array as da
    >>> import dbl
    >>> X = da.random.default_rng(0).random((20_000, 2), chunks=(5000, 2))
    >>> model = dbl.KNRClassifier(100, random_state=0)
    >>> dbl.dask.fit(model, X, X[:, 0] > X[:, 1], sample_size=2000).certify().bound < 0.05
    True
    """
    if not isinstance(model, KNRModel):
        raise TypeError(f"a KNRClassifier or a KNRRegressor is needed, got {model!r}")
    if model.__sklearn_tags__().input_tags.pairwise:
        raise ValueError(
            "dbl.dask.fit cannot take precomputed distances, which grow as rows x rows"
        )
    size = None if is_auto(sample_size) else read_count(sample_size, "sample_size")
    passes = read_count(n_passes, "n_passes")
    return model._replaced(lambda fresh: _Fit(fresh, X, y, size).run(passes))


class _Fit:
    def __init__(self, model: KNRModel, X: Any, y: Any, sample_size: int | None) -> None:
        self._model, self._X, self._settings = model, X, Settings.read(model)
        self._chunks = Chunks(X, y)
        self._found = self._chunks.sign(partial(_passes.survey, copy(model)))
        # The same draws as in memory, so the chunks do not matter.
        self._random = private_generator(model.random_state)
        self._held = self._draw_holdout()
        self._n_voters = self._chunks.n_rows - len(self._held)
        self._drawn = self._draw_parliament()
        self._sampled = np.union1d(self._draw_sample(sample_size), self._drawn)
        self._chunks.assign(held=self._held, drawn=np.sort(self._drawn), sampled=self._sampled)

    def run(self, n_passes: int) -> None:
        self._fit_sample()
        if len(self._sampled) < self._n_voters and self._space.adds_up:
            self._elect(n_passes)
        self._model._evidence = self._gather_evidence()

    def _draw_holdout(self) -> Integers:
        holdout, rows = self._model.holdout, self._chunks.n_rows
        if is_auto(holdout):
            holdout = (
                0
                if self._model.selection == "bound"
                else MOST_HELD
                if rows > 10 * MOST_HELD
                else holdout
            )
        return draw_holdout(holdout, rows, None, self._random)[0]

    def _draw_parliament(self) -> Integers:
        if self._settings.kind != "random":
            return np.empty(0, np.int64)
        size = read_size(self._settings.size, self._n_voters, len(self._held), 1)
        return self._draw_voters(size, self._random)

    def _draw_sample(self, size: int | None) -> Integers:
        if size is None:
            seats = self._settings.size if is_integer(self._settings.size) else 0
            width = math.prod(self._found.row_shapes[0])
            size = max(min(SAMPLE_ROWS, SAMPLE_VALUES // width), 10_000, 10 * seats)
        return self._draw_voters(min(size, self._n_voters), self._random.spawn(1)[0])

    def _draw_voters(self, count: int, random: np.random.Generator) -> Integers:
        ranks = random.choice(self._n_voters, count, replace=False)
        voters_before = self._held - np.arange(len(self._held))
        rows: Integers = ranks + np.searchsorted(voters_before, ranks, side="right")
        return rows

    def _fit_sample(self) -> None:
        model, found = self._model, self._found
        work = partial(_passes.gather, copy(model), found)
        inputs, targets, totals = self._chunks.add_up(work)
        points, truth = _stacked(inputs), _stacked(targets)
        truth = truth if found.classes is None else Labels(found.classes, truth, found.is_soft)
        seed = int(self._random.spawn(1)[0].integers(2**31))
        self._overrides = _class_weights(model, found.classes, totals)
        settings = {**self._overrides, "holdout": 0, "random_state": seed}
        self._own_rows = np.searchsorted(self._sampled, self._drawn)
        if self._settings.kind == "random":
            settings["parliament"] = points[self._own_rows]
        require_same_columns(column_names(self._X), model.parliament, "parliament")
        model._fit_with(settings, points, truth)
        if points.ndim == 2 and column_names(self._X) is not None:
            record_columns(model, self._chunks.empty_inputs, points[:0])
        self._space = model._read_space(truth, points.shape[0])
        self._candidates = read_candidates(model.metric, points)

    def _worker(self) -> _passes.Worker:
        """Dask runs the chunks side by side, so by default each takes one thread."""
        model = copy(self._model)
        model.__dict__.update(self._overrides, n_jobs=model.n_jobs or 1)
        return _passes.Worker(model, self._found)

    def _elect(self, n_passes: int) -> None:
        model, space, worker = self._model, self._space, self._worker()
        geometry, (labels, turnout) = model._geometry, space.restart(model._labels, model._turnout)

        def poll(work: Callable[[Batch], Any]) -> Any:
            return self._chunks.add_up(partial(worker.poll, work, turnout.is_learned))

        update = Update(geometry.parliament(), turnout, poll, n_passes, self._settings.threads)
        full, model._turnout = space.update(update, labels, geometry.k)
        model._labels = (
            full if model.shape_ == FULL else space.factored(full, model._turnout, model.shape_)
        )

    def _gather_evidence(self) -> Evidence:
        model, held, kind = self._model, self._held, self._settings.kind
        size, is_given, obstacle = len(model._geometry.search), kind == "given", None
        if kind in ("learned", "kmeans"):
            obstacle = model._evidence.obstacle
        elif any(isinstance(own.metric, Fitted) for own in self._candidates):
            obstacle = "dbl.dask.fit does not track the rows that a metric was fitted to"
        can_be_lost = any(
            getattr(own.metric, "_can_be_infinite", False) for own in self._candidates
        )
        n_labels = size + (can_be_lost or model.metric_._can_be_infinite)
        slack = model._geometry.parliament().slack(self._settings.threads) if is_given else None
        is_counting = obstacle is None or is_given  # copies are looked for among all the rows
        work = partial(self._worker().judge, n_labels if is_counting else None, slack)
        model._fingerprint, losses, held_copies, sums = self._chunks.add_up(work)

        copies = (held_copies + sums[0].n_copies, held_copies) if is_given else None
        losses = (
            replace(losses, units=held_units(len(held), "rows", size, copies))
            if len(held)
            else None
        )
        if obstacle is not None:
            return Evidence(held, losses, obstacle)
        space, (columns, counts) = self._space, sums
        shapes = Shapes.read(model.rank, model.alpha, model.trace_norm, space.width, space.noun)
        choices = (len(self._candidates), len(shapes.grid))
        sample = columns.sample(size, model.n_neighbors_, is_given, *choices)
        if sample is None:
            return Evidence(held, losses, NO_ROWS)
        seed = int(self._random.integers(2**63))
        summary = space.summarise(counts, sample, model._labels, model.shape_, self._own_rows, seed)
        counted = Counted(self._chunks.n_rows, np.union1d(held, self._drawn), n_labels)
        return Evidence(held, losses, None, counted, summary)


def _stacked(parts: list[Any]) -> Any:
    return (
        sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.concatenate(parts)
    )


def _class_weights(model: Any, classes: Any, totals: Floats) -> dict[str, Any]:
    """Only all the chunks together know what "balanced" is."""
    if classes is None or not (
        isinstance(model.class_weight, str) and model.class_weight == "balanced"
    ):
        return {}
    factors = np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0)
    return {"class_weight": dict(zip(classes, factors.tolist(), strict=True))}
