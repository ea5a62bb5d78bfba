"""X and y from one Dask frame reach a fit with their rows paired, or are refused."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import dbl
from dbl.dask._chunks import Chunk, Chunks

pytestmark = pytest.mark.slow

ROWS, COLUMNS = 600, ["row", "a", "b", "c"]
SMALL = pd.DataFrame({"key": np.arange(7)[::-1], "extra": np.arange(7.0)})


@pytest.fixture(autouse=True)
def _one_task_at_a_time():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module", params=["memory", "parquet"])
def frame(request, tmp_path_factory):
    """A row's label is its number. From Parquet, Dask cuts X and y into different partitions."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.random((ROWS, 3)), columns=COLUMNS[1:]).assign(
        row=np.arange(ROWS), label=np.arange(ROWS), key=random.integers(7, size=ROWS)
    )
    if request.param == "memory":
        return dd.from_pandas(table, npartitions=6)
    folder = tmp_path_factory.mktemp("frame")
    dd.from_pandas(table, npartitions=6).to_parquet(folder)
    return dd.read_parquet(folder, calculate_divisions=True)


def count_mispaired(X, y):
    def count(chunk, place):
        return int(np.sum(np.asarray(chunk.X)[:, 0] != np.asarray(chunk.y)))

    return Chunks(Chunk(X, y, None, None)).add_up(count)


def small(partitions):
    return dd.from_pandas(SMALL, npartitions=partitions)


REORDERINGS = {
    "hash merge": lambda frame: frame.merge(small(3), on="key", broadcast=False),
    "merge to one": lambda frame: frame.merge(small(3), on="key", broadcast=False, npartitions=1),
    "broadcast merge": lambda frame: frame.merge(small(2), on="key", broadcast=True),
    "small table first": lambda frame: small(1).merge(frame, on="key"),
    "totals first": lambda frame: frame.groupby("key").size().to_frame("n").merge(frame, on="key"),
    "sort": lambda frame: frame.sort_values("key"),
    "index": lambda frame: frame.set_index("key"),
    "shuffle": lambda frame: frame.shuffle("key"),
    "shuffle to one": lambda frame: frame.shuffle("key", npartitions=1),
    "in stages": lambda frame: frame.shuffle("key", max_branch=2),
    "shuffle and gather": lambda frame: frame.shuffle("key").repartition(npartitions=1),
    "duplicates": lambda frame: frame.drop_duplicates("row"),
    "sample": lambda frame: frame.sample(frac=1, random_state=0),
}


def check_paired_or_refused(reordered):
    X, y = reordered[COLUMNS], reordered.label
    assert count_mispaired(X, y) == 0
    for inputs, labels in [(X.values, y.values), (X.values, y), (X, y.values)]:
        try:
            outcome = count_mispaired(inputs, labels)
        except ValueError as error:
            outcome = str(error)
        assert outcome == 0 or "on their own" in str(outcome)


@pytest.mark.parametrize("method", ["tasks", "disk"])
@pytest.mark.parametrize("name", REORDERINGS)
def test_reordered_frames_are_paired_or_refused(frame, name, method):
    with dask.config.set({"dataframe.shuffle.method": method}):
        check_paired_or_refused(REORDERINGS[name](frame))


def test_shuffles_between_workers_are_paired_or_refused(frame):
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 60}
    with (
        LocalCluster(n_workers=2, processes=False, protocol="tcp://", **settings) as cluster,
        Client(cluster) as client,
        dask.config.set({"dataframe.shuffle.method": "p2p", "scheduler": client}),
    ):
        for name in ("hash merge", "merge to one", "sort", "shuffle to one"):
            check_paired_or_refused(REORDERINGS[name](frame))
        X = frame[COLUMNS].values.compute_chunk_sizes().rechunk((250, 4), method="p2p")
        assert count_mispaired(X, frame.label.values) == 0


def test_a_fit_refuses_arrays_of_a_merge_until_it_is_persisted(frame):
    merged, model = REORDERINGS["hash merge"](frame), dbl.KNRRegressor(parliament="random")
    X, y = merged[COLUMNS].values.compute_chunk_sizes(), merged.label.values.compute_chunk_sizes()
    for inputs, labels in [(X, y), ((X - X.mean(0)).rechunk(100), y + 1), (X, y.compute())]:
        with pytest.raises(ValueError, match="on their own"):
            dbl.dask.fit(model, inputs, labels)
    assert count_mispaired(X, X[:, 0]) == 0
    merged = merged.persist()
    dbl.dask.fit(model, merged[COLUMNS].values, merged.label.values)
    assert model.score(merged[COLUMNS].values.compute(), merged.label.compute()) > 0.99


@pytest.mark.parametrize(
    "work",
    [
        lambda frame: frame,
        lambda frame: frame[frame.a > 0.3],
        lambda frame: frame.assign(a=(frame.a - frame.a.mean()) / frame.a.std()),
        lambda frame: frame.assign(a=frame.a.cumsum()),
        lambda frame: frame.assign(a=frame.a.rolling(3, center=True, min_periods=1).mean()),
        lambda frame: frame.repartition(npartitions=1),
        lambda frame: frame.repartition(npartitions=4),
        lambda frame: frame.repartition(npartitions=15),
        lambda frame: frame.repartition(divisions=[0, 150, 420, ROWS - 1]),
        lambda frame: dd.concat([frame, frame]),
    ],
)
def test_frame_work_that_keeps_the_order_is_accepted(frame, work):
    worked = work(frame)
    assert count_mispaired(worked[COLUMNS].values, worked.label.values) == 0
    assert count_mispaired(worked[COLUMNS], worked.label) == 0


def test_array_work_is_accepted_whatever_its_name(frame):
    def join_x(block):
        return block

    def shuffle_y(block):
        return block

    X, y = frame[COLUMNS].values.compute_chunk_sizes(), frame.label.values.compute_chunk_sizes()
    order = np.random.default_rng(0).permutation(ROWS)
    for inputs, labels in [
        (X.map_blocks(join_x), y.map_blocks(shuffle_y)),
        (X.rechunk((70, 2)), y.rechunk(250)),
        (X - X.min(0), y - y.min()),
        (X[order], y[order]),
        (X, X[:, 0]),
        (X, np.arange(ROWS)),
        (X, da.from_array(np.arange(ROWS), 130)),
        dask.optimize(X - X.min(0), y.rechunk(250)),
    ]:
        assert count_mispaired(inputs, labels) == 0
