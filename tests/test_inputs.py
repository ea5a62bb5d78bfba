"""Data as users hold it gives the result of a clean array, or an error that names the place."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import blobs
from scipy import sparse

import dbl

X, y = blobs()
X = np.round(X * 8)


def fitted(X=X, y=y, **arguments):
    return dbl.KNRClassifier(random_state=0).fit(X, y, **arguments)


def read_only(array):
    return np.lib.stride_tricks.as_strided(array, writeable=False)


def unaligned(array):
    return np.frombuffer(b"0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def with_repeated_entries(array):
    halves = sparse.csr_array(array / 2)
    entries = (
        np.repeat(halves.data, 2),
        np.repeat(halves.indices, 2).astype(np.int64),
        2 * halves.indptr,
    )
    return sparse.csr_array(entries, array.shape)


CONTAINERS = {
    "list": np.ndarray.tolist,
    "list_of_arrays": list,
    "object": lambda array: array.astype(object),
    "float32": np.float32,
    "int64": np.int64,
    "fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=1)[:, ::2],
    "read_only": read_only,
    "unaligned": unaligned,
    "big_endian": lambda array: array.astype(">f8"),
    "masked": np.ma.array,
    "pandas": lambda array: pd.DataFrame(
        array, columns=list("abcd"), index=range(len(array), 0, -1)
    ),
    "pandas_nullable": lambda array: pd.DataFrame(array).astype({0: "Int64", 1: "Float32"}),
    "polars": lambda array: pl.DataFrame(array, orient="row"),
    "series_of_vectors": lambda array: pd.Series(list(array)),
    "polars_array_column": lambda array: pl.DataFrame({"vector": array}),
    "csr_matrix": sparse.csr_matrix,
    "csr_float32": lambda array: sparse.csr_array(array, dtype="f4"),
    "csc": sparse.csc_array,
    "coo": sparse.coo_array,
    "repeated_entries": with_repeated_entries,
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_containers_of_rows(container):
    held = CONTAINERS[container](X)
    np.testing.assert_array_equal(fitted(held).predict_proba(held), fitted().predict_proba(X))


def test_memory_mapped_rows(tmp_path):
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    np.testing.assert_array_equal(fitted(mapped).predict_proba(mapped), fitted().predict_proba(X))


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pl.Series, pd.Categorical])
@pytest.mark.parametrize("names", [["no", "yes"], [False, True], [-1, 1], [2.0, 7.0]])
def test_containers_of_labels(names, container):
    codes = y % 2
    model = fitted(y=container([names[code] for code in codes]))
    assert model.classes_.tolist() == names
    assert model.predict(X).tolist() == [names[code] for code in fitted(y=codes).predict(X)]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_reordered_columns_are_caught(frame):
    rows = frame(dict(zip("abcd", X.T, strict=True)))
    with pytest.raises(ValueError, match="same order"):
        fitted(rows).predict(rows[list("bacd")])
    with pytest.raises(ValueError, match="column 0 of parliament is 'b'"):
        dbl.KNRClassifier(parliament=rows[list("bacd")]).fit(rows, y)


def test_reordered_numbered_columns_are_caught():
    with pytest.raises(ValueError, match="same order"):
        fitted(pd.DataFrame(X)).predict(pd.DataFrame(X)[[1, 0, 2, 3]])


def with_named_metric(rows=X):
    return dbl.KNRClassifier(metric="euclidean", parliament="random").fit(rows, y)


@pytest.mark.parametrize("container", [np.array, sparse.csc_array, pd.DataFrame, np.ndarray.tolist])
@pytest.mark.parametrize(("value", "shown"), [(np.nan, "NaN"), (-np.inf, "-inf")])
def test_non_finite_rows(value, shown, container):
    faulty = X.copy()
    faulty[17, 2] = value
    calls = [with_named_metric, with_named_metric().predict]
    if np.isinf(value) or container is sparse.csc_array:  # a learned metric takes dense gaps
        calls += [fitted, fitted().predict]
    for call in calls:
        with pytest.raises(ValueError, match=rf"X\[17, 2\] is {shown}"):
            call(container(faulty))


def test_masked_values_are_not_read_as_data():
    with pytest.raises(ValueError, match=r"X\[0, 1\] is masked"):
        with_named_metric(np.ma.array(X, mask=np.arange(X.size).reshape(X.shape) == 1))


@pytest.mark.parametrize(
    "labels",
    [
        [0, np.nan, 1],
        [0, np.inf, 1],
        [0, 0.5, 1],
        [0, None, 1],
        [0, "a", 1],
        ["a", np.nan, "b"],
        ["a", None, "b"],
        pd.array([0, None, 1], "Int64"),
        pd.array(["a", None, "b"], "string"),
        pd.array([True, None, False], "boolean"),
        pl.Series(["a", None, "b"]),
    ],
)
def test_bad_labels(labels):
    with pytest.raises(ValueError, match=r"y\[1\] is"):
        fitted(X[:3], labels)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [0, 1]}, "y has 2 rows, but X has 3"),
        ({"y": [[1, 0], [0.5, 0.4], [0, 1]]}, r"the sum of y\[1\] is 0.9"),
        ({"y": [[1, 0], [1.5, -0.5], [0, 1]]}, r"y\[1, 1\] is -0.5"),
        ({"sample_weight": [1, -1, 1]}, r"sample_weight\[1\] is -1"),
        ({"sample_weight": [1, 1, np.nan]}, r"sample_weight\[2\] is NaN"),
        ({"sample_weight": [0, 0, 0]}, "every sample_weight is zero"),
        ({"sample_weight": [1, 1]}, "sample_weight has 2 rows"),
        ({"groups": ["a", None, "b"]}, r"groups\[1\] is None"),
    ],
)
def test_bad_columns_beside_the_rows(arguments, message):
    with pytest.raises(ValueError, match=message):
        fitted(X[:3], **{"y": [0, 1, 0]} | arguments)


@pytest.mark.parametrize("index", [-1, 10**6])
@pytest.mark.parametrize(
    ("layout", "part"), [("csr", "indices"), ("csr", "indptr"), ("csc", "indices"), ("coo", "col")]
)
def test_sparse_indices_out_of_range(layout, part, index):
    faulty = sparse.coo_array(X).asformat(layout)
    getattr(faulty, part)[3] = index
    with pytest.raises(ValueError, match="X is a malformed sparse matrix"):
        fitted(faulty)


def test_labels_that_no_integer_type_holds_stay_distinct():
    labels = [5, 2**63 + 1, 2**63 + 2]
    assert fitted(X[:3], labels).predict(X[:3]).tolist() == labels


def test_a_column_that_is_not_numeric_is_named():
    with pytest.raises(
        ValueError, match=r"X must be rows of numbers, which its columns \['town'\]"
    ):
        with_named_metric(pd.DataFrame(X).assign(town="Ulm"))


def test_score_checks_its_input():
    with pytest.raises(ValueError, match=r"sample_weight\[0\] is -1"):
        fitted().score(X, y, -np.ones(len(y)))
    with pytest.raises(ValueError, match="must both be strings"):
        fitted().score(X, y.astype(str))
