"""Short numbers for the steps before the learned map, which the later steps make up for."""

from dataclasses import replace

import numpy as np

from dbl._grids import to_bits, to_grid
from dbl._model.committee import CommitteeModel
from dbl._model.embedding import Scaling
from dbl._model.labels import ClassLabels
from dbl._model.model import AnyModel, Model
from dbl.models._shrinking.parts import IMPORTANCE_BITS, positions_of, with_positions

SCALE_BITS, CENTRE_BITS, LIMIT_BITS, FREQUENCY_BITS = 4, 8, 4, 12


def shorten_inputs(model: AnyModel) -> AnyModel:
    """Without a map nothing could make up for a change of scale, so the scaling then stays."""
    if (embedding := model.embedding) is None:
        return model
    if (
        isinstance(model, Model)
        and isinstance(model.labels, ClassLabels)
        and model.labels.holds_scores
    ):
        # The last row is for points that reach no representative, as none does in a learned space.
        offsets, columns, values = model.labels.rows
        values = np.append(values[: offsets[-2]], to_bits(values[offsets[-2] :], FREQUENCY_BITS))
        model = Model(model.unlabelled, model.labels._replace(rows=(offsets, columns, values)))
    old, factor = embedding.scaling, embedding.factor
    importances = to_bits(embedding.importances, IMPORTANCE_BITS)
    embedding = replace(embedding, importances=importances)
    if old is None or factor is None:
        return model.with_embedding(embedding)
    scaling = _shortened(old)
    ratios = np.divide(old.scales, scaling.scales, np.zeros(len(factor)), where=old.scales > 0)
    moves = (old.centres - scaling.centres) * old.scales[: len(old.centres)]
    shifts = np.einsum("i,ij->j", moves, factor[: len(moves), : embedding.rank]).astype(np.float32)
    factor = factor * ratios[:, None].astype(np.float32)
    return _shifted(
        model.with_embedding(replace(embedding, scaling=scaling, factor=factor)), shifts
    )


def _shortened(old: Scaling) -> Scaling:
    scales, width = to_bits(old.scales, SCALE_BITS), len(old.centres)
    centres = to_grid(old.centres, -np.frexp(scales[:width])[1] - CENTRE_BITS)
    if old.limits is None:
        return Scaling(centres, scales, old.columns)
    ratios = np.divide(scales, old.scales, np.zeros(width), where=old.scales > 0)
    low, high = (old.limits * ratios + (old.centres - centres) * scales).clip(-8e8, 8e8)
    exponents = np.frexp(high - low)[1] - LIMIT_BITS - 1
    limits = [to_grid(low, exponents, np.floor), to_grid(high, exponents, np.ceil)]
    return Scaling(centres, scales, old.columns, np.array(limits, np.float32).clip(-1e9, 1e9))


def _shifted(model: AnyModel, shifts: np.ndarray) -> AnyModel:
    """Follow the images of the rows, which have all moved by so much."""
    if not isinstance(model, CommitteeModel):
        return with_positions(model, positions_of(model) + shifts)
    committee, width = model.committee, model.n_coordinates
    moves = shifts[:width].reshape(-1, committee.positions.shape[1])[committee.chambers]
    labels = committee.labels.copy()
    labels[:, committee.value_columns] -= shifts[width:]
    return model.with_committee(positions=committee.positions + moves, labels=labels)
