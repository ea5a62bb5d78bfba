"""A file without evidence predicts as the full one does, and keeps nothing of the rows."""

import io
import pickle

import damage
import numpy as np
import pytest
from samples import blobs, customers
from saved_models import cases, fitted

import dbl
from dbl._identity import identify

X, Y = blobs(2000)


def saved(model, evidence):
    file = io.BytesIO()
    model.save(file, evidence=evidence)
    return file.getvalue()


def bare(model):
    return dbl.load(io.BytesIO(saved(model, False)))


@pytest.mark.parametrize("name", cases())
def test_it_answers_alike_and_says_why_it_has_no_certificate(name):
    model, rows = fitted(name)
    full, loaded = saved(model, True), bare(model)
    assert saved(model, True) == full
    for again in (loaded, bare(loaded), dbl.load(io.BytesIO(saved(loaded, True)))):
        for method in ("predict", "predict_proba", "transform"):
            if hasattr(model, method) and (method != "transform" or name == "projection"):
                answers = (getattr(each, method)(rows) for each in (again, model))
                np.testing.assert_array_equal(*answers)
    if hasattr(model, "certify"):
        assert identify(loaded) == identify(model)
        request = {} if hasattr(model, "classes_") else {"tolerance": 1}
        with pytest.raises(ValueError, match="evidence=False"):
            loaded.certify(**request)


@pytest.mark.parametrize("wrap", [lambda model: model, dbl.Certified], ids=["alone", "Certified"])
def test_only_the_predictor_has_arrays(wrap):
    table, scores = customers(1000)
    model = wrap(dbl.KNRRegressor(random_state=np.random.RandomState(0))).fit(table, scores)
    _, arrays = damage.parts_of(io.BytesIO(saved(model, False)))
    assert all(".predictor." in name and "importances" not in name for name in arrays)


def test_all_that_needs_the_rows_names_the_cause():
    model = bare(dbl.KNRClassifier(random_state=0).fit(X, Y))
    for call in (model.predict_set, model.is_confident, model.novelty, model.explain):
        with pytest.raises(ValueError, match="evidence=False"):
            call(X)
    for call in (model.certify_all, model.certify_classes, lambda: dbl.DriftMonitor(model)):
        with pytest.raises(ValueError, match="evidence=False"):
            call()
    for call in (
        model.partial_fit,
        model.calibrate,
        lambda *rows: dbl.bounds.holdout(model, *rows),
    ):
        with pytest.raises(ValueError, match="evidence=False"):
            call(X, Y)
    for name in ("holdout_indices_", "feature_importances_"):
        with pytest.raises(AttributeError, match="evidence=False"):
            getattr(model, name)
    assert model.fit(X, Y).certify().bound < 0.5


def test_rows_that_the_user_vouches_for_give_it_guarantees():
    model, fresh = dbl.KNRClassifier(random_state=0).fit(X, Y), blobs(500, seed=1)
    loaded = bare(model).calibrate(*fresh, allow_repeats=True)
    loaded = dbl.load(io.BytesIO(saved(loaded, True)))
    assert loaded.certify() == model.calibrate(*fresh).certify()
    np.testing.assert_array_equal(loaded.predict_set(X), model.predict_set(X))


@pytest.mark.parametrize("name", ["table", "wide", "learned"])
def test_a_pickle_is_about_as_small_as_the_file(name):
    model, _ = fitted(name)
    assert len(pickle.dumps(model)) < 1.1 * len(saved(model, True)) + 2500


def test_a_pickle_leaves_a_users_function_to_the_users_pickler():
    import cloudpickle

    model = dbl.KNRClassifier(20, metric=lambda a, b: abs(a - b).sum()).fit(X[:200], Y[:200])
    loaded = pickle.loads(cloudpickle.dumps(model))
    np.testing.assert_array_equal(loaded.predict_proba(X[:50]), model.predict_proba(X[:50]))


def test_it_does_not_tell_that_a_row_had_a_gap():
    table, scores = customers(300)
    model = dbl.KNRRegressor(random_state=0).fit(table, scores)
    number = table.select_dtypes(float).dropna(axis=1).columns[0]
    table.loc[table.index[model.holdout_indices_[0]], number] = np.nan
    files = io.BytesIO(), io.BytesIO()
    model.save(files[0], evidence=False)
    model.fit(table, scores).save(files[1], evidence=False)
    assert files[0].getvalue() == files[1].getvalue()


def test_a_certified_model_of_precomputed_distances_needs_its_evidence():
    X, y = blobs(200)
    model = dbl.Certified(dbl.KNRClassifier(20, 3, metric="precomputed"))
    with pytest.raises(ValueError, match="which rows were held out"):
        model.fit(np.abs(X[:, :1] - X[:, 0]), y).save(io.BytesIO(), evidence=False)
