import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, sparse, stats
from scipy.spatial.distance import pdist
from sklearn.utils.estimator_checks import parametrize_with_checks

import dbl

KINDS = ["gaussian", "sign", "hadamard"]


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


def fitted(components, columns, kind, seed=0):
    return dbl.RandomProjection(components, kind, seed).fit(sparse.csr_array((1, columns)))


@parametrize_with_checks([dbl.RandomProjection(3, kind) for kind in KINDS])
@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("dtype", "tolerance"), [("f4", 1e-4), ("f8", 1e-12)])
@pytest.mark.parametrize(("columns", "components"), [(1, 1), (5, 40), (333, 77), (1025, 600)])
def test_one_map_for_dense_sparse_batches_and_threads(
    simd, kind, columns, components, dtype, tolerance, random
):
    X = (random.standard_normal((41, columns)) * (random.random((41, columns)) < 0.5)).astype(dtype)
    projection = fitted(components, columns, kind)
    expected = X @ projection.matrix()
    for rows in [X, sparse.csr_array(X)]:
        whole = projection.set_params(n_jobs=2).transform(rows)
        assert whole.dtype == dtype
        np.testing.assert_allclose(whole, expected, atol=tolerance)
        batches = [
            projection.set_params(n_jobs=1).transform(rows[i : i + 5]) for i in range(0, 41, 5)
        ]
        np.testing.assert_array_equal(np.vstack(batches), whole)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("gaussian", [0.143161, 3.839294, 1.6474, 1.310688, -0.0287]),
        ("sign", [1, 1, 1, 1, -1]),
        ("hadamard", [1, 1, 1, -1, 1]),
    ],
)
def test_a_seed_means_the_same_matrix_on_every_cpu_and_in_every_release(simd, kind, expected):
    np.testing.assert_allclose(
        10 * fitted(100, 1000, kind).matrix()[999, ::20], expected, atol=1e-5
    )


def test_gaussian_entries_are_normal():
    entries = 32 * fitted(1024, 1000, "gaussian").matrix().ravel()
    assert stats.kstest(entries, "norm").pvalue > 0.001
    assert (
        stats.binomtest(
            int((abs(entries) > 3.5).sum()), entries.size, 2 * stats.norm.sf(3.5)
        ).pvalue
        > 0.001
    )


@pytest.mark.parametrize("kind", ["gaussian", "sign"])
def test_entries_show_no_dependence(kind):
    entries = 16 * fitted(256, 4000, kind).matrix()
    for values in [entries, entries**2] if kind == "gaussian" else [entries]:
        for samples in [values.T, values[:600]]:
            scores = np.corrcoef(samples)[np.triu_indices(len(samples), 1)] * np.sqrt(
                samples.shape[1]
            )
            assert abs(scores).max() < 7
            assert scores.std() == pytest.approx(1, abs=0.02)


def test_hadamard_columns_are_distinct_walsh_functions():
    matrix = np.round(fitted(20, 64, "hadamard").matrix() * np.sqrt(20))
    matches = (matrix * matrix[:, :1]).T @ linalg.hadamard(64) == 64
    assert (matches.sum(axis=1) == 1).all()
    assert matches.sum(axis=0).max() == 1


@pytest.mark.parametrize(
    "vector",
    [np.ones(512), np.arange(512) < 24, np.arange(512) % 64 == 0],
    ids=["flat", "head", "comb"],
)
def test_squared_lengths_are_unbiased_and_concentrate(kind, vector):
    rows = vector[None] / np.linalg.norm(vector)
    lengths = np.array(
        [(fitted(64, 512, kind, seed).transform(rows) ** 2).sum() for seed in range(400)]
    )
    assert lengths.mean() == pytest.approx(1, abs=4 * np.sqrt(2 / 64 / 400))
    assert lengths.var() < 1.3 * 2 / 64
    if kind == "gaussian":
        assert stats.kstest(64 * lengths, stats.chi2(64).cdf).pvalue > 0.001


def test_the_johnson_lindenstrauss_dimension_keeps_every_distance(kind, random):
    """A tenth of that dimension must fail."""
    X = np.vstack([random.standard_normal((30, 2000)), np.eye(30, 2000)])
    enough = dbl.johnson_lindenstrauss_dimension(len(X), 0.3)

    def failures(components):
        images = (fitted(components, 2000, kind, seed).transform(X) for seed in range(20))
        return sum(abs((pdist(image) / pdist(X)) ** 2 - 1).max() > 0.3 for image in images)

    assert failures(enough) <= 1
    assert failures(enough // 10) == 20


def test_a_tiny_eps_does_not_overflow():
    assert dbl.johnson_lindenstrauss_dimension(1000, 5e-5) == pytest.approx(2.68988852e10)
    assert dbl.johnson_lindenstrauss_dimension(1000, 1e-200) > 10**400


@pytest.mark.parametrize("components", [1, 16])
def test_no_one_hot_row_maps_to_zero(kind, components):
    assert fitted(components, 50_000, kind).matrix().all()


def test_any_width_and_no_stored_matrix(kind):
    width = 2**50
    rows = sparse.csr_array((np.ones(3), [0, 2**32, width - 1], np.arange(4)), (3, width))
    projection = dbl.RandomProjection(512, kind, 0).fit(rows)
    images = pickle.loads(pickle.dumps(projection)).transform(rows)
    np.testing.assert_allclose(images @ images.T, np.eye(3), atol=0.25)
    assert len(pickle.dumps(projection)) < 1000


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_rows(kind, value):
    X = np.zeros((3, 40))
    X[2, 39] = value
    with pytest.raises(ValueError, match=r"X\[2, 39\] is"):
        fitted(2, 40, kind).transform(X)


def test_overflow_is_refused(kind):
    with pytest.raises(ValueError, match="too large for float32"):
        fitted(4, 1000, kind).transform(np.full((1, 1000), 3e38, "f4"))


def test_frames():
    frame = pd.DataFrame({"a": [1.0], "b": [2.0]})
    projection = dbl.RandomProjection(2).set_output(transform="pandas").fit(frame)
    assert list(projection.transform(frame)) == ["randomprojection0", "randomprojection1"]
    with pytest.raises(ValueError, match="same order"):
        projection.transform(frame[["b", "a"]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((0,), "positive"), ((2**40,), "the limit is"), ((2, "dense"), "kind must be")],
)
def test_bad_settings(arguments, message):
    with pytest.raises(ValueError, match=message):
        dbl.RandomProjection(*arguments).fit([[0]])


@pytest.mark.parametrize("kind", ["gaussian", "sign", "hadamard"])
@pytest.mark.parametrize("columns", [5, 60])
def test_the_inverse_gives_the_shortest_rows_with_that_projection(kind, columns, random):
    X = random.standard_normal((7, columns))
    projection = dbl.RandomProjection(16, kind, random_state=0).fit(X)
    images = projection.transform(X)
    restored = projection.inverse_transform(images)
    expected = np.linalg.lstsq(projection.matrix().T, images.T)[0].T
    np.testing.assert_allclose(restored, X if columns == 5 else expected, atol=1e-10)
    assert projection.inverse_transform(np.float32(images)).dtype == np.float32
    with pytest.raises(ValueError, match="X has 3 columns, but the projection has 16"):
        projection.inverse_transform(images[:, :3])
