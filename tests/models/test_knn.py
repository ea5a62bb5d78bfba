import numpy as np
import pytest
from oracles import minkowski
from samples import blobs, violations
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import dbl
from dbl.bounds import leave_one_out_slack


@parametrize_with_checks([dbl.KNNClassifier(), dbl.KNNClassifier(metric="precomputed")])
@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("k", [1, 4])
def test_votes_equal_scikit_learns(k):
    X, y = blobs(600)
    ours, theirs = (
        kind(k).fit(X[:300], y[:300]) for kind in (dbl.KNNClassifier, KNeighborsClassifier)
    )
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


@pytest.mark.parametrize("metric", ["manhattan", "precomputed"])
@pytest.mark.parametrize(("k", "classes"), [(1, 2), (3, 2), (4, 2), (3, 3)])
def test_leave_one_out_equals_a_plain_loop_on_heavy_ties(k, classes, metric, random):
    X, y = random.integers(3, size=(300, 2)), random.integers(classes, size=300)
    distances = minkowski(X, X, 1)
    order = dbl._random.private_generator(0).permutation(300)
    errors, errors_apart = 0, np.zeros(300)
    for row in range(300):
        others = order[order != row]
        votes = y[others[np.argsort(distances[row, others], kind="stable")[:k]]].tolist()
        errors += max(votes, key=votes.count) != y[row]
        others = order[distances[row, order] > 0]
        votes = y[others[np.argsort(distances[row, others], kind="stable")[:k]]].tolist()
        errors_apart[row] = max(votes, key=votes.count) != y[row]
    model = dbl.KNNClassifier(k, metric).fit(X if metric == "manhattan" else distances, y)
    slack = leave_one_out_slack(300, k, 0.5, classes == 2)
    assert model.certify(0.5, allow_repeats=True).bound == pytest.approx(errors / 300 + slack)
    rate = np.average(errors_apart, weights=1 / (distances == 0).sum(axis=1))
    slack = leave_one_out_slack(9, k, 0.999, classes == 2)
    assert model.certify(0.999).bound == pytest.approx(min(1, rate + slack))


def test_a_node_that_reaches_no_other_counts_as_an_error():
    metric = dbl.metrics.ShortestPath(sparse.coo_array(([1, 1], ([0, 1], [1, 2])), (6, 6)))
    model = dbl.KNNClassifier(1, metric).fit([0, 1, 2, 3], [0, 0, 0, 0])
    assert model.certify().empirical == 0.25
    assert model.predict([5]).tolist() == [0]


def test_coverage_on_tied_rows_that_are_sorted_by_class():
    """A tenth of the rows come first and are of class 1. Without the shuffle they would decide."""

    def study(random, seed):
        labels = np.sort(random.random(300) < 0.1)[::-1]
        model = dbl.KNNClassifier(3, random_state=seed).fit(np.zeros((300, 1)), labels)
        return [model.certify(0.1).bound], [0.9 if model.predict([[0]])[0] else 0.1]

    (count,), allowed = violations(0.1, 200, study)
    assert count <= allowed
