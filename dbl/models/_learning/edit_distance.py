"""Which edit distance the default model takes: that of the folded strings, or of the trimmed."""

import numpy as np

from dbl._inputs.strings import fold, folding_for
from dbl._types import Integers
from dbl.metrics import Levenshtein
from dbl.metrics._levenshtein import FoldedLevenshtein, TrimmedLevenshtein
from dbl.models._learning.examples import Examples
from dbl.models._learning.scaling import neighbour_errors
from dbl.models._learning.trials import best_of

JUDGED_STRINGS, JUDGED_SYMBOLS, FEWEST_JUDGED = 2000, 2**17, 32
MARGIN = 0.2
"""Letter case counts only if it takes this share off the error of 5-NN."""


def choose_edit_distance(examples: Examples, order: Integers) -> Levenshtein:
    """Bytes beyond ASCII are no letters on their own, so strings that have any are not folded."""
    strings = examples.points[examples.rows[order]]
    is_bytes = isinstance(strings[0], bytes)
    letters = set(b"".join(strings).decode("latin-1") if is_bytes else "".join(strings))
    if is_bytes and not all(map(str.isascii, letters)):
        return TrimmedLevenshtein()
    folded = FoldedLevenshtein(folding_for([] if is_bytes else letters))
    if len(set(map(fold, letters))) == len(letters) or len(order) < FEWEST_JUDGED:
        return folded
    count = np.searchsorted(np.cumsum(list(map(len, strings[:JUDGED_STRINGS]))), JUDGED_SYMBOLS)
    sample, metrics = order[: max(count, FEWEST_JUDGED)], [folded, TrimmedLevenshtein()]
    errors = [neighbour_errors(examples, strings[: len(sample)], sample, own) for own in metrics]
    return metrics[best_of(errors, examples.weights[sample], MARGIN)]
