"""Code that was written for scikit-learn's classes runs on these."""

import inspect

import pytest
from imblearn import over_sampling as over
from imblearn import under_sampling as under
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors as theirs
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs
from sklearn.manifold import TSNE, Isomap
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from dbl import neighbors as ours

CLASSES = [name for name in ours.__all__ if name[0].isupper()]
X, y = make_blobs([45, 15], n_features=3, cluster_std=4, random_state=0)


@pytest.mark.parametrize("name", ours.__all__)
def test_the_parameters_are_the_same(name):
    found, expected = (
        [(p.name, p.kind, p.default) for p in inspect.signature(thing).parameters.values()]
        for thing in (getattr(ours, name), getattr(theirs, name))
    )
    assert found == expected


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CLASSES)
def test_estimator_checks(name):
    results = check_estimator(getattr(ours, name)(), on_fail=None)
    assert [result for result in results if result["status"] == "failed"] == []


def test_dbscan():
    graph = ours.RadiusNeighborsTransformer(radius=4)
    found = make_pipeline(graph, DBSCAN(4, metric="precomputed")).fit_predict(X)
    assert_array_equal(found, DBSCAN(4).fit_predict(X))


def test_isomap():
    graph, options = ours.KNeighborsTransformer(n_neighbors=20), {"n_neighbors": 20}
    chain = make_pipeline(graph, Isomap(metric="precomputed", **options)).fit(X)
    assert_allclose(chain.transform(X + 1), Isomap(**options).fit(X).transform(X + 1))


def test_tsne():
    tsne = TSNE(perplexity=3, metric="precomputed", init="random", max_iter=250, random_state=0)
    found, expected = (
        make_pipeline(module.KNeighborsTransformer(n_neighbors=10), tsne).fit_transform(X)
        for module in (ours, theirs)
    )
    assert_allclose(found, expected)


def test_imbalanced_learn():
    for make in [
        lambda search: over.SMOTE(k_neighbors=search, random_state=0),
        lambda search: over.ADASYN(n_neighbors=search, random_state=0),
        lambda search: over.BorderlineSMOTE(k_neighbors=search, m_neighbors=search, random_state=0),
        lambda search: under.EditedNearestNeighbours(n_neighbors=search),
        lambda search: over.SVMSMOTE(k_neighbors=search, m_neighbors=search, random_state=0),
        lambda search: under.NearMiss(n_neighbors=search),
        lambda search: under.NeighbourhoodCleaningRule(n_neighbors=search),
    ]:
        found, expected = (
            make(module.NearestNeighbors()).fit_resample(X, y)[0] for module in (ours, theirs)
        )
        assert_array_equal(found, expected)
    for make in [
        lambda model: under.CondensedNearestNeighbour(n_neighbors=model, random_state=0),
        lambda model: under.OneSidedSelection(n_neighbors=model, random_state=0),
        lambda model: under.InstanceHardnessThreshold(estimator=model, random_state=0),
    ]:
        found, expected = (
            make(module.KNeighborsClassifier(1)).fit_resample(X, y)[0] for module in (ours, theirs)
        )
        assert_array_equal(found, expected)
