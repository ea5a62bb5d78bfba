"""Learning the parliament, the labels and, for vectors, the metric, from the training rows."""

from dbl.metrics import Metric
from dbl.models._learning.examples import Examples, Sizes
from dbl.models._learning.real_points import learn_points
from dbl.models._learning.run import Learned
from dbl.models._learning.scaling import is_sparse
from dbl.models._learning.vectors import learn_directions, learn_metric, learn_positions


def learn(examples: Examples, metric: Metric | None, sizes: Sizes, k: int | None) -> Learned:
    """Learn the representatives and their labels. A metric or k of None is learned too."""
    order = examples.random.permutation(len(examples))
    if metric is None:
        return learn_metric(examples, order, sizes, k)
    # Free positions among sparse rows would be dense.
    if metric._is_euclidean and not is_sparse(examples, order):
        return learn_positions(examples, order, sizes, k)
    if metric._ignores_lengths and not is_sparse(examples, order):
        return learn_directions(examples, order, metric, sizes, k)
    learned = learn_points(examples, order, metric, sizes, k)
    assert learned is not None
    return learned
