import datetime
import json
import os
import resource
import signal
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from oracles import assert_close
from samples import blobs
from saved_models import answers, cases, fitted
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.svm import SVC

import dbl

CASES = cases()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.dbl"


def claims(answer):
    """Leave out the wording of certificates, and the fields that version 1 did not have."""
    if not isinstance(answer, dict):
        return answer
    later = ("assumptions", "baseline", "n_repeats")
    return {key: claims(value) for key, value in answer.items() if key not in later}


def reloaded(model, path):
    model.save(path)
    return dbl.load(path)


@pytest.mark.parametrize("name", CASES)
def test_a_model_comes_back_identical(name, path):
    model, X = fitted(name)
    loaded = reloaded(model, path)
    assert type(loaded) is type(model)
    assert answers(loaded, X) == answers(model, X)
    assert vars(loaded).keys() == vars(model).keys()
    assert answers(clone(loaded).fit(X, CASES[name][2]), X) == answers(model, X)
    with np.load(path, allow_pickle=False) as arrays:
        assert json.loads(arrays["header"].tobytes())["version"] == 2


@pytest.mark.parametrize(
    "saved",
    sorted(Path(__file__).parent.glob("version_*/*.npz")),
    ids=lambda own: f"{own.parent.name}-{own.stem}",
)
def test_the_files_of_every_version_open(saved):
    found = answers(dbl.load(saved), CASES[saved.stem][1][::12])
    expected = json.loads(saved.with_suffix(".json").read_text())
    # Another instruction set rounds the learned map differently.
    assert_close(claims(found), claims(expected), 1e-3)


@pytest.mark.parametrize("name", ["learned", "learned_sparse", "strings", "knn", "certified"])
def test_a_version_1_model_still_knows_its_rows_when_saved_again(name, path):
    _, X, y = CASES[name]
    model = reloaded(dbl.load(Path(__file__).parent / "version_1" / f"{name}.npz"), path)
    for rows, allowed in [(slice(None), True), (slice(20, 90), False)]:
        with pytest.raises(ValueError, match="fitted on these rows"):
            dbl.bounds.holdout(model, X[rows], y[rows], allow_repeats=allowed)


@pytest.mark.parametrize(
    "names",
    [
        np.array(["a\0", "\ud83d\ude00", "😀"], dtype=object),
        np.array([b"a", b"\xff", b""], dtype=object),
        np.array([2**70, 2**70 + 1, -1], dtype=object),
        np.array([1, 2, 3], dtype=">u2"),
        np.array(["2020", "2021", "2022"], dtype="M8[ns]"),
        np.array([datetime.date(2020, 1, day) for day in (1, 2, 3)]),
        np.array([datetime.timedelta(1, 2, count) for count in (1, 2, 3)]),
        np.array([Decimal(text) for text in ("1.0", "1.10", "2")]),
        np.array(
            pd.date_range("2020-10-25 01:00:00.000000001", periods=3, freq="h", tz="Europe/Berlin")
        ),
        np.array(pd.period_range("2020", periods=3, freq="W")),
        np.array(pd.interval_range(0, 1.5, 3)),
    ],
    ids=lambda names: repr(names[0]),
)
def test_names_keep_their_values_and_types(names, path):
    X, y = blobs()
    frame = pd.DataFrame(X, columns=[("a", 1), pd.Timedelta(2), None, pd.Timestamp("2020")])
    model = dbl.KNRClassifier(parliament="random", random_state=np.random.RandomState(0))
    loaded = reloaded(model.fit(frame, names[y]), path)
    assert loaded.classes_.dtype.kind == model.classes_.dtype.kind
    np.testing.assert_array_equal(loaded.predict(frame), model.predict(frame))
    assert loaded.certify_classes() == model.certify_classes()
    assert loaded.random_state.random() == model.random_state.random()
    with pytest.raises(ValueError, match="same names"):
        loaded.predict(frame.iloc[:, ::-1])


def test_the_container_of_transform_is_kept(path):
    model = dbl.RandomProjection(2).set_output(transform="pandas").fit(np.eye(3))
    pd.testing.assert_frame_equal(
        reloaded(model, path).transform(np.eye(3)), model.transform(np.eye(3))
    )


def test_a_loaded_model_knows_its_rows_and_takes_further_votes(path):
    X, y = blobs()
    model = dbl.KNRClassifier(20, 3, parliament="random", loss="absolute", holdout=0).fit(X, y)
    loaded = reloaded(model, path)
    assert loaded.certify_all(X=X, y=y) == model.certify_all(X=X, y=y)
    with pytest.raises(ValueError, match="fitted on these rows"):
        dbl.bounds.holdout(loaded, X, y)
    more = blobs(seed=1)
    changed = reloaded(loaded.partial_fit(*more), path)
    np.testing.assert_array_equal(changed.label_matrix_, model.partial_fit(*more).label_matrix_)
    with pytest.raises(ValueError, match="partial_fit"):
        changed.certify()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (dbl.KNRClassifier(metric=lambda a, b: abs(a - b).sum()), "callable metric"),
        (dbl.KNNClassifier(metric=dbl.metrics.Custom(lambda a, b: 1)), "callable metric"),
        (dbl.KNRClassifier(metric=dbl.metrics.Fitted(lambda X, y: "manhattan")), "set_params"),
        (dbl.Certified(SVC()), "SVC is not one of the models"),
    ],
)
def test_code_is_refused_and_the_old_file_stays(model, message, path):
    path.write_text("old")
    with pytest.raises(NotFittedError):
        model.save(path)
    with pytest.raises(ValueError, match=message):
        model.fit(*blobs(40)).save(path)
    assert path.read_text() == "old"


def test_a_full_disk_leaves_the_old_file_whole(path):
    model, X = fitted("talk")
    model.save(path)
    limits, handler = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    other = fitted("knn")[0]
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            other.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert os.listdir(path.parent) == [path.name]
    assert answers(dbl.load(path), X) == answers(model, X)


def test_saving_keeps_a_link_and_its_files_mode(path):
    path.touch(0o600)
    link = path.with_name("link")
    link.symlink_to(path)
    fitted("talk")[0].save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(ValueError, match="not a regular file"):
        fitted("talk")[0].save(path.parent)
    with pytest.raises(FileNotFoundError):
        dbl.load(path.with_name("absent"))


def test_a_version_1_file_from_an_arrow_table_predicts_and_loses_its_copy_of_the_data(path):
    old = Path(__file__).parent / "arrow_in_version_1.npz"
    model, column = reloaded(dbl.load(old), path), np.arange(40) + 1000.125
    assert model.predict(pd.DataFrame({"a": [1001, 1039], "b": 0})).tolist() == [0, 1]
    assert column.tobytes() in old.read_bytes()
    assert column.tobytes() not in path.read_bytes()
