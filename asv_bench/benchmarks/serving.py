"""One query at a time on one thread, from C++ and from Python."""

import json
import os
import statistics
import subprocess

from .datasets import load
from .measurement import Column, Figures, Measurement
from .timing import warm_seconds

QUERIES = 2000


class Serving(Measurement):
    """DBL_SERVE names the program that cpp/examples/serve.cpp builds. The make targets set it."""

    param_names = ["Data"]
    params = [["digits", "adult", "letter", "fashion_mnist", "place_names", "pubmed"]]
    columns = {
        "representatives": Column("Representatives", ",.0f"),
        "cpp": Column("C++, µs", ".1f"),
        "python": Column("Python, µs", ".0f"),
    }

    def measure(self, name: str) -> Figures:
        if "DBL_SERVE" not in os.environ:
            raise NotImplementedError("set DBL_SERVE, as make bench does")
        data = load(name)
        model, queries = data.fitted(0).set_params(n_jobs=1), data.X_test[:QUERIES]
        model.save("served.npz")
        if hasattr(queries, "to_json"):
            queries = json.loads(text := queries.to_json(orient="records"))
        else:
            text = json.dumps(queries.tolist())
        command = [os.environ["DBL_SERVE"], "served.npz"]
        runs = [json.loads(subprocess.check_output(command, input=text.encode())) for _ in range(5)]
        assert runs[0]["classes"] == list(map(str, model.predict(queries)))
        singles = [queries[row : row + 1] for row in range(len(queries))]
        seconds = warm_seconds(lambda: list(map(model.predict_proba, singles)))
        return {
            "representatives": len(model.representatives_),
            "cpp": statistics.median(run["microseconds_per_query"] for run in runs),
            "python": 1e6 * seconds / len(singles),
        }
