"""What the classifier and the regressor share: everything but the labels."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from dbl._inputs.columns import require_recorded_columns
from dbl._inputs.matrices import read_matrix, require_rows
from dbl._inputs.settings import is_auto, read_option, read_threads
from dbl._random import private_generator
from dbl._search import Search
from dbl._types import Floats, Integers, Points
from dbl.bounds._held_out import NO_HOLDOUT
from dbl.bounds._in_sample import METHODS, ClassSummary
from dbl.bounds._shapes import Shape
from dbl.metrics import Metric
from dbl.models._candidates import read_candidates
from dbl.models._counted import Counted, Tally, describe_holdout
from dbl.models._drafts import Draft, Settings
from dbl.models._geometry import Geometry
from dbl.models._job import Job
from dbl.models._label_space import LabelSpace
from dbl.models._learning.features import Embedding
from dbl.models._membership import Membership
from dbl.models._metric_model import MetricModel
from dbl.models._progress import progress_bar
from dbl.models._selection import choose
from dbl.models._shapes import Shapes, is_list


class KNRModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, MetricModel):
    holdout_indices_: Integers
    shape_: Shape
    _geometry: Geometry
    _labels: Any
    _holdout_losses: Any
    _summary: Any
    """Of the counted training rows; None if there is an obstacle."""
    _obstacle: str | None
    _counted: Counted | None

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
        self._gather_evidence(job, draft, len(shapes.grid))

    def _gather_evidence(self, job: Job, draft: Draft, n_shapes: int) -> None:
        self.holdout_indices_, self._obstacle = job.held, job.find_obstacle()
        self._summary = self._counted = self._holdout_losses = None
        if job.n_held:
            held = (draft.near(job.held), self._labels, job.held)
            self._holdout_losses = job.space.measure(*held, describe_holdout(job, draft))
        if self._obstacle is not None:
            return
        tally = Tally.of(job, draft, n_shapes, int(job.random.integers(2**63)))
        if tally is None:
            self._obstacle = Tally.NO_ROWS
            return
        self._counted = tally.counted
        self._summary = job.space.summarise(tally, self._labels, self.shape_)
        # A cover repeats the search under every metric, which a holdout makes needless.
        if isinstance(self._summary, ClassSummary) and len(job.metrics) > 1 and not job.n_held:
            self._summary = replace(self._summary, cover=tally.cover(job, self.shape_))

    def _methods(self, loss: str) -> list[str]:
        """Return those that apply, the preferred first. The settings decide, not the values."""
        methods = ["holdout"] * (self._holdout_losses is not None)
        methods += [] if self._summary is None else self._summary.methods(loss)
        if not methods:
            obstacle = self._obstacle or "they bound only the losses that take a radius"
            raise ValueError(
                f"this model has no certificate: {NO_HOLDOUT}. Its training rows cannot stand in: "
                f"{obstacle}"
            )
        return methods

    def _read_method(self, method: str, loss: str) -> str:
        read_option(method, "method", ("auto", "holdout", *METHODS))
        methods = self._methods(loss)
        if method == "auto" or method in methods:
            return methods[0] if method == "auto" else method
        cause = self._obstacle or f"it does not cover the {loss} loss with these settings"
        raise ValueError(
            f"method={method!r} does not apply: {NO_HOLDOUT if method == 'holdout' else cause}. "
            f"What applies is {', '.join(map(repr, methods))}"
        )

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
    def representatives_(self) -> Points:
        return self._search.points

    @property
    def metric_(self) -> Metric:
        return self._search.metric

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
    def _search(self) -> Search:
        check_is_fitted(self)
        return self._geometry.search

    @property
    def _n_features_out(self) -> int:
        embedding = self._geometry.embedding
        return getattr(self, "n_features_in_", 1) if embedding is None else embedding.rank

    def _read_new_points(self, X: Any) -> Points:
        check_is_fitted(self)
        if self._geometry.embedding is None:
            return self._read_comparable(self._geometry.search, X)
        points = read_matrix(X, "X")
        require_recorded_columns(self, X, points)
        return points

    def _membership(self, points: Points) -> Membership:
        return self._geometry.membership(points, read_threads(self.n_jobs))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
