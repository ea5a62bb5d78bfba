"""The k-nearest-representatives regressor."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from dbl import _core
from dbl._identity import identify
from dbl._inputs.settings import read_member
from dbl._inputs.targets import read_targets
from dbl._types import Floats
from dbl.bounds import Certificate, Certificates
from dbl.bounds._requests import read_target_request
from dbl.models._base import KNRModel, if_it_takes_votes
from dbl.models._target_truth import TargetTruth


class KNRRegressor(RegressorMixin, KNRModel):
    """Predict one or many numbers from the k nearest of a few representatives, with a certificate.

    At full rank, each output of a prediction lies within the range of the training targets.

    Parameters
    ----------
    n_representatives, n_neighbors, metric, parliament, weights
        As in :class:`KNRClassifier`.
    loss : {"auto", "squared", "absolute"}, default="auto"
        The squared or the plain Euclidean distance from a prediction to its target. An election
        gives each representative the mean or the geometric median of its voters. "auto" is
        "squared", under which the outputs' units do not matter.
    rank : int, "auto", list or None, default=None
        Keep the labels in a subspace of this many dimensions, through the centre of the targets.
    alpha, trace_norm, selection
        As in :class:`KNRClassifier`. The trace norm is that of the labels less that centre, and
        candidates are compared by ``loss``.
    holdout, max_bytes, random_state, n_jobs, verbose
        As in :class:`KNRClassifier`.

    Attributes
    ----------
    label_matrix_ : ndarray of shape (p, outputs)
        The label of each representative.
    label_factors_ : tuple of ndarray of shapes (p, r) and (r, outputs)
    label_center_ : ndarray of shape (outputs,)
        With a rank or a trace norm, the labels are ``label_center_ + U @ W``. The rows of W are
        orthonormal.
    representatives_, chambers_, holdout_indices_, n_neighbors_, sharpness_, metric_
    rank_, shape_, metric_index_, metric_scores_, shape_scores_
    components_, center_, feature_importances_
        As in :class:`KNRClassifier`.
    n_features_in_, feature_names_in_
        As in scikit-learn, for rows of numbers.

    Examples
    --------
    >>> import dbl
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-3, 3, (2000, 2))
    >>> model = dbl.KNRRegressor(random_state=0).fit(X, np.sin(X[:, 0]) + X[:, 1])
    >>> model.predict([[0, 2]]).round(1)
    array([2.])
    >>> model.certify(tolerance=0.2).bound < 0.05
    True
    """

    def _read_truth(self, y: Any, rows: int) -> TargetTruth:
        loss = read_member(_core.TargetLoss, self.loss, "loss", auto="squared")
        targets = read_targets(y, rows)
        return TargetTruth(targets.reshape(rows, -1), targets.ndim == 1, loss)

    def _record_truth(self, truth: TargetTruth) -> None:
        self._is_flat, self._loss = truth.is_flat, truth.loss

    def _extend_truth(self, truth: TargetTruth) -> TargetTruth:
        given, outputs = truth.values.shape[1], len(self._labels.lowest)
        if given != outputs:
            raise ValueError(f"y has {given} outputs, but the model has {outputs}")
        return replace(truth, loss=self._loss)

    @if_it_takes_votes  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from further rows, as :meth:`KNRClassifier.partial_fit` does."""
        return self._partial_fit(X, partial(self._read_truth, y), sample_weight)

    @property
    def _lengths(self) -> tuple[float, float]:
        """The length of some training target, at least, and a limit on that of every prediction."""
        extreme = float(max(-self._labels.lowest.min(), self._labels.highest.max()))
        return extreme, self._labels.reach()

    def predict(self, X: Any) -> Floats:
        """Return a target for each point, in the shape of ``y``.

        A point that reaches no representative gets the centre of all training targets.
        """
        predictions = self._values(X)
        return predictions[:, 0] if self._is_flat else predictions

    def certify(
        self,
        delta: float = 0.05,
        loss: str = "auto",
        method: str = "auto",
        *,
        tolerance: float | None = None,
        radius: float | None = None,
        allow_repeats: bool = False,
    ) -> Certificate:
        """Bound the true risk of this model.

        Give either ``tolerance`` or ``radius``. It must come from the problem, not from the data.

        Parameters
        ----------
        delta : float, default=0.05
            The chance that the bound may fail.
        loss : {"auto", "squared", "absolute"}, default="auto"
            What to bound, with ``radius``. "auto" is the loss that the model was fitted by.
        method : {"auto", "holdout", "contraction"}, default="auto"
            "auto" is the holdout, if there is one. "contraction" counts the training rows instead,
            and needs ``radius`` and a random or a given parliament.
        tolerance : float, default=None
            Bound the chance that a prediction is farther than this from its target.
        radius : float, default=None
            Bound the mean loss, in the units of ``y``, given that no target is ever farther than
            this from zero.
        allow_repeats : bool, default=False
            As in :meth:`KNRClassifier.certify`.
        """
        evidence = self._certifiable_evidence()
        name, limit = read_target_request(loss, self._loss.name, tolerance, radius)
        is_holdout = evidence.read_method(method, name) == "holdout"
        source = evidence.losses if is_holdout else evidence.summary
        certificate: Certificate = source.certify(delta, name, limit, allow_repeats)
        return replace(certificate, model=identify(self))

    def certify_all(
        self,
        delta: float = 0.05,
        loss: str = "auto",
        *,
        tolerance: float | None = None,
        radius: float | None = None,
        allow_repeats: bool = False,
    ) -> Certificates:
        """Return the certificate of every method that applies. Each holds on its own."""
        evidence = self._certifiable_evidence()
        name, _ = read_target_request(loss, self._loss.name, tolerance, radius)
        request: dict[str, Any] = {"tolerance": tolerance, "radius": radius}
        return Certificates(
            (method, self.certify(delta, loss, method, allow_repeats=allow_repeats, **request))
            for method in evidence.methods(name)
        )

    @property
    def label_factors_(self) -> tuple[Floats, Floats]:
        basis = self._factored_basis("label_factors_")
        return self._labels.rows[:-1, 1 : len(basis)] / (1 - self.shape_.alpha), basis[1:]

    @property
    def label_center_(self) -> Floats:
        centre: Floats = self._factored_basis("label_center_")[0]
        return centre

    def _factored_basis(self, attribute: str) -> Floats:
        check_is_fitted(self)
        if not self._model.is_factored:
            raise AttributeError(
                f"{attribute} needs a rank or a trace_norm, and this model has none"
            )
        return np.array(self._labels.basis)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
