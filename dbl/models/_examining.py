"""What a k-NR model can say of a row by comparing it with its training rows."""

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbl._inputs.sequences import count_rows
from dbl._inputs.settings import read_count, read_probability, read_threads
from dbl._model.committee import CommitteeModel
from dbl._model.details import greatest_of_rows
from dbl._model.model import Model
from dbl._model.reference import Reference, in_blocks
from dbl._types import Floats, Points
from dbl.bounds._calibration import Calibration, effective_rows
from dbl.bounds._fresh import MeasuredRows
from dbl.bounds._held_out import LEFT_OUT, NO_HOLDOUT, Units
from dbl.models._evidence import Evidence
from dbl.models._guarantees import Guarantees, read_cutoffs, require_calibration, shortfall
from dbl.models._metric_model import MetricModel
from dbl.models._parliament import Parliament
from dbl.models._wrappers import require_outermost
from dbl.models.explanation import Explanation

LISTED_IN_A_COMMITTEE = 5


class ExaminingModel(Guarantees, MetricModel):
    """A k-NR model's guarantees, novelty and explanations."""

    _has_given_points: bool
    """That is of the fit, whatever the parameters are now."""
    _evidence: Evidence
    _calibration: Calibration | None
    _reference: Reference | None
    """None in a model from format version 1, or from a file without evidence."""

    def explain(self, X: Any, k: int | None = None, *, examples: Any = None) -> Explanation:
        """Return the representatives behind each prediction, and the training rows they stand for.

        Parameters
        ----------
        X : array-like
        k : int, default=None
            How many to list, at most ``n_neighbors_``. By default that many, or of a committee 5.
        examples : array-like, default=None
            The ``X`` of ``fit``, or anything else with an item for each of its rows. The
            explanation shows these beside the rows' numbers.
        """
        points, model = self._read_new_points(X), self._model
        exemplars, width = self._required_reference().exemplars, 0
        count = model.k if k is None else read_count(k, "k")
        if count > model.k:
            raise ValueError(f"k is {count}, but a row has only {model.k} neighbours in this model")
        if examples is not None and count_rows(examples) <= exemplars.rows.max():
            raise ValueError(
                f"examples has {count_rows(examples):,} rows, too few for the X of fit; it needs "
                "an item for each of those, in their order"
            )
        if isinstance(model, CommitteeModel):
            count, width = k or min(count, LISTED_IN_A_COMMITTEE), model.embedding.rank
        details = model.details(points, read_threads(self.n_jobs), count, width=width)
        classes, winners = getattr(self, "classes_", None), None
        if classes is None:
            predictions = details.values[:, 0] if self._is_flat else details.values
        else:
            predictions = classes[winners := details.values.argmax(axis=1)]
        listed = np.einsum("ij->i", details.shares)
        shares = details.shares / listed.clip(min=1e-300)[:, None]
        rows = exemplars.of(details.representatives, winners)
        return Explanation(predictions, rows, shares, listed, details, model, classes, examples)

    def novelty(self, X: Any, *, allow_repeats: bool = False) -> Floats:
        """Return for each row a p-value of being like the training rows. Small is strange.

        A new row from the same distribution gets at most a with a chance of at most a, on average
        over holdouts. None is below 1 / (n + 1), for n held-out rows. ``allow_repeats`` is as in
        ``certify``.
        """
        calibration, units = self._novelty_calibration()
        p_values = calibration.p_values(self._novelty_scores(X), allow_repeats)
        if calibration.least_p_value(allow_repeats) > 0.05 + 1e-12:
            counted = effective_rows(calibration.weightings(allow_repeats)[-1].weights[0])
            cause = shortfall(19, counted, len(calibration), units.unit)
            warnings.warn(f"no p-value can be as low as 0.05: {cause}", stacklevel=2)
        return p_values

    def is_novel(
        self,
        X: Any,
        rate: float = 0.01,
        delta: float | None = 0.05,
        *,
        allow_repeats: bool = False,
    ) -> NDArray[np.bool_]:
        """Mark the rows that are unlike the training rows.

        With probability ``1 - delta``, this model marks at most ``rate`` of ordinary new rows. If
        the holdout cannot support that, none is marked and a warning says how many rows it needs.
        ``delta`` and ``allow_repeats`` are as in :meth:`KNRClassifier.predict_set`.
        """
        cutoff, obstacle = self._novelty_cutoff(rate, delta, allow_repeats)
        is_marked: NDArray[np.bool_] = self._novelty_scores(X) > cutoff
        if obstacle is not None:
            warnings.warn(f"no row is marked: {obstacle}", stacklevel=2)
        return is_marked

    def _novelty_cutoff(
        self, rate: float, delta: float | None, allow_repeats: bool
    ) -> tuple[float, str | None]:
        """Return the score above which a row is novel, and if that is infinite the cause."""
        calibration, units = self._novelty_calibration()
        coverage = min(1 - read_probability(rate, "rate"), 1 - 2**-53)
        cutoffs = read_cutoffs(calibration, coverage, delta, False, allow_repeats)
        cause = shortfall(cutoffs.rows_needed, cutoffs.rows[0], len(calibration), units.unit)
        return cutoffs.scores[0], cause if cutoffs.scores[0] == math.inf else None

    def _novelty_calibration(self) -> tuple[Calibration, Units]:
        self._require_fitted()
        self._required_reference()
        calibration, units = self._guaranteed()
        return calibration.of_novelty, units

    def _novelty_scores(self, X: Any, is_held_out: bool = False) -> Floats:
        points, threads = self._read_new_points(X), read_threads(self.n_jobs)
        blocks = self._required_reference().judge(self._model, points, threads, is_held_out)
        return np.concatenate([scores for _, _, scores in blocks])

    def _required_reference(self) -> Reference:
        if self._fingerprint.is_omitted:
            raise ValueError(f"this model cannot compare a row with its training rows: {LEFT_OUT}")
        if self._reference is None:
            raise ValueError(
                "this model's file is of format version 1, which kept nothing to explain or to "
                "compare new rows by; fit it again"
            )
        return self._reference

    def _certifiable_evidence(self) -> Evidence:
        self._require_fitted()
        require_outermost(self._fitted_by)
        return self._evidence

    def _guaranteed(self) -> tuple[Calibration, Units]:
        evidence = self._certifiable_evidence()
        if evidence.losses is None:
            raise evidence.refusal(f"{NO_HOLDOUT}, or pass fresh rows to calibrate", "guarantee")
        return require_calibration(self._calibration, evidence.losses), evidence.losses.units

    def _measured_losses(self) -> Any:
        self._require_fitted()
        return self._evidence.losses

    def _is_in_parliament(self, points: Points) -> Any:
        if not self._has_given_points or not isinstance(self._model, Model):
            return None
        unlabelled, threads = self._model.unlabelled, read_threads(self.n_jobs)
        near = unlabelled.membership(points, threads)
        slack = Parliament.of(unlabelled.search).slack(threads)
        return near.distances[:, 0] <= slack[near.representatives[:, 0]]

    def _chances(self, X: Any) -> Floats:
        return self._values(X)

    def _top_chances(self, X: Any) -> Floats:
        points, threads = self._read_new_points(X), read_threads(self.n_jobs)
        blocks = (self._model.values(block, threads) for _, block in in_blocks(self._model, points))
        return np.concatenate(list(map(greatest_of_rows, blocks)))

    def _predictions_and_scales(self, X: Any) -> tuple[Floats, Floats | None]:
        if self._reference is None or self._reference.scale is None:
            return self._values(X), None
        points, scale = self._read_new_points(X), self._reference.scale
        details = self._model.details(points, read_threads(self.n_jobs), scale=scale)
        return details.values, details.scales

    def _with_fresh_rows(self, X: Any, fresh: MeasuredRows) -> None:
        reference, evidence = self._reference, self._evidence
        novelty = None if reference is None else self._novelty_scores(X, True)
        self._calibration = self._calibration_of(
            fresh, X, reference and reference.thresholds, novelty
        )
        if self._fitted_by is not None or evidence.is_outdated:
            cause = "partial_fit has changed it" if evidence.is_outdated else "a wrapper fitted it"
            evidence = Evidence(evidence.held, obstacle=cause)
        self._evidence, self._fitted_by = replace(evidence, losses=fresh.losses), None
