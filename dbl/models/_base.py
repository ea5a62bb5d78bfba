"""What the classifier and the regressor share: everything but the labels."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from dbl import _core
from dbl._inputs.columns import column_names, record_columns, require_same_columns
from dbl._inputs.fingerprint import SAVED_WITHOUT_EVIDENCE
from dbl._inputs.matrices import require_rows
from dbl._inputs.sequences import read_some_weights, read_weights
from dbl._inputs.settings import is_auto, read_count, read_threads
from dbl._inputs.tables import column_kinds, filled_kinds
from dbl._model.embedding import Embedding
from dbl._random import draw_seeds
from dbl._types import Floats, Integers, Points
from dbl.bounds._constraints import LabelConstraint
from dbl.bounds._split import read_groups
from dbl.metrics import Custom, Metric
from dbl.models._candidates import Candidate, first_reader, is_precomputed, read_candidates
from dbl.models._election import VoteTotals
from dbl.models._evidence import OMITTED_EVIDENCE, Evidence
from dbl.models._examining import ExaminingModel
from dbl.models._fit import FitResult, fit
from dbl.models._progress import progress_bar
from dbl.models._rows import Batch, MemoryRows, RowSource, TrainingRows
from dbl.models._selection import Choice
from dbl.models._settings import Settings
from dbl.models._shrinking.weighing import make_scales
from dbl.models._stream.recognition import followed
from dbl.models._stream.refit import within_rows
from dbl.models._stream.rows import StreamRows
from dbl.models._stream.stream import Request, Stream
from dbl.models._stream.votes import Fitted, with_votes
from dbl.models._truth import Truth
from dbl.models._wrappers import find_wrapper

ReadTruth = Callable[[int], Truth]
"""Validates y, given the number of rows of X."""

if_it_takes_votes = available_if(lambda model: not is_precomputed(model.metric))
"""Precomputed distances do not say which representative is nearest to one without votes."""


class KNRModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ExaminingModel):
    """A model of k nearest representatives. A subclass says what its labels are."""

    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    _packed_attributes = (
        "_model",
        "_evidence",
        "_calibration",
        "_reference",
        "_vote_totals",
        "_fingerprint",
    )
    _private_attributes: tuple[str, ...] = ("_stream",)
    _stream: Stream | None = None
    _loss: Any
    shape_: LabelConstraint
    _vote_totals: VoteTotals | None
    """None if the labels are factored, and so can take no further votes."""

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
        max_bytes: int | None = None,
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
        self.max_bytes = max_bytes
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @abstractmethod
    def _read_truth(self, y: Any, rows: int) -> Truth:
        """Validate y and the loss. The estimator does not change."""

    @abstractmethod
    def _record_truth(self, truth: Any) -> None:
        """Keep the loss, and the classes or the shape of the targets."""

    @abstractmethod
    def _extend_truth(self, truth: Any) -> Truth:
        """Return further y in the terms of the fitted model, which makes room for new classes."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Hold out some rows, and learn the model from the others.

        If it fails or is interrupted, the earlier model stays as it was.

        Parameters
        ----------
        X : array-like, sparse matrix or sequence
            The m points: a raw frame, rows of numbers, strings, or whatever else the metric reads.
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
        read_truth = partial(self._read_truth, y)
        return self._fit_in_memory(Settings.read(self), X, read_truth, sample_weight, groups)

    def _fit_in_memory(self, settings: Settings, X: Any, *columns: Any) -> Self:
        X = list(X) if isinstance(X, Iterator) else X  # each candidate metric reads it
        candidates = read_candidates(self.metric, X, settings.kind == "learned")
        batch = read_batch(first_reader(candidates), settings.threads, X, *columns)
        return self._fit_to(MemoryRows(batch), X, settings, candidates)

    def _fit_to(
        self, source: RowSource, X: Any, settings: Settings, candidates: list[Candidate]
    ) -> Self:
        """``X`` serves only to name the columns."""
        if not is_precomputed(self.metric):
            require_same_columns(column_names(X), self.parliament, "parliament")
        if settings.max_bytes and any(isinstance(each.metric, Custom) for each in candidates):
            raise ValueError("max_bytes limits a model file, which cannot hold a callable metric")
        with progress_bar(self.verbose) as advance:
            result = fit(source, settings, candidates, advance, partial(make_scales, self, X))
        return self._replaced(lambda fresh: fresh._keep(result, X))

    def _keep(self, result: FitResult, X: Any) -> None:
        self._model, self._vote_totals = result.model, result.vote_totals
        self._evidence, self._fingerprint = result.evidence, result.fingerprint
        self._reference, self._calibration = result.reference, result.calibration
        self._forget("_stream")
        self._keep_description(result.choice, result.sample, X)

    def _keep_description(self, choice: Choice, sample: Batch, X: Any) -> None:
        points = sample.points_under(self._model.reader)
        record_columns(self, X, points)
        self._column_kinds, self._has_groups = column_kinds(points), sample.groups is not None
        self._has_given_points = not (
            isinstance(self.parliament, str) or is_precomputed(self.metric)
        )
        self._record_truth(sample.truth)
        self.shape_ = choice.constraint
        if choice.metric_scores is not None:
            self.metric_index_, self.metric_scores_ = choice.metric_index, choice.metric_scores
            self.shape_scores_ = choice.constraint_scores

    def _without_evidence(self) -> Self:
        bare = super()._without_evidence()
        bare._evidence = OMITTED_EVIDENCE
        bare._reference = bare._calibration = bare._vote_totals = None
        if (embedding := self._model.embedding) is not None:
            bare._model = self._model.with_embedding(replace(embedding, importances=None))
        bare._forget("metric_scores_", "shape_scores_")
        return bare

    def _most_bytes(self) -> int | None:
        return None if self.max_bytes is None else read_count(self.max_bytes, "max_bytes")

    def _partial_fit(self, X: Any, read_truth: ReadTruth, sample_weight: Any) -> Self:
        changed = copy(self)  # attributes are replaced, never changed, so a failure loses nothing
        X = list(X) if isinstance(X, Iterator) else X
        if hasattr(self, "shape_"):
            changed._add_rows(X, read_truth, sample_weight)
        else:
            changed._start_stream(X, read_truth, sample_weight)
            changed._fitted_by = find_wrapper(self)
        self.__dict__ = changed.__dict__
        return self

    def _start_stream(self, X: Any, read_truth: ReadTruth, sample_weight: Any) -> None:
        # The next call would void a certificate, so by default no row is held out.
        settings = Settings.read(self)
        settings = replace(settings, holdout=0 if is_auto(self.holdout) else self.holdout)
        candidates = read_candidates(self.metric, X, settings.kind == "learned")
        batch = read_batch(first_reader(candidates), settings.threads, X, read_truth, sample_weight)
        if settings.holdout == 0:
            settings = within_rows(settings, len(TrainingRows.of(batch, batch.numbers[:0])))
        self._fit_to(MemoryRows(batch), X, settings, candidates)
        if self._keeps_learning and self._vote_totals is not None:
            batch = replace(batch, points=batch.points_under(self._model.reader))
            rows = StreamRows.of(batch, self._vote_totals.unit, 0, self._stream_generator())
            self._stream = Stream.first(rows, self._vote_totals.unit)

    def _add_rows(self, X: Any, read_truth: ReadTruth, sample_weight: Any) -> None:
        points, threads = self._read_new_points(X), read_threads(self.n_jobs)
        require_rows(points)
        n_rows = points.shape[0]
        self._refuse_finished_model()
        truth = self._extend_truth(read_truth(n_rows))
        assert self._vote_totals is not None
        fitted = Fitted(self._model, self._vote_totals, self._reference)
        weights, numbers = read_some_weights(sample_weight, n_rows), np.arange(n_rows)
        batch = Batch(X, points, self._model.reader, truth, weights, None, numbers, threads)
        learn = self._learn_further if self._keeps_learning else with_votes
        fitted = learn(fitted, batch)
        self._model, self._vote_totals, self._reference = fitted
        self._fingerprint = self._fingerprint.extended(self._canonical_points(points), threads)
        self._evidence = Evidence(np.empty(0, np.int64), is_outdated=True)
        self._calibration, self._column_kinds = None, filled_kinds(self._column_kinds, points)

    def _learn_further(self, fitted: Fitted, batch: Batch) -> Fitted:
        request = Request(Settings.read(self), self.metric, self._stream_generator())
        n_earlier = self._fingerprint.n_rows
        if len(rows := StreamRows.of(batch, fitted.totals.unit, n_earlier, request.random)) == 0:
            return fitted
        before = self._stream or Stream.resumed(fitted, n_earlier, rows, request)
        self._stream, learned = before.learn(fitted, rows, request)
        if (refit_rows := self._stream.refit_rows) is not None:
            models = (fitted.model, learned.model)
            self._fingerprint = followed(self._fingerprint, refit_rows, *models, batch.threads)
        return learned

    def _refuse_finished_model(self) -> None:
        for is_faulty, fault in [
            (self._fingerprint.is_omitted, "a model that was saved with evidence=False"),
            (self.max_bytes is not None, "a model with max_bytes, whose labels are too coarse"),
            (self._vote_totals is None, "factored labels"),
            (self._loss is _core.TargetLoss.absolute, "the medians of loss='absolute'"),
            (is_precomputed(self.metric_), "a model of precomputed distances"),
            (getattr(self, "class_weight", None) == "balanced", "class_weight='balanced'"),
        ]:
            if is_faulty:
                raise ValueError(f"partial_fit cannot add rows to {fault}; use fit on all the rows")

    @property
    def _keeps_learning(self) -> bool:
        return isinstance(self.parliament, str) and self.parliament == "learned"

    def _stream_generator(self) -> np.random.Generator:
        """Each batch gets draws of its own, also from a fixed seed."""
        seeds = draw_seeds(self.random_state, count=4, bits=31)
        return np.random.default_rng([*seeds, self._fingerprint.n_rows])

    def with_stream_rows(self) -> Self:
        """Return a copy whose pickle holds the rows that ``partial_fit`` has kept to learn from.

        Loaded again, it goes on exactly as this model would. Its own pickles hold no rows.
        """
        twin = copy(self)
        twin._private_attributes = ("_private_attributes",)
        return twin

    def transform(self, X: Any) -> Points:
        """Return the points as the model compares them with ``representatives_``.

        A learned metric maps each row to float32 coordinates, those of each chamber in turn.
        Under any other metric the points stay as they are.
        """
        points = self._read_new_points(X)
        if self._model.embedding is None:
            return points.copy()
        images = self._model.embedding.apply(points, read_threads(self.n_jobs))
        return np.ascontiguousarray(images[:, : self._model.n_coordinates])

    @property
    def holdout_indices_(self) -> Integers:
        check_is_fitted(self)
        if self._fingerprint.is_omitted:
            raise AttributeError(f"{SAVED_WITHOUT_EVIDENCE}, which leaves out holdout_indices_")
        return self._evidence.held

    @property
    def representatives_(self) -> Points:
        check_is_fitted(self)
        return self._model.representatives

    @property
    def chambers_(self) -> Integers:
        check_is_fitted(self)
        return self._model.chambers

    @property
    def label_matrix_(self) -> Floats:
        check_is_fitted(self)
        return self._model.label_matrix()

    @property
    def metric_(self) -> Metric:
        check_is_fitted(self)
        return self._model.metric

    @property
    def n_neighbors_(self) -> int:
        check_is_fitted(self)
        return self._model.k

    @property
    def sharpness_(self) -> float:
        check_is_fitted(self)
        return self._model.sharpness

    @property
    def rank_(self) -> int | None:
        check_is_fitted(self)
        return self.shape_.rank

    @property
    def components_(self) -> Any:
        return self._learned_metric("components_").components(
            self.n_features_in_, self._n_features_out
        )

    @property
    def center_(self) -> Floats:
        return self._learned_metric("center_").centre(self.n_features_in_)

    @property
    def feature_importances_(self) -> Floats:
        return self._learned_metric("feature_importances_").column_importances(self.n_features_in_)

    def _learned_metric(self, attribute: str) -> Embedding:
        check_is_fitted(self)
        if self._model.embedding is None or not hasattr(self, "n_features_in_"):
            raise AttributeError(
                f"{attribute} describes a learned metric on columns, and this model has "
                f"{'n-grams' if self._model.embedding else repr(self.metric_)}"
            )
        return self._model.embedding

    @property
    def _n_features_out(self) -> int:
        return self._model.n_coordinates or 1

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        if (
            is_auto(self.metric)
            and isinstance(self.parliament, str)
            and self.parliament == "learned"
        ):
            tags.input_tags.allow_nan = True
        return tags


def read_batch(
    candidate: Candidate,
    threads: int,
    X: Any,
    read_truth: ReadTruth,
    sample_weight: Any = None,
    groups: Any = None,
) -> Batch:
    """Validate the arguments of ``fit``."""
    points = candidate.read(X)
    require_rows(points)
    rows, metric = points.shape[0], candidate.metric
    return Batch(
        X,
        points,
        metric if isinstance(metric, Metric) else None,
        read_truth(rows),
        read_weights(sample_weight, rows),
        read_groups(groups, rows),
        np.arange(rows),
        threads,
    )
