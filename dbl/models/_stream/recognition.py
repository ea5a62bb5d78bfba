"""Keeping a stream's rows recognisable when a fresh fit changes the form that is hashed."""

from dataclasses import replace

import numpy as np

from dbl._inputs.fingerprint import Fingerprint
from dbl._inputs.hashes import row_hashes
from dbl._model.model import AnyModel
from dbl.models._rows import canonical, merging_encoder
from dbl.models._stream.rows import Reservoir


def followed(
    fingerprint: Fingerprint, refitted: Reservoir, before: AnyModel, after: AnyModel, threads: int
) -> Fingerprint:
    """Add the new form of the rows of a fresh fit, which the fingerprint has in the old one.

    Rows from before the stream need none, as that fit has learned nothing from them. But if the
    stream has dropped rows, those would hide the kept ones in every earlier batch.
    """
    rows = refitted.rows
    old, new = (canonical(rows.points, own.reader, merging_encoder(own)) for own in (before, after))
    is_changed = row_hashes(old, threads=threads) != row_hashes(new, threads=threads)
    changed = np.flatnonzero(is_changed & (rows.numbers < fingerprint.n_rows))
    if len(changed) == 0:
        return fingerprint
    has_forgotten = fingerprint.has_forgotten or not refitted.is_complete
    return replace(fingerprint.with_aliases(new[changed], threads), has_forgotten=has_forgotten)
