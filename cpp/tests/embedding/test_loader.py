"""The C++ loader under sanitizers, on whole, damaged and foreign files."""

import io
import os
import zipfile

import damage
import networkx as nx
import numpy as np
import pytest
from programs import CASES, ROOT, as_json, run
from samples import as_records
from saved_models import file_of, with_versions

import dbl

SAVED = ROOT / "tests" / "files" / "version_1"
MUTATIONS = int(os.environ.get("DBL_MUTATIONS", 50))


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
