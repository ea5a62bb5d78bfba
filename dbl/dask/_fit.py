"""The usual fit, with Dask as its source of rows."""

from copy import copy
from typing import Any, TypeVar

from dbl._inputs.settings import is_auto, read_count
from dbl.dask._chunks import Chunk
from dbl.dask._rows import DaskRows
from dbl.models._base import KNRModel
from dbl.models._candidates import is_precomputed, read_candidates
from dbl.models._settings import Settings

Model = TypeVar("Model", bound=KNRModel)


def fit(
    model: Model,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
    *,
    sample_size: int | str = "auto",
    n_passes: int | str = "auto",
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
    sample_weight, groups : Dask arrays or series, default=None
        As in the model's ``fit``.
    sample_size : int or "auto", default="auto"
        The training rows that come to this process, to give a first model. "auto" is 200,000, or
        fewer above 335 columns, and at least ten for each representative. A learned model also
        gets some rows of each rare class and category.
    n_passes : int or "auto", default="auto"
        The passes of gradient descent over all the rows. "auto" is 24 up to 125,000 rows,
        and falls with the root of their number. For an election that needs passes it is 4.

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
    if is_precomputed(model.metric):
        raise ValueError(
            "dbl.dask.fit cannot take precomputed distances, which grow as rows x rows"
        )
    size = None if is_auto(sample_size) else read_count(sample_size, "sample_size")
    passes = None if is_auto(n_passes) else read_count(n_passes, "n_passes")
    settings = Settings.read(model)
    source = DaskRows(copy(model), Chunk(X, y, sample_weight, groups), size, passes)
    candidates = read_candidates(model.metric, source.first_point, settings.kind == "learned")
    return model._fit_to(source, source.empty_inputs, settings, candidates)
