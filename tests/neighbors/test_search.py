"""Searches and graphs agree with scikit-learn's."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import neighbors as theirs
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.metrics import DistanceMetric
from sklearn.utils import get_tags

import dbl
from dbl import neighbors as ours
from dbl.neighbors import _searches

SCALES = np.array([0.5, 1, 2, 4])
COVARIANCE = np.diag(SCALES) + 0.2


def weighted_gap(a, b, power):
    return np.sum(np.abs(a - b) ** power)


METRICS = [
    {},
    {"p": 1},
    {"p": 3},
    {"p": np.inf},
    {"p": None, "metric_params": {"p": 1.5}},
    {"p": 3, "metric_params": {"w": SCALES - 0.5}},
    {"metric": "seuclidean", "metric_params": {"V": SCALES}},
    {"metric": "mahalanobis", "metric_params": {"VI": np.triu(COVARIANCE)}},
    {"metric": "mahalanobis", "metric_params": {"V": COVARIANCE}, "algorithm": "ball_tree"},
    {"metric": "correlation", "metric_params": {"w": SCALES}},
    {"metric": weighted_gap, "metric_params": {"power": 3}, "algorithm": "brute"},
    *[{"metric": name} for name in ("l1", "p", "infinity", "braycurtis", "canberra", "cosine")],
    *[{"metric": name} for name in ("correlation", "sqeuclidean", "nan_euclidean")],
]


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(_searches, "BLOCK_SIZE", 200)


@pytest.fixture
def rows(random):
    return random.normal(size=(60, 4)), random.normal(size=(11, 4))


def assert_same_lists(found, expected):
    assert [len(part) for part in found[1]] == [len(part) for part in expected[1]]
    assert_array_equal(np.concatenate(found[1]), np.concatenate(expected[1]))
    assert_allclose(np.concatenate(found[0]), np.concatenate(expected[0]), atol=1e-7)


def assert_same_graph(found, expected):
    assert (type(found), found.nnz) == (type(expected), expected.nnz)
    assert_allclose(found.toarray(), expected.toarray(), atol=1e-7)


@pytest.mark.parametrize("options", METRICS, ids=lambda options: str(options).split(" at ")[0][:50])
def test_every_metric_finds_the_same_neighbors(rows, options):
    X, queries = rows
    model = pickle.loads(pickle.dumps(ours.NearestNeighbors(**options).fit(X)))
    oracle = theirs.NearestNeighbors(**options).fit(X)
    assert model.effective_metric_ == oracle.effective_metric_
    assert model.effective_metric_params_.keys() == oracle.effective_metric_params_.keys()
    for asked in (queries, None):
        expected = oracle.kneighbors(asked)
        assert_same_lists(model.kneighbors(asked), expected)
        radius = 1.001 * np.median(expected[0])
        assert_same_lists(
            model.radius_neighbors(asked, radius, sort_results=True),
            oracle.radius_neighbors(asked, radius, sort_results=True),
        )


@pytest.mark.parametrize(
    "name", ["dice", "hamming", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule"]
)
def test_ties_among_booleans_go_to_the_lowest_index(random, name):
    X = random.random((50, 12)) < 0.5
    distances, indices = ours.NearestNeighbors(metric=name).fit(X).kneighbors(X)
    assert_allclose(distances, theirs.NearestNeighbors(metric=name).fit(X).kneighbors(X)[0])
    assert_array_equal(indices, np.argsort(cdist(X, X, name), axis=1, kind="stable")[:, :5])


@pytest.mark.parametrize("name", ["jaccard", "dice"])
def test_other_values_become_booleans_with_a_warning(random, name):
    counts = random.integers(-1, 3, (20, 9))
    model = ours.NearestNeighbors(metric=name).fit((counts != 0).astype(float))
    with pytest.warns(DataConversionWarning, match="compares booleans"):
        found = model.kneighbors(counts)
    assert_same_lists(found, model.kneighbors(counts != 0))


def test_an_undefined_distance_is_last(rows):
    X = np.vstack([np.ones(4), rows[0][:5]])
    model = ours.NearestNeighbors(metric="correlation").fit(X)
    distances, indices = model.kneighbors(rows[1], 6)
    assert (indices[:, -1] == 0).all()
    assert (distances[:, -1] == np.inf).all()
    assert 0 not in np.concatenate(model.radius_neighbors(rows[1], 2)[1])
    assert model.radius_neighbors(rows[1], np.inf)[0][0][0] == np.inf


@pytest.mark.parametrize("name", ["jensenshannon", "cosine"])
def test_scipy_is_the_oracle_where_scikit_learn_has_none(rows, name):
    X, params = np.abs(rows[0]), {"w": SCALES} if name == "cosine" else {}
    found = ours.NearestNeighbors(metric=name, metric_params=params).fit(X).kneighbors(X)[1]
    assert_array_equal(found, np.argsort(cdist(X, X, name, **params), axis=1)[:, :5])


def test_places_and_rows_with_gaps(rows):
    places, gappy = np.tanh(rows[0][:, :2]), rows[0].copy()
    gappy[::3, 0] = gappy[::4, 1] = np.nan
    for metric, X in [("haversine", places), ("nan_euclidean", gappy)]:
        model, oracle = (module.NearestNeighbors(metric=metric).fit(X) for module in (ours, theirs))
        assert_same_lists(model.kneighbors(), oracle.kneighbors())
        assert get_tags(model).input_tags.allow_nan == get_tags(oracle).input_tags.allow_nan


def test_gaps_may_have_another_marker():
    X = np.array([[0, 1], [1, -1], [2, 3.5], [4, 5]])
    options = {"metric": "nan_euclidean", "metric_params": {"missing_values": -1}}
    found, expected = (
        module.NearestNeighbors(**options).fit(X).kneighbors([[0.9, 9]], 4)
        for module in (ours, theirs)
    )
    assert_same_lists(found, expected)


def test_an_indefinite_matrix_serves_until_a_square_is_negative():
    options = {"metric": "mahalanobis", "metric_params": {"VI": np.diag([1, -1])}}
    model = ours.NearestNeighbors(**options).fit([[0, 0], [9, 0]])
    assert model.kneighbors([[5, 3]], 1)[1] == 1
    with pytest.raises(ValueError, match="squared distance is negative"):
        model.kneighbors([[0, 3]], 1)


def test_metric_objects_and_points_that_are_not_rows(rows):
    X, queries = rows
    expected = theirs.NearestNeighbors(p=1).fit(X).kneighbors(queries)
    for metric in (dbl.metrics.Minkowski(1), DistanceMetric.get_metric("manhattan")):
        model = ours.NearestNeighbors(metric=metric).fit(X)
        assert_same_lists(model.kneighbors(queries), expected)
    model.set_params(metric="levenshtein").fit(["cat", "dog", "cot"])
    assert not hasattr(model, "n_features_in_")
    assert model.kneighbors(None, 1)[1].ravel().tolist() == [2, 2, 0]
    chain = dbl.metrics.ShortestPath([[0, 2, 0], [0, 0, 3], [0, 0, 0]])
    assert ours.kneighbors_graph([0, 1, 2], 1, metric=chain).indices.tolist() == [1, 0, 1]


def test_a_function_gets_sparse_rows_and_may_round_below_zero(rows):
    def gap(a, b):
        return float(abs(a - b).tocsr().sum()) - 1e-16

    X = sparse.csr_array(rows[0][:6])
    found = ours.NearestNeighbors(metric=gap).fit(X).kneighbors(X)
    assert_same_lists(found, theirs.NearestNeighbors(p=1).fit(X).kneighbors(X))


def test_unsorted_results_are_in_index_order_and_each_query_may_have_a_radius(rows):
    X, queries = rows
    radii, distances = np.linspace(0, 3, len(queries)), cdist(queries, X)
    found = ours.NearestNeighbors().fit(X).radius_neighbors(queries, radii)
    indices = [np.flatnonzero(row) for row in distances <= radii[:, None]]
    assert_same_lists(found, ([distances[i, row] for i, row in enumerate(indices)], indices))


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dense"])
def test_precomputed_distances(rows, layout):
    X, queries = rows
    graphs = theirs.KNeighborsTransformer(n_neighbors=9).fit(X)
    train, test = (
        cdist(points, X) if layout == "dense" else graphs.transform(points).asformat(layout)
        for points in rows
    )
    model = ours.NearestNeighbors(radius=0.7, metric="precomputed").fit(train)
    oracle = theirs.NearestNeighbors(radius=0.7).fit(X)
    for given, points in [(test, queries), (train, X), (None, None)]:
        assert_same_lists(model.kneighbors(given), oracle.kneighbors(points))
        assert_same_graph(
            model.radius_neighbors_graph(given, mode="distance"),
            oracle.radius_neighbors_graph(points, mode="distance"),
        )


def test_a_graph_without_a_diagonal_keeps_its_nearest_neighbors(rows):
    graph = theirs.kneighbors_graph(rows[0], 5, mode="distance")
    model = ours.NearestNeighbors(metric="precomputed").fit(graph)
    assert_same_lists(model.kneighbors(), theirs.NearestNeighbors().fit(rows[0]).kneighbors())
    with pytest.raises(ValueError, match="holds only 5 neighbours"):
        model.kneighbors(None, 6)
    with pytest.raises(TypeError, match="DOK format"):
        model.kneighbors(graph.todok())
    with pytest.raises(ValueError, match="Negative values"):
        model.kneighbors(-graph)


@pytest.mark.parametrize("mode", ["connectivity", "distance"])
def test_graphs(rows, mode):
    X, queries = rows
    for name, size in [("kneighbors_graph", 3), ("radius_neighbors_graph", 1.2)]:
        for include_self in (False, True, "auto"):
            options = {"mode": mode, "include_self": include_self, "p": 1}
            expected = getattr(theirs, name)(X, size, **options)
            for given in (X, sparse.csr_array(X), ours.NearestNeighbors(p=1).fit(X)):
                assert_same_graph(getattr(ours, name)(given, size, **options), expected)
    for name in ("KNeighborsTransformer", "RadiusNeighborsTransformer"):
        model, oracle = (getattr(module, name)(mode=mode).fit(X) for module in (ours, theirs))
        assert_same_graph(model.transform(queries), oracle.transform(queries))
        assert_allclose(model.transform(queries).data, oracle.transform(queries).data)
        assert_array_equal(model.get_feature_names_out(), oracle.get_feature_names_out())


@pytest.mark.skipif("sparse_interface" not in sklearn.get_config(), reason="a newer setting")
def test_graphs_follow_the_sparse_interface(rows):
    with sklearn.config_context(sparse_interface="sparray"):
        assert type(ours.kneighbors_graph(rows[0], 2)) is sparse.csr_array


def test_a_tree_or_a_model_stands_for_its_points_under_the_same_metric(rows):
    X, queries = rows
    expected = theirs.NearestNeighbors(p=1).fit(X).kneighbors(queries)
    for given in (theirs.KDTree(X, metric="l1"), ours.NearestNeighbors(metric="l1").fit(X)):
        assert_same_lists(ours.NearestNeighbors(p=1).fit(given).kneighbors(queries), expected)
        with pytest.raises(ValueError, match="metric"):
            ours.NearestNeighbors().fit(given)
    with pytest.raises(TypeError, match="pass the points"):
        ours.NearestNeighbors().fit(theirs.NearestNeighbors().fit(X))


@pytest.mark.parametrize("metric", ["euclidean", "canberra"])
def test_columns_are_checked_and_the_data_is_copied(rows, metric):
    X = rows[0]
    model = ours.NearestNeighbors(metric=metric).fit(X)
    before = model.kneighbors()
    X[:] = 0
    assert_same_lists(model.kneighbors(), before)
    assert model.kneighbors(X[:0])[1].shape == (0, 5)
    assert model.radius_neighbors_graph(X[:0]).shape == (0, 60)
    with pytest.raises(ValueError, match="3 features"):
        model.kneighbors(X[:, :3])
    frame = pd.DataFrame(X, columns=list("abcd"))
    assert model.fit(frame).feature_names_in_.tolist() == list("abcd")
    with pytest.raises(ValueError, match="feature names"):
        model.kneighbors(frame[list("badc")])
    with pytest.warns(UserWarning, match="feature names"):
        model.kneighbors(X)


def test_blocks_stop_before_memory_runs_out(rows, monkeypatch):
    monkeypatch.setattr(_searches, "memory_limit", lambda: 10_000)
    with pytest.raises(MemoryError, match="query in batches"):
        ours.radius_neighbors_graph(rows[0], np.inf, metric="canberra")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "mah"}, "metric must be"),
        ({"metric": "seuclidean"}, "variances"),
        ({"metric": "seuclidean", "metric_params": {"V": [1, 0, 1, 1]}}, r"V\[1\] is 0"),
        ({"metric": "mahalanobis"}, "needs a covariance"),
        ({"metric": "mahalanobis", "metric_params": {"V": np.ones((4, 4))}}, "singular"),
        ({"metric": "euclidean", "metric_params": {"w": SCALES}}, "takes none"),
        ({"metric": "canberra", "metric_params": {"V": SCALES}}, "takes 'w'"),
        ({"metric_params": {"w": -SCALES}}, "cannot be negative"),
        ({"metric": "precomputed"}, "Negative values"),
        ({"p": 0}, "order p"),
        ({"algorithm": "fast"}, "algorithm must be"),
        ({"n_neighbors": 0}, "n_neighbors must be"),
        ({"radius": -1}, "radius must be"),
    ],
)
def test_bad_parameters_are_named(rows, options, message):
    model = ours.NearestNeighbors(**options)
    with pytest.raises(ValueError, match=message):
        model.fit(rows[0])
    with pytest.raises(NotFittedError):
        model.kneighbors()


def test_bad_queries_are_named(rows):
    model = ours.NearestNeighbors().fit(rows[0])
    with pytest.raises(ValueError, match="left out of its own"):
        model.kneighbors(None, 60)
    with pytest.raises(ValueError, match="mode must be"):
        model.kneighbors_graph(mode="weights")
    with pytest.raises(ValueError, match=r"radius\[1\] is NaN"):
        model.radius_neighbors(rows[1][:2], [1, np.nan])
    with pytest.raises(ValueError, match="needs dense rows"):
        ours.kneighbors_graph(sparse.csr_array(rows[0]), 1, metric="canberra")
