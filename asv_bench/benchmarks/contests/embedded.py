"""Searches through the C++ headers, compiled as an embedder would compile them."""

import ctypes
import subprocess
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

import dbl

from ..synthetic import normal_rows
from .contest import Contest, search_contest


class Job(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_void_p) for name in ("points", "queries", "distances", "indices")),
        *(
            (name, ctypes.c_size_t)
            for name in ("n_points", "n_queries", "columns", "k", "per_call")
        ),
    ]


def _library() -> ctypes.CDLL:
    """It is compiled once for each run of asv, into the working folder."""
    flags = ["-std=c++17", "-O3", "-fopenmp", "-fPIC", "-shared", "-fvisibility=hidden"]
    source, built = Path(__file__).with_name("embedded.cpp"), Path("embedded.so").absolute()
    if not built.exists():
        subprocess.run(["c++", *flags, f"-I{dbl.get_include()}", source, "-o", built], check=True)
    return ctypes.CDLL(str(built))


def embedded(n_points: int, n_calls: int, per_call: int, columns: int, k: int = 10) -> Contest:
    """A build and some calls. The peer is called from Python, which adds about 3 µs a call."""
    import faiss
    from pykdtree.kdtree import KDTree

    points, queries = normal_rows(n_points, n_calls * per_call, columns)
    search = _library().search_by_tree if columns <= 8 else _library().search_by_scan

    def ours() -> Any:
        found = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
        addresses = (array.ctypes.data for array in (points, queries, *found))
        search(ctypes.byref(Job(*addresses, n_points, len(queries), columns, k, per_call)))
        return found

    def peer() -> Any:
        if columns <= 8:
            ask = KDTree(points).query
        else:
            (flat := faiss.IndexFlatL2(columns)).add(points)
            ask = flat.search
        return [ask(some, k) for some in np.split(queries, n_calls)]

    contest = search_contest(points, queries, None, k, partial(cdist, XB=points), peer)
    contest.ours = ours
    return contest
