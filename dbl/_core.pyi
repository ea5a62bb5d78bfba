import enum
from collections.abc import Callable
from typing import Any, TypeAlias, TypedDict, type_check_only

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Integers: TypeAlias = NDArray[np.int64]
_Csr: TypeAlias = tuple[_Integers, _Integers, _Floats]
_Rows: TypeAlias = NDArray[np.floating[Any]] | _Csr
_Strings: TypeAlias = tuple[_Integers, NDArray[np.uint32]]
_Members: TypeAlias = tuple[_Floats, _Integers, Weights]

max_points: int
election_tolerance: float

@type_check_only
class _BuildInfo(TypedDict):
    compiler: str
    simd: str
    simd_offered: list[str]
    openmp: bool

class Weights(enum.Enum):
    uniform = 0
    distance = 1

class Loss(enum.Enum):
    absolute = 0
    brier = 1
    log = 2

class ProjectionKind(enum.Enum):
    gaussian = 0
    sign = 1
    hadamard = 2

class OutOfTime(Exception): ...

class Searcher:
    def search(
        self, queries: object, k: int, threads: int, /
    ) -> tuple[_Floats, _Integers, int]: ...

def build_info() -> _BuildInfo: ...
def thread_count(threads: int, /) -> int: ...
def kd_tree(
    rows: NDArray[np.floating[Any]], columns: int, p: float, threads: int, /
) -> Searcher: ...
def minkowski(rows: _Rows, columns: int, p: float, tree: bool, threads: int, /) -> Searcher: ...
def mahalanobis(
    rows: _Rows,
    factor: _Floats,
    precision: _Floats | None,
    mismatch: _Floats,
    tree: bool,
    threads: int,
    /,
) -> Searcher: ...
def levenshtein(strings: _Strings, tree: bool, threads: int, /) -> Searcher: ...
def graph_scan(
    nodes: _Integers, forward: _Csr, backward: _Csr | None, threads: int, /
) -> Searcher: ...
def graph_tree(
    nodes: _Integers, forward: _Csr, backward: _Csr | None, threads: int, /
) -> Searcher: ...
def graph_table(
    nodes: _Integers, forward: _Csr, backward: _Csr | None, threads: int, k: int, seconds: float, /
) -> Searcher: ...
def project(
    rows: _Rows,
    columns: int,
    components: int,
    kind: ProjectionKind,
    seed: int,
    single: bool,
    threads: int,
    /,
) -> NDArray[Any]: ...
def precomputed(columns: _Integers, threads: int, /) -> Searcher: ...
def callback(
    items: object, function: Callable[[Any, int, Any, int], float], tree: bool, /
) -> Searcher: ...
def elect(
    members: _Members,
    representatives: int,
    labels: _Csr,
    classes: int,
    weights: _Floats,
    loss: Loss,
    threads: int,
    /,
) -> tuple[_Csr, float]: ...
def predict(members: _Members, labels: _Csr, classes: int, threads: int, /) -> _Integers: ...
def predict_proba(members: _Members, labels: _Csr, classes: int, threads: int, /) -> _Floats: ...
def assess(
    members: _Members, labels: _Csr, classes: int, truth: _Csr, threads: int, /
) -> tuple[_Integers, _Floats, _Floats]: ...
