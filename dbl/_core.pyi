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
_Singles: TypeAlias = NDArray[np.float32]
_Members: TypeAlias = tuple[_Floats, _Integers, Weights, float]
_ClassLabels: TypeAlias = tuple[_Csr, int, bool, _Floats]
_Features: TypeAlias = tuple[_Rows, _Integers, int, _Floats, _Floats]
_Space: TypeAlias = tuple[_Features, _Singles, _Singles, _Singles, _Singles]

max_points: int
election_tolerance: float
row_padding: int

@type_check_only
class _BuildInfo(TypedDict):
    compiler: str
    simd: str
    simd_offered: list[str]
    openmp: bool

class Weights(enum.Enum):
    uniform = 0
    distance = 1
    softmax = 2

class Loss(enum.Enum):
    absolute = 0
    brier = 1
    log = 2

class TargetLoss(enum.Enum):
    squared = 0
    absolute = 1

class Objective(enum.Enum):
    cross_entropy = 0
    squared = 1
    absolute = 2

class ProjectionKind(enum.Enum):
    gaussian = 0
    sign = 1
    hadamard = 2

class OutOfTime(Exception): ...

class Searcher:
    def search(
        self, queries: object, k: int, threads: int, /
    ) -> tuple[_Floats, _Integers, int]: ...

class Pace:
    label_rate: float
    sharpness_rate: float
    position_rate: float
    stretch_rate: float
    map_rate: float
    map_decay: float
    map_shrinkage: float
    dropout: float
    smoothing: float
    least_mean_square: float
    seed: int

class Trainer:
    def __init__(
        self,
        labels: _Singles,
        classes: NDArray[np.int32] | None,
        log_sharpness: _Singles,
        objective: Objective,
        truth: _Csr | _Singles,
        outputs: int,
        space: _Space | None,
        k: int,
        batch_size: int,
        /,
    ) -> None: ...
    def train(
        self,
        examples: _Integers,
        members: _Members,
        pace: Pace,
        start: float,
        end: float,
        threads: int,
        /,
    ) -> None: ...
    def gradients(
        self, examples: _Integers, members: _Members, pace: Pace, /
    ) -> list[_Singles]: ...
    def evaluate(
        self,
        examples: _Integers,
        members: _Members,
        confidence: float,
        leave_out: bool,
        threads: int,
        /,
    ) -> tuple[_Singles, _Singles, _Singles]: ...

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
def count_votes(
    members: _Members, representatives: int, labels: _Csr, classes: int, weights: _Floats, /
) -> tuple[_Csr, _Floats]: ...
def winners(votes: _Csr, nearest: _Floats, /) -> _Csr: ...
def predict(members: _Members, labels: _ClassLabels, threads: int, /) -> _Integers: ...
def predict_proba(members: _Members, labels: _ClassLabels, threads: int, /) -> _Floats: ...
def assess(
    members: _Members, labels: _ClassLabels, truth: _Csr, threads: int, /
) -> tuple[_Integers, _Floats, _Floats]: ...
def elect_targets(
    members: _Members,
    representatives: int,
    targets: _Floats,
    weights: _Floats,
    loss: TargetLoss,
    threads: int,
    /,
) -> _Floats: ...
def predict_targets(
    members: _Members, labels: tuple[_Floats, _Floats, _Floats, _Floats], threads: int, /
) -> _Floats: ...
def scale_sparse(
    rows: _Rows,
    positions: _Integers,
    width: int,
    columns: _Integers,
    centres: _Floats,
    scales: _Floats,
    /,
) -> _Csr: ...
def embed(
    features: _Features, examples: _Integers, factor: _Singles | None, rank: int, threads: int, /
) -> _Singles: ...
def factor_step(
    shares: _Csr,
    counts: _Csr,
    memberships: _Floats,
    groups: _Floats,
    per_representative: float,
    per_class: float,
    /,
) -> float: ...
def shares(members: _Members, /) -> _Csr: ...
def least_signed_votes(
    voters: _Csr, labels: _Csr, classes: int, signs: NDArray[np.uint64], threads: int, /
) -> _Floats: ...
