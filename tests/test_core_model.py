"""The core's model, which predicts in one call, against the steps that a fit takes one by one."""

import copy
import pickle

import numpy as np
import pytest
from samples import words
from scipy import sparse

from dbl import _core
from dbl._inputs.matrices import csr_arrays
from dbl._model.labels import ClassLabels, TargetLabels
from dbl._model.model import Model, UnlabelledModel
from dbl._search import Search
from dbl.metrics import Levenshtein, Minkowski

KINDS = {
    "dense": lambda random: (Minkowski(), random.random((2100, 2))),
    "sparse": lambda random: (Minkowski(), sparse.csr_array(random.random((2100, 2)))),
    "strings": lambda random: (Levenshtein(), np.array(words(random, 2100), object)),
}


def first_half(metric, points, k):
    search = Search(metric, points, np.arange(points.shape[0]), "auto", 1)
    return UnlabelledModel(search, k, _core.Weights.softmax)


@pytest.mark.parametrize("kind", KINDS)
def test_batches_change_no_prediction(kind, random):
    """With so many neighbours, a batch has 1,024 rows."""
    metric, points = KINDS[kind](random)
    unlabelled, queries = first_half(metric, points, 2048), points[:1030]
    chances, near = random.dirichlet([1, 1, 1], 2101), unlabelled.membership(queries, 0)
    classes = ClassLabels(csr_arrays(sparse.csr_array(chances)), 3)
    found = Model(unlabelled, classes).classify(queries, 0)
    np.testing.assert_array_equal(found, _core.predict(near, classes, 0))
    targets = TargetLabels(chances, np.zeros(3), np.ones(3))
    found = Model(unlabelled, targets).values(queries, 0)
    np.testing.assert_array_equal(found, _core.predict_targets(near, targets, 0))


def test_a_model_that_has_predicted_can_be_copied_and_pickled(random):
    points = random.random((20, 2))
    labels = TargetLabels(random.random((21, 1)), np.zeros(1), np.ones(1))
    model = Model(first_half(Minkowski(), points, 3), labels)
    expected = model.values(points, 1)
    for other in (copy.copy(model), copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(other.values(points, 1), expected)
