"""The core as an application uses it. `make test-cpp` builds try_files, and then runs these."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import damage
import numpy as np
import pytest
from saved_models import cases
from scipy import sparse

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
    rows = X.toarray() if sparse.issparse(X) else X
    items = rows if isinstance(rows, list) else np.asarray(rows).tolist()
    return json.dumps([own.decode() if isinstance(own, bytes) else own for own in items])


def test_cpp_alone_fits_and_certifies(examples):
    nearest, certificate = run(examples / "fit").splitlines()
    assert nearest.startswith("nearest to row 0: rows 0 and")
    assert 0.02 < float(certificate.split()[-1]) < 0.08
    assert run(examples / "custom_metric").split() == ["2", "0", "1"]


@pytest.mark.parametrize("name", CASES)
def test_a_saved_model_gives_pythons_predictions(name, examples):
    X, model = CASES[name][1], dbl.load(SAVED / f"{name}.npz")
    served = json.loads(run(examples / "serve", SAVED / f"{name}.npz", text=as_json(X)))
    if "classes" in served:
        assert served["classes"] == list(map(str, model.predict(X)))
    expected = model.predict_proba(X) if "classes" in served else model.predict(X)
    # Compilers may round the float32 of a learned map differently.
    tolerance = 1e-4 if hasattr(model, "components_") else 1e-12
    np.testing.assert_allclose(
        np.reshape(served["values"], expected.shape), expected, tolerance, tolerance
    )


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


@pytest.mark.parametrize("name", CASES)
def test_a_warm_server_allocates_nothing_and_damage_is_safe(name, try_files):
    path, X, random = SAVED / f"{name}.npz", CASES[name][1], np.random.default_rng(0)
    whole = path.read_bytes()
    assert try_files(X, [whole]) == ["served with 0 allocations"]
    cut = [whole[:size] for size in random.integers(len(whole), size=10)]
    assert all(
        own.startswith("refused") for own in try_files(X[:1], [*cut, damage.with_huge_claim(path)])
    )
    changed = [
        own
        for _ in range(MUTATIONS)
        for own in (damage.flipped(whole, random), damage.mutated(path, random))
    ]
    verdicts = try_files(X[::30], changed)
    assert len(verdicts) == len(changed)
    assert sum(own.startswith("refused") for own in verdicts) > MUTATIONS / 4


def test_the_cause_of_a_refusal_is_named(try_files):
    (header, arrays), X = damage.parts_of(SAVED / "talk.npz"), CASES["talk"][1]
    whole, values = (
        (SAVED / "talk.npz").read_bytes(),
        arrays["model.geometry.points.values"].tobytes(),
    )
    for queries, content, cause in [
        (X, damage.packed({**header, "version": 2}, arrays), "newer"),
        (X, whole.replace(values, bytes([values[0] ^ 1]) + values[1:]), "checksum"),
        (X, (SAVED / "winnow.npz").read_bytes(), "only k-NR"),
        (X[:, :3], whole, "number of columns"),
        (["text"], whole, "row of numbers"),
        ([120], (SAVED / "graph.npz").read_bytes(), "node of its graph"),
    ]:
        assert cause in try_files(queries, [content])[0]
