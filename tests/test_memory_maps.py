import tracemalloc

import dask
import numpy as np
import pytest

import dbl

TALK = {"parliament": "random", "weights": "uniform", "loss": "absolute", "random_state": 0}


def mapped(values, path, dtype, order="C"):
    rows = np.lib.format.open_memmap(path, "w+", dtype, values.shape, fortran_order=order == "F")
    rows[:] = values
    return np.load(path, mmap_mode="r")


def peak_bytes(call):
    tracemalloc.start()
    result = call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, peak


@pytest.mark.parametrize(
    ("fit", "dtype", "order"),
    [
        (dbl.dask.fit, "u1", "C"),
        (dbl.KNRClassifier.fit, "f4", "C"),
        (dbl.KNRClassifier.fit, "u1", "C"),
        (dbl.KNRClassifier.fit, ">f2", "F"),
    ],
)
def test_a_map_is_not_copied_whole(fit, dtype, order, tmp_path, monkeypatch):
    monkeypatch.setattr(dbl.dask._chunks, "CHUNK_VALUES", 1)
    monkeypatch.setattr(dbl.dask._rows, "SAMPLE_VALUES", 1)
    values = np.broadcast_to(np.arange(100_000)[:, None] % 100, (100_000, 400))
    X, y = mapped(values, tmp_path / "X.npy", dtype, order), values[:, 0] > 50
    with dask.config.set(num_workers=2):
        model, peak = peak_bytes(lambda: fit(dbl.KNRClassifier(5, 1, holdout=0, **TALK), X, y))
    score, peak_of_score = peak_bytes(lambda: model.score(X, y))
    assert max(peak, peak_of_score) < 1.5 * X.size  # a copy in float32 takes 4 bytes a value
    assert score > 0.6


@pytest.mark.parametrize(("dtype", "order"), [("i2", "C"), ("f8", "F"), ("i8", "F")])
def test_a_map_gives_the_model_of_its_values(dtype, order, tmp_path, monkeypatch, random):
    monkeypatch.setattr(dbl._inputs.memory_maps, "BLOCK_VALUES", 70)
    values = random.integers(99, size=(300, 4))
    X, y = mapped(values, tmp_path / "X.npy", dtype, order), values[:, 0] > values[:, 1]
    found, expected = (dbl.KNRClassifier(random_state=0).fit(rows, y) for rows in (X, values))
    np.testing.assert_array_equal(
        found.predict_proba(X[::-1]), expected.predict_proba(values[::-1])
    )
    np.testing.assert_array_equal(dbl.Index(X).query(X, 3), dbl.Index(values).query(values, 3))
    with pytest.raises(ValueError, match="fitted on these rows"):
        dbl.bounds.holdout(found, X, y)


def test_a_bad_value_in_a_map_is_located(tmp_path, monkeypatch):
    monkeypatch.setattr(dbl._inputs.memory_maps, "BLOCK_VALUES", 40)
    values = np.arange(400.0).reshape(100, 4)
    model = dbl.KNRClassifier(5, 1, **TALK).fit(values, np.arange(100) % 2)
    values[57, 2] = np.inf
    with pytest.raises(ValueError, match=r"starts at row 50: X\[7, 2\] is inf"):
        model.predict(mapped(values, tmp_path / "X.npy", "f2"))
