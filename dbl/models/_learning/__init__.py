"""Learning the parliament, the labels and, for vectors, the metric, from the training rows."""

from dbl.metrics import Metric
from dbl.models._learning.examples import Examples
from dbl.models._learning.real_points import learn_points
from dbl.models._learning.run import Learned
from dbl.models._learning.scaling import is_sparse
from dbl.models._learning.vectors import learn_directions, learn_metric, learn_positions


def learn(
    examples: Examples, metric: Metric | None, size: int, least_size: int, k: int | None
) -> Learned:
    """Learn ``least_size`` to ``size`` representatives. A metric or k of None is learned too."""
    order = examples.random.permutation(len(examples))
    if metric is None:
        return learn_metric(examples, order, size, least_size, k)
    # Free positions among sparse rows would be dense.
    if metric._is_euclidean and not is_sparse(examples, order):
        return learn_positions(examples, order, size, least_size, k)
    if metric._ignores_lengths and not is_sparse(examples, order):
        return learn_directions(examples, order, metric, size, least_size, k)
    return learn_points(examples, order, metric, size, k)
