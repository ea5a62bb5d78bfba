import enum
from typing import Any, TypeAlias, TypedDict, type_check_only

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Integers: TypeAlias = NDArray[np.int64]
_Csr: TypeAlias = tuple[_Integers, _Integers, _Floats]
_Rows: TypeAlias = NDArray[np.floating[Any]] | _Csr
_Record: TypeAlias = dict[str, Any]
_Singles: TypeAlias = NDArray[np.float32]
_Members: TypeAlias = tuple[_Floats, _Integers, Weights, float]
_ClassLabels: TypeAlias = tuple[_Csr, int, bool, _Floats]
_Features: TypeAlias = tuple[_Rows, _Integers, int, _Floats, _Floats, _Singles | None]
_Space: TypeAlias = tuple[_Features, _Singles, _Singles, _Singles, _Singles]

max_points: int
election_tolerance: float
most_election_steps: int
row_padding: int
most_packed_entries: int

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

class CellKind(enum.IntEnum):
    gap = 0
    number = 1
    time = 2
    text = 3

class Reading(enum.IntEnum):
    number = 0
    time = 1
    hour = 2
    weekday = 3
    season = 4
    category = 5
    exact = 6
    ngrams = 7
    positions = 8

class ProjectionKind(enum.Enum):
    gaussian = 0
    sign = 1
    hadamard = 2

class Index:
    def __init__(
        self, metric: _Record, points: object, columns: int, algorithm: str, threads: int, /
    ) -> None: ...
    def search(
        self, queries: object, k: int, threads: int, /
    ) -> tuple[_Floats, _Integers, int]: ...
    def search_within(
        self, queries: object, radius: float, limit: int, leaves_self_out: bool, threads: int, /
    ) -> _Csr | None: ...
    def settle(self, k: int, /) -> None: ...

class Model:
    def __init__(self, record: _Record, index: Index, /) -> None: ...
    def classify(self, points: object, threads: int, /) -> _Integers: ...
    def values(self, points: object, threads: int, /) -> _Floats: ...
    def details(
        self,
        points: object,
        misses: _Floats,
        spread_gain: float,
        k: int,
        image_width: int,
        threads: int,
        /,
    ) -> tuple[Any, ...]: ...
    def outputs(self) -> int: ...

class CommitteeModel:
    def __init__(self, record: _Record, /) -> None: ...
    def classify(self, points: object, threads: int, /) -> _Integers: ...
    def values(self, points: object, threads: int, /) -> _Floats: ...
    def details(
        self,
        points: object,
        misses: _Floats,
        spread_gain: float,
        k: int,
        image_width: int,
        threads: int,
        /,
    ) -> tuple[Any, ...]: ...
    def outputs(self) -> int: ...

class Cutoffs:
    scores: list[float]
    rows: list[int]
    rows_needed: int
    def mark_sets(self, probabilities: _Floats, /) -> NDArray[np.bool_]: ...

class ConfidenceRule:
    threshold: float
    rows: int
    rows_needed: int

class Calibration:
    def __init__(self, record: _Record, /) -> None: ...
    def cutoffs(
        self, coverage: float, delta: float | None, by_class: bool, allow_repeats: bool, /
    ) -> Cutoffs: ...
    def confidence(
        self, max_error: float, delta: float, allow_repeats: bool, /
    ) -> ConfidenceRule: ...

class ChamberRates:
    map_rate: float
    curve_rate: float
    shrinkage: float
    position_rate: float
    label_rate: float
    linear_gain: float
    dropout: float
    smoothing: float
    batch_size: int
    steps: int
    seed: int

class StepRates:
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

class ElectionRows:
    def __init__(
        self, members: _Members, size: int, labels: _Csr, classes: int, weights: _Floats, /
    ) -> None: ...
    def votes(self) -> tuple[_Csr, _Floats, _Floats]: ...
    def slope(self, probe: _Csr, loss: Loss, threads: int, /) -> tuple[_Floats, _Floats]: ...

class SimplexSolver:
    def __init__(self, ranked_votes: _Csr, loss: Loss, /) -> None: ...
    def probe(self) -> _Floats: ...
    def labels(self) -> _Csr: ...
    def step(
        self, gradient: _Floats, curvature: _Floats, tolerance: float, threads: int, /
    ) -> float: ...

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
        rates: StepRates,
        start: float,
        end: float,
        threads: int,
        /,
    ) -> None: ...
    def gradients(
        self, examples: _Integers, members: _Members, rates: StepRates, /
    ) -> list[_Singles]: ...
    def evaluate(
        self,
        examples: _Integers,
        members: _Members,
        leave_out: bool,
        threads: int,
        /,
    ) -> tuple[_Singles, _Singles, _Singles]: ...

def build_info() -> _BuildInfo: ...
def thread_count(threads: int, /) -> int: ...
def check_metric(metric: _Record, /) -> None: ...
def check_parliament(model: _Record, /) -> None: ...
def unpack(
    packing: tuple[int, ...], packed: bytes, start: int, /
) -> tuple[NDArray[np.uint8], int]: ...
def upgrade_predictor(estimator: _Record, /) -> _Record: ...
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
def onto_simplex(rows: _Floats, total: float, /) -> _Floats: ...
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
def read_cells(strings: object, /) -> tuple[NDArray[np.uint8], _Floats]: ...
def find_keys(
    points: object, column: int, reading: Reading, folding: NDArray[np.uint32], /
) -> tuple[_Integers, _Floats]: ...
def encode(encoder: _Record, columns: int, points: object, /) -> _Csr: ...
def train_chambers(
    data: tuple[Any, ...], first_scores: _Singles, jobs: list[tuple[Any, ...]], threads: int, /
) -> list[tuple[_Singles, _Singles, _Singles, _Singles, _Singles]]: ...
def continue_chambers(
    data: tuple[Any, ...],
    jobs: list[tuple[Any, ...]],
    examples: _Integers,
    first_speed: float,
    last_speed: float,
    threads: int,
    /,
) -> list[tuple[_Singles, _Singles, _Singles, _Singles, _Singles]]: ...
def committee_scores(committee: _Record, images: _Singles, threads: int, /) -> _Singles: ...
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
def hash_dense(rows: NDArray[Any], bits: int, entries: int, threads: int) -> NDArray[np.uint64]: ...
def hash_sparse(
    offsets: _Integers,
    columns: NDArray[Any],
    values: NDArray[Any],
    bits: int,
    entries: int,
    threads: int,
) -> NDArray[np.uint64]: ...
