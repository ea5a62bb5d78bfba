import numpy as np
import pytest
from samples import blobs
from scipy import sparse
from sklearn.linear_model import Perceptron
from sklearn.utils.estimator_checks import parametrize_with_checks

import dbl


@parametrize_with_checks([dbl.Winnow()])
@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_updates_equal_a_plain_loop(n_jobs):
    X, y = blobs(100)
    unit, random = np.abs(X).max(), dbl._random.private_generator(0)
    up, down = np.ones((2, 3, 5))
    for done in (1, 2, 3):
        for row in random.permutation(100):
            x, signs = np.append(X[row] / unit, 1), np.where(np.arange(3) == y[row], 1, -1)
            factors = np.exp(0.5 / done * np.outer(signs * (signs * ((up - down) @ x) <= 0), x))
            up, down = up * factors, down / factors
    model = dbl.Winnow(max_iter=3, random_state=0, n_jobs=n_jobs).fit(sparse.csr_array(X), y)
    np.testing.assert_allclose(
        np.column_stack([model.coef_ * unit, model.intercept_]), (up - down) / 2, atol=1e-12
    )


def test_few_relevant_features_among_many(random):
    X = random.choice([-1.0, 1.0], (1300, 1000))
    y = X[:, :3].sum(axis=1) > 0
    winnow, perceptron = (
        model.fit(X[:300], y[:300]).score(X[300:], y[300:])
        for model in (dbl.Winnow(random_state=0), Perceptron(random_state=0))
    )
    assert winnow > 0.95 > 0.85 > perceptron


def test_weights_beyond_float64_are_refused():
    with pytest.raises(ValueError, match="rescale X"):
        dbl.Winnow().fit(np.eye(2) * 1e-310, [0, 1])
