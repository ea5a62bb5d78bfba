"""The programs of cpp/examples give Python's answers."""

import json
import os
import warnings
from unicodedata import normalize

import numpy as np
import pytest
from programs import CASES, ROOT, as_json, run
from samples import as_records, words
from saved_models import file_of, with_versions
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import dbl


@pytest.fixture(params=os.environ.get("DBL_EXAMPLES", "gcc clang").split())
def example(request):
    """Runs a program from each of these folders of build/."""
    emulator = ["qemu-aarch64"] if request.param == "aarch64" else []

    def example(name, *arguments, text=None):
        return run(*emulator, ROOT / "build" / request.param / name, *arguments, text=text)

    return example


def test_cpp_alone_fits_and_certifies(example):
    nearest, certificate = example("fit").splitlines()
    assert nearest.startswith("nearest to row 0: rows 0 and")
    assert 0.02 < float(certificate.split()[-1]) < 0.08
    assert example("custom_metric").split() == ["2", "0", "1"]


def test_a_served_regressor_keeps_within_its_radius(example, tmp_path):
    X, path = np.random.default_rng(0).standard_normal((400, 2)), tmp_path / "model.npz"
    model = dbl.Certified(dbl.KNRRegressor(), random_state=0, radius=1)
    model.fit(X, X / np.linalg.norm(X, axis=1, keepdims=True)).save(path)
    assert np.linalg.norm(model.estimator_.predict(X), axis=1).max() > 1.002
    served = json.loads(example("serve", path, text=as_json(X)))["values"]
    np.testing.assert_allclose(np.reshape(served, X.shape), model.predict(X), atol=1e-4)


@pytest.mark.parametrize(("name", "version"), with_versions(CASES))
def test_a_saved_model_gives_pythons_predictions(name, version, example, tmp_path):
    X, path = CASES[name][1], file_of(name, version, tmp_path)
    model, served = dbl.load(path), json.loads(example("serve", path, text=as_json(X)))
    if "classes" in served:
        assert served["classes"] == list(map(str, model.predict(X)))
    expected = model.predict_proba(X) if "classes" in served else model.predict(X)
    # Compilers may round the float32 of a learned map differently.
    tolerance = 1e-4 if model._model.embedding else 1e-12
    np.testing.assert_allclose(
        np.reshape(served["values"], expected.shape), expected, tolerance, tolerance
    )


@pytest.mark.parametrize(
    "name", ["table", "table_regressor", "learned", "strings", "graph", "regressor", "directed"]
)
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_the_server_gives_pythons_guarantees(name, is_wrapped, example, tmp_path):
    model, X, y = CASES[name]
    model = dbl.Certified(model) if is_wrapped else clone(model)
    model.set_params(holdout=0.4, random_state=0).fit(X, y).save(tmp_path / "model.npz")
    served = json.loads(example("serve", tmp_path / "model.npz", "0.75", text=as_json(X)))
    if "intervals" in served:
        expected = model.predict_interval(X, 0.75).reshape(-1, 2)
        np.testing.assert_allclose(served["intervals"], expected, 1e-4, 1e-4)
        return
    assert served["sets"] == [np.flatnonzero(row).tolist() for row in model.predict_set(X, 0.75)]
    with warnings.catch_warnings(action="ignore"):  # some models answer no row
        assert served["is_confident"] == model.is_confident(X, 0.25).tolist()


def test_the_server_refuses_the_guarantees_that_python_does(example, tmp_path):
    (_, X, y), path = CASES["talk"], tmp_path / "model.npz"
    changed = dbl.Certified(dbl.KNRClassifier()).fit(X, y)
    changed.estimator_.partial_fit(X, y)
    for model in [
        dbl.KNRClassifier(holdout=0).fit(X, y),
        dbl.KNRClassifier().fit(X, y).partial_fit(X, y),
        make_pipeline(dbl.KNRClassifier()).fit(X, y)[-1],
        changed,
    ]:
        model.save(path)
        with pytest.raises(AssertionError, match="has no guarantees"):
            example("serve", path, "0.75", text=as_json(X))


def test_a_frame_of_numbers_is_served_by_fields_too(example, tmp_path):
    path, frame = file_of("learned", "current", tmp_path), CASES["learned"][1]
    queries = (frame, frame[frame.columns[::-1]].to_dict("records"))
    served = [json.loads(example("serve", path, text=as_json(X))) for X in queries]
    assert served[0]["values"] == served[1]["values"]


def test_the_server_ignores_letter_case_and_blanks(example, tmp_path):
    path, records = file_of("table", "current", tmp_path), as_records(CASES["table"][1])
    loud = [row | {"plan": row["plan"] and f" {row['plan'].upper()}\u00a0"} for row in records]
    served = [json.loads(example("serve", path, text=as_json(X))) for X in (records, loud)]
    assert served[0]["values"] == served[1]["values"]


@pytest.mark.parametrize("settings", [{}, {"n_representatives": 20}], ids=str)
def test_the_server_reads_strings_in_any_spelling(settings, example, tmp_path):
    texts, path = words(np.random.default_rng(0), 100, "abé강", 4, 8), tmp_path / "model.npz"
    model = dbl.KNRClassifier(random_state=0, **settings)
    model.fit(texts, ["é" in text for text in texts]).save(path)
    loud = [normalize("NFD", f" {text.upper()}") for text in texts]
    served = json.loads(example("serve", path, text=as_json(loud)))["values"]
    np.testing.assert_allclose(served, model.predict_proba(texts), atol=1e-4)
