"""A frame of a few rows has a reader of its own, which must agree with that of many rows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from dbl._inputs.frames import read_raw_rows
from dbl._inputs.tables import Table

NANOSECONDS = np.array([-1_234_567, 1_604_208_600_123_456_789])
FRAMES = {
    "hashes": pd.DataFrame(
        {"a": np.array([2**64 - 1, 2**63 + 5], "u8"), "b": pd.array([1, 2], "int64[pyarrow]")}
    ),
    "durations": pd.DataFrame({"a": pd.to_timedelta(NANOSECONDS), "b": 0.5}),
    "times": pd.DataFrame({"a": pd.to_datetime(NANOSECONDS), "b": 0.5}),
    "far years": pd.DataFrame({"a": np.array(["12020-01-01", "0000-01-01"], "M8[s]"), "b": 0.5}),
    "nullable": pd.DataFrame(
        {
            "a": pd.array([2**62 + 1, None], "Int64"),
            "b": pd.Categorical([None, 0.1]),
            "c": pd.to_datetime(NANOSECONDS, utc=True).tz_convert("Asia/Tokyo"),
            "d": np.array([0.1, np.nan], "f4"),
            "e": pd.array([None, True], "boolean"),
        }
    ),
    "polars durations": pl.DataFrame({"a": NANOSECONDS.astype("m8[ns]"), "b": 0.5}),
    "polars times": pl.DataFrame({"a": NANOSECONDS.astype("M8[ns]"), "b": 0.5}),
    "polars wide integers": pl.DataFrame({"a": pl.Series([2**100, -1], dtype=pl.Int128), "b": 0.5}),
}


@pytest.mark.parametrize("name", FRAMES)
def test_a_row_is_read_as_in_a_batch(name):
    frame = FRAMES[name]
    many = pd.concat([frame] * 2000) if isinstance(frame, pd.DataFrame) else frame
    whole, *rows = (Table.of(read_raw_rows(part, "X")) for part in (many, frame[:1], frame[1:]))
    whole, few = whole[:2], Table.of(read_raw_rows(frame, "X"))
    np.testing.assert_array_equal(few.values, whole.values)
    np.testing.assert_array_equal(few.kinds, whole.kinds)
    np.testing.assert_array_equal(np.vstack([row.values for row in rows]), whole.values)
    np.testing.assert_array_equal(np.vstack([row.kinds for row in rows]), whole.kinds)
