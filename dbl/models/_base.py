"""What the classifier and the regressor share: everything but the labels."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from typing import Any, Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from dbl._inputs.matrices import require_rows
from dbl._inputs.settings import is_auto, is_list, read_option, read_threads
from dbl._random import private_generator
from dbl._types import Floats, Integers, Points
from dbl.bounds._shapes import Shape
from dbl.metrics import Metric
from dbl.models._candidates import read_candidates
from dbl.models._drafts import Settings
from dbl.models._evidence import Evidence
from dbl.models._job import Job
from dbl.models._label_space import LabelSpace
from dbl.models._learning.features import Embedding
from dbl.models._metric_model import MetricModel
from dbl.models._partial_fit import add_votes
from dbl.models._progress import progress_bar
from dbl.models._selection import choose
from dbl.models._shapes import Shapes
from dbl.models._turnout import Turnout


class KNRModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, MetricModel, ABC):
    shape_: Shape
    _labels: Any
    _turnout: Turnout
    _evidence: Evidence

    def __init__(
        self,
        n_representatives: int | str = "auto",
        n_neighbors: int | str = "auto",
        *,
        metric: Any = "auto",
        parliament: Any = "learned",
        weights: str = "auto",
        loss: str = "auto",
        rank: Any = None,
        alpha: Any = 0,
        trace_norm: Any = None,
        selection: str = "validation",
        holdout: float | str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_representatives = n_representatives
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.parliament = parliament
        self.weights = weights
        self.loss = loss
        self.rank = rank
        self.alpha = alpha
        self.trace_norm = trace_norm
        self.selection = selection
        self.holdout = holdout
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @abstractmethod
    def _read_space(self, y: Any, rows: int) -> LabelSpace:
        """Validate y and the loss, and record the classes or the outputs."""

    @abstractmethod
    def _extend_space(self, y: Any, rows: int) -> LabelSpace:
        """Validate further y for a fitted model, and make room for any new classes."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Hold out some rows, and learn the model from the others.

        If it fails or is interrupted, the earlier model stays as it was.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence
            The m points: rows of numbers, strings, or whatever else the metric reads.
        y : array-like of shape (m,) or (m, c)
            For the classifier: classes, or rows of class probabilities, in which case a data
            frame's columns name the classes. For the regressor: one or several numbers a row.
        sample_weight : array-like of shape (m,), default=None
            The weight of each row in the loss. A row of weight 0 has no influence on the model.
            The certificate is unweighted.
        groups : array-like of shape (m,), default=None
            For rows that depend on each other, such as those of one patient. Whole groups are
            held out, and the certificate bounds the mean loss within a new group.
        """
        with progress_bar(self.verbose) as advance:
            return self._replaced(lambda model: model._fit(X, y, sample_weight, groups, advance))

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, advance: Callable[[float], object]
    ) -> None:
        settings, candidates = Settings.read(self), read_candidates(self.metric, X)
        by_bound = read_option(self.selection, "selection", ("validation", "bound")) == "bound"
        points = candidates[0].read(X)
        require_rows(points)
        space = self._read_space(y, points.shape[0])
        shapes = Shapes.read(self.rank, self.alpha, self.trace_norm, space.width, space.noun)
        holdout = 0 if by_bound and is_auto(self.holdout) else self.holdout
        rows = (sample_weight, groups, holdout, private_generator(self.random_state))
        job = Job(settings, X, points, candidates, space, *rows)
        obstacle = "it holds rows out; use holdout=0" if job.n_held else job.find_obstacle()
        if by_bound and obstacle:
            raise ValueError(
                f"selection='bound' needs a model that counts its training rows, but {obstacle}"
            )

        place, self.shape_, share = 0, shapes.grid[0], 1.0
        if is_list(self.metric) or shapes.is_choice:
            share = 1 / (len(candidates) + 1)
            choice = choose(job, shapes, by_bound, lambda part: advance(part * share))
            place, self.shape_ = choice.place, choice.shape
            self.metric_index_, self.metric_scores_ = place, choice.metric_scores
            self.shape_scores_ = choice.scores[place]
        draft = job.draft(place, job.voters, job.random, lambda part: advance(part * share))
        self._record_training_points(X, draft.points)
        self._geometry, self._labels = draft.geometry, space.election(draft)(self.shape_)
        self._turnout = job.turnout(draft)
        self._evidence = Evidence.gather(job, draft, self._labels, self.shape_, len(shapes.grid))

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        if not hasattr(self, "shape_"):
            # The next call would void a certificate, so by default every row votes.
            holdout = 0 if is_auto(self.holdout) else self.holdout
            return self._replaced(
                lambda model: model._fit_with({"holdout": holdout}, X, y, sample_weight)
            )
        model = copy(self)
        add_votes(model, X, y, sample_weight)
        self.__dict__ = model.__dict__
        return self

    def _fit_with(
        self, settings: dict[str, Any], X: Any, y: Any, sample_weight: Any = None
    ) -> None:
        """Fit under other settings, and keep the user's."""
        own = {name: getattr(self, name) for name in settings}
        self.__dict__.update(settings)
        with progress_bar(self.verbose) as advance:
            self._fit(X, y, sample_weight, None, advance)
        self.__dict__.update(own)

    def transform(self, X: Any) -> Points:
        """Return the points as the model compares them with ``representatives_``.

        A learned metric maps each row to float32 coordinates, usually at most 64. Under any other
        metric the points stay as they are.
        """
        points = self._read_new_points(X)
        if self._geometry.embedding is None:
            return points.copy()
        return self._geometry.embedded(points, read_threads(self.n_jobs))

    @property
    def holdout_indices_(self) -> Integers:
        check_is_fitted(self)
        return self._evidence.held

    @property
    def representatives_(self) -> Points:
        check_is_fitted(self)
        return self._geometry.search.points

    @property
    def metric_(self) -> Metric:
        check_is_fitted(self)
        return self._geometry.search.metric

    @property
    def n_neighbors_(self) -> int:
        check_is_fitted(self)
        return self._geometry.k

    @property
    def sharpness_(self) -> float:
        check_is_fitted(self)
        return self._geometry.sharpness

    @property
    def rank_(self) -> int | None:
        check_is_fitted(self)
        return self.shape_.rank

    @property
    def components_(self) -> Any:
        return self._learned_metric("components_").components(self.n_features_in_)

    @property
    def center_(self) -> Floats:
        return self._learned_metric("center_").centre(self.n_features_in_)

    @property
    def feature_importances_(self) -> Floats:
        return self._learned_metric("feature_importances_").importances(self.n_features_in_)

    def _learned_metric(self, attribute: str) -> Embedding:
        check_is_fitted(self)
        if self._geometry.embedding is None:
            raise AttributeError(
                f"{attribute} describes a learned metric, and this model has {self.metric_!r}"
            )
        return self._geometry.embedding

    @property
    def _n_features_out(self) -> int:
        embedding = self._geometry.embedding
        return getattr(self, "n_features_in_", 1) if embedding is None else embedding.rank

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
