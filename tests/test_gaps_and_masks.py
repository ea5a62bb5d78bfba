"""Gaps, masks and large integers, in the containers that NumPy would misread."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import dbl
from dbl._inputs.hashes import row_hashes

ROWS = np.array([[1, np.nan], [5, 2]])
MASKED = np.ma.masked_equal([[1, -999], [5, 2]], -999)
FORMS = {
    "masked": MASKED,
    "masked rows": list(MASKED),
    "a column of masked rows": pd.Series(list(MASKED)),
    "none": [[1, None], [5, 2]],
    "na in a list": [[1, pd.NA], [5, 2]],
    "na among objects": pd.DataFrame([[1, pd.NA], [5, 2]]),
    "whole categories": pd.DataFrame({0: [1, 5], 1: pd.Categorical([None, 2])}),
}


def shared_columns_only(first, second):
    return np.sqrt(np.nanmean((first - second) ** 2) * len(first))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("metric", ["nan_euclidean", shared_columns_only])
def test_every_gap_is_nan(form, metric):
    distances, indices = dbl.Index(FORMS[form], metric).query([[1, 2]], 2)
    assert (distances.tolist(), indices.tolist()) == ([[0, 4]], [[0, 1]])


@pytest.mark.parametrize("form", FORMS)
def test_a_gap_is_refused_where_none_is_allowed(form):
    with pytest.raises((ValueError, TypeError), match=r"masked|NaN|NAType"):
        dbl.Index(FORMS[form])


@pytest.mark.parametrize("form", FORMS)
def test_the_hashes_do_not_read_what_a_gap_hides(form):
    assert (row_hashes(FORMS[form]) == row_hashes(ROWS)).all()


def test_a_fitted_metric_may_take_gaps():
    metric = dbl.metrics.Fitted(lambda X, y: dbl.metrics.NanEuclidean(), 0.5)
    model = dbl.KNRClassifier(2, 1, metric=metric, parliament="random").fit(ROWS, [0, 1])
    assert model.predict(ROWS).tolist() == [0, 1]


IDS = [2**60, 2**60 + 1]


@pytest.mark.parametrize(
    "rows",
    [
        pd.DataFrame({"a": IDS, "b": [0.5, 0.5]}),
        pl.DataFrame({"a": IDS, "b": [0.5, 0.5]}),
        pd.Series([np.array([value, 0]) for value in IDS]),
        sparse.csr_array(np.array(IDS)[:, None]),
    ],
)
def test_ids_that_float64_would_merge_are_refused(rows):
    with pytest.raises(ValueError, match="float64 cannot hold it"):
        dbl.Index(rows, "hamming")


def test_large_floats_in_a_column_of_vectors_are_taken():
    rows = pd.Series([np.array([1e20, 0]), np.array([2e20, 0])])
    assert dbl.Index(rows, "hamming").query(None, 1)[0].tolist() == [[0.5], [0.5]]
