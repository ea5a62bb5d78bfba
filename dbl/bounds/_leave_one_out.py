"""The risk of k-NN, from its leave-one-out error."""

import math

from dbl._inputs.settings import read_count, read_probability
from dbl.bounds._binomial import log_binomial_chance


def leave_one_out_slack(
    n_samples: int, k: int, delta: float = 0.05, is_binary: bool = False
) -> float:
    """Return how far the true error of k-NN can exceed its leave-one-out error.

    The rows must be in random order, with ties in distance going to the earlier one. That is so in
    :class:`dbl.KNNClassifier`, and not in scikit-learn. ``is_binary`` is for a plain majority
    between two classes, and helps if k is odd.

    Examples
    --------
    >>> import dbl
    >>> round(dbl.bounds.leave_one_out_slack(1000, 5, is_binary=True), 6)
    0.153208
    """
    k, delta = read_count(k, "k"), read_probability(delta, "delta")
    n_samples = read_count(n_samples, "n_samples")
    if n_samples < k + 2:
        raise ValueError(f"the bound needs at least k + 2 = {k + 2} rows, got {n_samples}")
    # Count the rows whose deletion changes a prediction: at most, and in expectation.
    most, expected = k, float(k)
    if is_binary and k % 2:
        most = (k + 1) // 2
        expected = most * math.exp(log_binomial_chance(most, most, 0.5))
    slack = most / n_samples + math.sqrt((0.25 + expected) * (1 - delta) / (n_samples * delta))
    return slack * (1 + 1e-12)  # to outweigh rounding errors
