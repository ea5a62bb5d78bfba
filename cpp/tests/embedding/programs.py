"""What the tests of C++ programs share. `make test-cpp` builds the programs, and runs the tests."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from samples import as_records
from saved_models import cases
from scipy import sparse

ROOT = Path(__file__).parents[3]
CASES = {name: case for name, case in cases().items() if hasattr(case[0], "metric")}


def run(*command, text=None):
    result = subprocess.run(command, input=text, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr
    return result.stdout


def as_json(X):
    def plain(item):
        return item.decode() if isinstance(item, bytes) else item.tolist()

    if isinstance(X, pd.DataFrame) and X.to_numpy().dtype == object:
        return json.dumps(as_records(X))
    rows = X.toarray() if sparse.issparse(X) else X
    items = rows if isinstance(rows, list) else np.asarray(rows) * 1  # which makes booleans numbers
    return json.dumps(items, default=plain).replace("NaN", "null")
