"""How much a committee's scores depend on each feature."""

import numpy as np
from scipy import sparse

from dbl._blas import one_thread
from dbl._model.committee import Committee
from dbl._model.embedding import padded
from dbl._types import Floats, Singles
from dbl.models._learning.chamber_inputs import ChamberInputs

PROBED_EXAMPLES, SAMPLED_EXAMPLES = 64, 1000
STEP = 0.1


def feature_importances(
    inputs: ChamberInputs, factor: Singles, committee: Committee, threads: int
) -> Floats:
    """Return the variance that each feature gives the scores, to first order.

    That of an encoder's part is listed under its first feature. The map alone would mislead: it
    keeps random directions to which the chambers have learned to pay no heed.
    """
    features, width = inputs.full_features or inputs.features, factor.shape[1]
    images = features.embed(inputs.order[:PROBED_EXAMPLES], padded(factor), width, threads)
    moved = images[:, None] + STEP * np.eye(width + 1, width, dtype=np.float32)
    scores = committee.scores(moved.reshape(-1, width), threads).reshape(len(images), width + 1, -1)
    slopes = np.hstack(list(scores[:, :-1] - scores[:, -1:])).astype(np.float64)
    sample = inputs.order[:SAMPLED_EXAMPLES]
    with one_thread():
        powers, axes = np.linalg.eigh(slopes @ slopes.T)
        effects = factor @ (axes * np.sqrt(powers.clip(min=0)))
    if inputs.encoder is None:
        by_feature: Floats = features.variances(sample, threads) * np.sum(effects**2, axis=1)
        return by_feature
    importances, rows = np.zeros(len(factor)), sparse.csc_array(features.matrix(sample, threads))
    for _, _, span in inputs.encoder.spans():
        importances[span.start] = (rows[:, span] @ effects[span]).var(axis=0).sum()
    return importances
