"""Keeping a stream's rows recognisable when a fresh fit changes the form that is hashed."""

import numpy as np

from dbl._inputs.fingerprint import Fingerprint
from dbl._inputs.hashes import row_hashes
from dbl._model.model import AnyModel
from dbl.models._rows import canonical, merging_encoder
from dbl.models._stream.rows import StreamRows


def followed(
    fingerprint: Fingerprint,
    refit_rows: StreamRows,
    before: AnyModel,
    after: AnyModel,
    threads: int,
) -> Fingerprint:
    """Add the new form of those rows of a fresh fit that the fingerprint has in the old one.

    No other earlier row needs it, as the fresh fit has learned nothing from those.
    """
    old, new = (
        canonical(refit_rows.points, model.reader, merging_encoder(model))
        for model in (before, after)
    )
    is_changed = row_hashes(old, threads=threads) != row_hashes(new, threads=threads)
    changed = np.flatnonzero(is_changed & (refit_rows.numbers < fingerprint.n_rows))
    return fingerprint.with_aliases(new[changed], threads) if len(changed) else fingerprint
