"""Run `make fuzz` for many more mutations, with the core under sanitizers."""

import contextlib
import os
import pickle
import warnings
from pathlib import Path

import damage
import numpy as np
import pytest
from saved_models import answers, cases, file_of, further_answers, with_versions

import dbl

pytestmark = pytest.mark.slow

CASES, FOLDER = cases(), Path(__file__).parent / "version_1"
MUTATIONS = int(os.environ.get("DBL_MUTATIONS", 40))


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "model.npz").write_bytes(content)
        return dbl.load(tmp_path / "model.npz")

    return load


def test_a_truncated_file_is_refused(load):
    content = (FOLDER / "learned.npz").read_bytes()
    for size in [*range(0, len(content), 97), len(content) - 1]:
        with pytest.raises(ValueError, match="damaged"):
            load(content[:size])


def test_a_flipped_bit_is_refused_unless_it_changes_nothing(load, random):
    content, X, refused = (FOLDER / "talk.npz").read_bytes(), CASES["talk"][1], 0
    expected = answers(load(content), X)
    for _ in range(10 * MUTATIONS):
        try:
            model = load(damage.flipped(content, random))
        except ValueError:
            refused += 1
        else:
            assert answers(model, X) == expected
    assert refused > 8 * MUTATIONS


def test_the_cause_is_named(load):
    header, arrays = damage.parts_of(FOLDER / "talk.npz")
    columns = arrays["model.labels.rows.columns"] + 3
    for content, message in [
        (damage.packed({**header, "version": 3}, arrays), "version 3, which is newer"),
        (
            damage.packed(header, {**arrays, "model.labels.rows.columns": columns}),
            "labels: rows: a column is out of range",
        ),
        (damage.packed(header, {}), "is missing"),
        (damage.with_huge_claim(FOLDER / "talk.npz"), "claims the shape"),
        (pickle.dumps([]), "not a zip file"),
    ]:
        with pytest.raises(ValueError, match=message):
            load(content)


def test_no_code_runs(load, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    header, arrays = damage.parts_of(FOLDER / "talk.npz")
    with pytest.raises(ValueError, match="not a plain one"):
        load(damage.packed(header, {name: np.array([Trap()]) for name in arrays}))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("name", "version"), with_versions(CASES))
def test_a_mutated_file_is_refused_or_safe_to_use(name, version, load, random, tmp_path):
    path, refused = file_of(name, version, tmp_path), 0
    for _ in range(MUTATIONS):
        with warnings.catch_warnings(action="ignore"):
            try:
                model = load(damage.mutated(path, random))
            except ValueError:
                refused += 1
                continue
            _, X, y = CASES[name]
            with contextlib.suppress(ValueError, TypeError):
                further_answers(model, X[::12])
                answers(model, X[::12])
                if hasattr(model, "partial_fit"):
                    model.partial_fit(X, y).predict(X)
            with contextlib.suppress(ValueError, TypeError):
                dbl.bounds.holdout(model, X, y)
    assert refused > MUTATIONS / 4
