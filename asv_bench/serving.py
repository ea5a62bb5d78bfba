"""Print the latency table of docs/embedding.md. The argument is the built example `serve`."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from benchmarks.datasets import load, load_table
from timing import print_header, print_row

QUERIES = 2000


def report(name: str, program: str, path: Path) -> None:
    data = load_table(name, is_regression=False) if name == "adult" else load(name)
    model, queries = data.model(0).fit(data.X_train, data.y_train), data.X_test[:QUERIES]
    model.set_params(n_jobs=1).save(path)
    is_frame = hasattr(queries, "to_json")
    text = (
        queries.to_json(orient="records") if is_frame else json.dumps(np.asarray(queries).tolist())
    )
    queries = json.loads(text) if is_frame else queries
    runs = [
        json.loads(subprocess.check_output([program, path], input=text, text=True))
        for _ in range(5)
    ]
    assert runs[0]["classes"] == list(map(str, model.predict(queries)))
    start = time.perf_counter()
    for row in range(len(queries)):
        model.predict_proba(queries[row : row + 1])
    python = 1e6 * (time.perf_counter() - start) / len(queries)
    served = statistics.median(run["microseconds_per_query"] for run in runs)
    print_row(f"`{name}`", f"{len(model.representatives_):,}", f"{served:.1f}", f"{python:.0f}")


def main(program: str) -> None:
    print_header("Data", "p", "C++, µs", "Python, µs")
    with tempfile.TemporaryDirectory() as folder:
        for name in ("adult", "letter", "fashion_mnist", "place_names", "pubmed"):
            try:
                report(name, program, Path(folder, "model.npz"))
            except NotImplementedError as reason:
                print_row(f"`{name}`", f"skipped: {reason}")


if __name__ == "__main__":
    main(sys.argv[1])
