"""The citation graphs of Planetoid."""

import collections
import io
import pickle
from typing import Any

import numpy as np

from .sources import from_github
from .splits import Arrays, split


class _DataUnpickler(pickle.Unpickler):
    """It builds only arrays and dicts of lists, so a changed download cannot run code."""

    allowed = {
        "_reconstruct": np.empty(0).__reduce__()[0],
        "ndarray": np.ndarray,
        "dtype": np.dtype,
        "defaultdict": collections.defaultdict,
        "list": list,
    }

    def find_class(self, module: str, name: str) -> Any:
        return self.allowed[name]


def planetoid(name: str) -> Arrays:
    def read(part: str) -> io.BytesIO:
        return io.BytesIO(from_github("kimiyoung/planetoid", f"data/ind.{name}.{part}"))

    links, first, last = (
        _DataUnpickler(read(part), encoding="latin-1").load() for part in ("graph", "ally", "ty")
    )
    nodes = np.append(np.arange(len(first)), np.loadtxt(read("test.index"), int))
    pairs = [sorted([node, other]) for node in links for other in links[node] if other != node]
    edges = np.unique(pairs, axis=0)
    graph = {"n_nodes": len(links), "edges": edges, "weights": np.ones(len(edges), np.float32)}
    return split(nodes, np.vstack([first, last]).argmax(axis=1)) | graph
