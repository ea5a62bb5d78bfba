"""The core as an application uses it. `make test-cpp` builds try_files, and then runs these."""

import io
import json
import os
import re
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import damage
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from samples import as_records
from saved_models import cases, file_of, with_versions
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import dbl

ROOT = Path(__file__).parents[3]
CPP, SAVED = ROOT / "cpp", ROOT / "tests" / "files" / "version_1"
CMAKE, CLANG = Path(sys.executable).with_name("cmake"), os.environ.get("CLANG", "clang++-19")
CASES = {name: case for name, case in cases().items() if hasattr(case[0], "metric")}
MUTATIONS = int(os.environ.get("DBL_MUTATIONS", 100))


def run(*command, text=None):
    result = subprocess.run(command, input=text, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr
    return result.stdout


@pytest.fixture(
    scope="module", params=["GCC, OpenMP, find_package", "Clang, serial, add_subdirectory"]
)
def examples(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    options = [f"-DCMAKE_CXX_COMPILER={CLANG}", "-DDBL_OPENMP=OFF", f"-DDBL_SOURCE={CPP}"]
    if request.param.startswith("GCC"):
        run(CMAKE, "-S", CPP, "-B", folder / "core")
        run(CMAKE, "--install", folder / "core", "--prefix", folder / "installed")
        options = ["-DCMAKE_CXX_COMPILER=g++", f"-DCMAKE_PREFIX_PATH={folder / 'installed'}"]
    run(
        CMAKE,
        "-S",
        CPP / "examples",
        "-B",
        folder,
        "-DCMAKE_CXX_FLAGS=-O2 -Wall -Wextra -Werror",
        *options,
    )
    run(CMAKE, "--build", folder, "--parallel", "2")
    return folder


def as_json(X):
    def plain(item):
        return item.decode() if isinstance(item, bytes) else item.tolist()

    if isinstance(X, pd.DataFrame) and X.to_numpy().dtype == object:
        return json.dumps(as_records(X))
    rows = X.toarray() if sparse.issparse(X) else X
    items = rows if isinstance(rows, list) else np.asarray(rows) * 1  # which makes booleans numbers
    return json.dumps(items, default=plain).replace("NaN", "null")


def test_cpp_alone_fits_and_certifies(examples):
    nearest, certificate = run(examples / "fit").splitlines()
    assert nearest.startswith("nearest to row 0: rows 0 and")
    assert 0.02 < float(certificate.split()[-1]) < 0.08
    assert run(examples / "custom_metric").split() == ["2", "0", "1"]


def test_a_served_regressor_keeps_within_its_radius(examples, tmp_path):
    X, path = np.random.default_rng(0).standard_normal((400, 2)), tmp_path / "model.npz"
    model = dbl.Certified(dbl.KNRRegressor(), random_state=0, radius=1)
    model.fit(X, X / np.linalg.norm(X, axis=1, keepdims=True)).save(path)
    assert np.linalg.norm(model.estimator_.predict(X), axis=1).max() > 1.002
    served = json.loads(run(examples / "serve", path, text=as_json(X)))["values"]
    np.testing.assert_allclose(np.reshape(served, X.shape), model.predict(X), atol=1e-4)


@pytest.mark.parametrize(("name", "version"), with_versions(CASES))
def test_a_saved_model_gives_pythons_predictions(name, version, examples, tmp_path):
    X, path = CASES[name][1], file_of(name, version, tmp_path)
    model, served = dbl.load(path), json.loads(run(examples / "serve", path, text=as_json(X)))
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
def test_the_server_gives_pythons_guarantees(name, is_wrapped, examples, tmp_path):
    model, X, y = CASES[name]
    model = dbl.Certified(model) if is_wrapped else clone(model)
    model.set_params(holdout=0.4, random_state=0).fit(X, y).save(tmp_path / "model.npz")
    served = json.loads(run(examples / "serve", tmp_path / "model.npz", "0.75", text=as_json(X)))
    if "intervals" in served:
        expected = model.predict_interval(X, 0.75).reshape(-1, 2)
        np.testing.assert_allclose(served["intervals"], expected, 1e-4, 1e-4)
        return
    assert served["sets"] == [np.flatnonzero(row).tolist() for row in model.predict_set(X, 0.75)]
    with warnings.catch_warnings(action="ignore"):  # some models answer no row
        assert served["is_confident"] == model.is_confident(X, 0.25).tolist()


def test_the_server_refuses_the_guarantees_that_python_does(examples, tmp_path):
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
            run(examples / "serve", path, "0.75", text=as_json(X))


@pytest.mark.parametrize("compiler", [["g++"], [CLANG, "-fopenmp"]], ids=" ".join)
def test_the_headers_of_the_python_package_suffice(compiler, tmp_path):
    source = CPP / "examples" / "custom_metric.cpp"
    run(*compiler, "-std=c++17", "-I", dbl.get_include(), source, "-o", tmp_path / "program")
    assert run(tmp_path / "program").split() == ["2", "0", "1"]


def test_the_manuals_program_runs(tmp_path):
    (program,) = re.findall(
        r"```cpp\n(.*?)```", (ROOT / "docs" / "embedding.md").read_text("utf-8"), re.DOTALL
    )
    run(
        CLANG,
        "-std=c++17",
        "-I",
        dbl.get_include(),
        "-x",
        "c++",
        "-",
        "-lzip",
        "-o",
        tmp_path / "program",
        text=program,
    )
    dbl.Certified(dbl.KNRClassifier()).fit(["Newport", "Neustadt"], ["GB", "DE"]).save(
        tmp_path / "towns.npz"
    )
    assert subprocess.check_output(tmp_path / "program", cwd=tmp_path, text=True) == "DE\n"


@pytest.fixture
def try_files(tmp_path):
    def try_files(X, contents):
        (tmp_path / "queries.json").write_text(as_json(X))
        paths = [tmp_path / f"{i}.npz" for i in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        return run(
            ROOT / "build/sanitized/try_files", tmp_path / "queries.json", *paths
        ).splitlines()

    return try_files


@pytest.mark.parametrize(("name", "version"), with_versions(CASES))
def test_a_warm_server_allocates_nothing_and_damage_is_safe(name, version, try_files, tmp_path):
    path, X, random = file_of(name, version, tmp_path), CASES[name][1], np.random.default_rng(0)
    whole = path.read_bytes()
    assert try_files(X, [whole]) == ["served with 0 allocations"]
    cut = [whole[:size] for size in random.integers(len(whole), size=10)]
    assert all(
        line.startswith("refused")
        for line in try_files(X[:1], [*cut, damage.with_huge_claim(path)])
    )
    changed = [
        content
        for _ in range(MUTATIONS)
        for content in (damage.flipped(whole, random), damage.mutated(path, random))
    ]
    verdicts = try_files(X[::30], changed)
    assert len(verdicts) == len(changed)
    assert sum(line.startswith("refused") for line in verdicts) > MUTATIONS / 4


def test_the_cause_of_a_refusal_is_named(try_files):
    (header, arrays), X = damage.parts_of(SAVED / "talk.npz"), CASES["talk"][1]
    whole, values = (
        (SAVED / "talk.npz").read_bytes(),
        arrays["model.geometry.points.values"].tobytes(),
    )
    for queries, content, cause in [
        (X, damage.packed({**header, "version": 3}, arrays), "newer"),
        (X, whole.replace(values, bytes([values[0] ^ 1]) + values[1:]), "checksum"),
        (X, (SAVED / "winnow.npz").read_bytes(), "only k-NR"),
        (X[:, :3], whole, "number of columns"),
        (["text"], whole, "row of numbers"),
        ([120], (SAVED / "graph.npz").read_bytes(), "node of its graph"),
    ]:
        assert cause in try_files(queries, [content])[0]


def test_a_faulty_field_is_named(try_files, tmp_path):
    whole, record = (
        file_of("table", "current", tmp_path).read_bytes(),
        as_records(CASES["table"][1])[0],
    )
    for queries, cause in [
        ([record | {"age": "old"}], "column 'age' had no such kind"),
        ([record | {"day": 5}], "column 'day' had no such kind"),
        ([{"age": 5}], "column 'id' has no field"),
        (["text"], "row of numbers or fields"),
        ([record | {"plan": "unheard of", "extra": 1}], "served"),
    ]:
        assert cause in try_files(queries, [whole])[0]


def test_a_frame_of_numbers_is_served_by_fields_too(examples, tmp_path):
    path, frame = file_of("learned", "current", tmp_path), CASES["learned"][1]
    queries = (frame, frame[frame.columns[::-1]].to_dict("records"))
    served = [json.loads(run(examples / "serve", path, text=as_json(X))) for X in queries]
    assert served[0]["values"] == served[1]["values"]


def test_the_server_ignores_letter_case_and_blanks(examples, tmp_path):
    path, records = file_of("table", "current", tmp_path), as_records(CASES["table"][1])
    loud = [row | {"plan": row["plan"] and f" {row['plan'].upper()}\u00a0"} for row in records]
    served = [json.loads(run(examples / "serve", path, text=as_json(X))) for X in (records, loud)]
    assert served[0]["values"] == served[1]["values"]


def test_a_graph_with_named_nodes_is_refused(try_files):
    file, metric = io.BytesIO(), dbl.metrics.ShortestPath(nx.path_graph("abc"))
    dbl.KNNClassifier(1, metric).fit(["a", "c"], [0, 1]).save(file)
    assert "only Python reads" in try_files([0], [file.getvalue()])[0]


def test_another_writers_npy_headers_are_read(try_files):
    file = io.BytesIO()
    with np.load(SAVED / "talk.npz") as arrays, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            text = f'{{"shape":{array.shape},"fortran_order":False,"descr":"{array.dtype.str}"}}\n'
            header = np.lib.format.magic(1, 0) + len(text).to_bytes(2, "little") + text.encode()
            archive.writestr(f"{name}.npy", header + array.tobytes())
    assert try_files(CASES["talk"][1], [file.getvalue()]) == ["served with 0 allocations"]
