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
from dbl._inputs.settings import is_auto, read_count
from dbl._random import private_generator
from dbl._types import Floats
from dbl.bounds._shapes import FULL
from dbl.dask import _passes
from dbl.dask._chunks import Chunks
from dbl.dask._roles import Roles
from dbl.metrics import Fitted
from dbl.models._base import KNRModel
from dbl.models._candidates import read_candidates
from dbl.models._counted import NO_ROWS, Columns, Counted, held_units
from dbl.models._drafts import Settings
from dbl.models._evidence import Evidence
from dbl.models._shapes import Shapes
from dbl.models._turnout import Batch
from dbl.models._updates import Update

Model = TypeVar("Model", bound=KNRModel)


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
        self._random = private_generator(model.random_state)
        width = math.prod(self._found.row_shapes[0])
        self._roles = roles = Roles.draw(
            model, self._chunks.n_rows, width, sample_size, self._random
        )
        self._chunks.assign(held=roles.held, drawn=np.sort(roles.drawn), sampled=roles.sampled)

    def run(self, n_passes: int) -> None:
        self._fit_sample()
        if self._space.adds_up and not self._roles.samples_all_voters:
            self._elect(n_passes)
        self._judge()

    def _fit_sample(self) -> None:
        model, found = self._model, self._found
        work = partial(_passes.gather, copy(model), found)
        inputs, targets, totals = self._chunks.add_up(work)
        points, truth = _stacked(inputs), _stacked(targets)
        truth = truth if found.classes is None else Labels(found.classes, truth, found.is_soft)
        seed = int(self._random.spawn(1)[0].integers(2**31))
        self._overrides = _class_weights(model, found.classes, totals)
        settings = {**self._overrides, "holdout": 0, "random_state": seed}
        if self._settings.kind == "random":
            settings["parliament"] = points[self._roles.drawn_in_sample()]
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

    def _judge(self) -> None:
        model, held, obstacle = self._model, self._roles.held, self._find_obstacle()
        size, is_given = len(model._geometry.search), self._settings.kind == "given"
        metrics = [model.metric_, *(own.metric for own in self._candidates)]
        n_labels = size + any(getattr(own, "_can_be_infinite", False) for own in metrics)
        slack = model._geometry.parliament().slack(self._settings.threads) if is_given else None
        is_counting = obstacle is None or is_given  # copies are looked for among all the rows
        work = partial(self._worker().judge, n_labels if is_counting else None, slack)
        model._fingerprint, losses, held_copies, sums = self._chunks.add_up(work)

        copies = (held_copies + sums[0].n_copies, held_copies) if is_given else None
        losses = replace(losses, units=held_units(len(held), "rows", size, copies))
        summary = None if obstacle else self._summarise(*sums)
        model._evidence = Evidence(held, losses if len(held) else None, obstacle or NO_ROWS)
        if summary is not None:
            counted = Counted(self._chunks.n_rows, np.union1d(held, self._roles.drawn), n_labels)
            model._evidence = replace(
                model._evidence, obstacle=None, counted=counted, summary=summary
            )

    def _find_obstacle(self) -> str | None:
        if self._settings.kind in ("learned", "kmeans"):
            return self._model._evidence.obstacle  # as for the sample
        if any(isinstance(own.metric, Fitted) for own in self._candidates):
            return "dbl.dask.fit does not track the rows that a metric was fitted to"
        return None

    def _summarise(self, columns: Columns, counts: Any) -> Any:
        model, space, geometry = self._model, self._space, self._model._geometry
        shapes = Shapes.read(model.rank, model.alpha, model.trace_norm, space.width, space.noun)
        choices, is_given = (
            (len(self._candidates), len(shapes.grid)),
            self._settings.kind == "given",
        )
        sample = columns.sample(len(geometry.search), geometry.k, is_given, *choices)
        if sample is None:
            return None
        drawn, seed = self._roles.drawn_in_sample(), int(self._random.integers(2**63))
        return space.summarise(counts, sample, model._labels, model.shape_, drawn, seed)


def _stacked(parts: list[Any]) -> Any:
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, format="csr")
    return np.concatenate(parts)


def _class_weights(model: Any, classes: Any, totals: Floats) -> dict[str, Any]:
    """Only all the chunks together know what "balanced" is."""
    if getattr(model, "class_weight", None) != "balanced":
        return {}
    factors = np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0)
    return {"class_weight": dict(zip(classes, factors.tolist(), strict=True))}
