"""Keeping a stream's rows recognisable when a fresh fit changes the form that is hashed."""

from dataclasses import replace

import numpy as np

from dbl._inputs.fingerprint import Fingerprint
from dbl._inputs.hashes import row_hashes
from dbl._model.model import AnyModel
from dbl.models._rows import canonical, merging_encoder
from dbl.models._stream.stream import Stream

UNRECOGNISED_SHARE = 0.01
"""So few training rows could hardly lower a bound, and the others would give them away."""


def followed(
    fingerprint: Fingerprint,
    streams: tuple[Stream, Stream],
    models: tuple[AnyModel, AnyModel],
    threads: int,
) -> Fingerprint:
    """The pairs are from before and after a batch, which is not in the fingerprint yet."""
    before, after = streams
    if after.n_rows_at_refit == before.n_rows_at_refit or after.reservoir is None:
        return fingerprint
    rows = after.reservoir.rows
    old, new = (canonical(rows.points, model.reader, merging_encoder(model)) for model in models)
    is_changed = row_hashes(old, threads=threads) != row_hashes(new, threads=threads)
    has_all_rows = after.has_all_rows and len(rows) == after.n_rows
    if not has_all_rows and is_changed.mean() > UNRECOGNISED_SHARE:
        fingerprint = replace(fingerprint, has_forgotten=True)
    changed = np.flatnonzero(is_changed & (rows.numbers < fingerprint.n_rows))
    return fingerprint.with_aliases(new[changed], threads) if len(changed) else fingerprint
