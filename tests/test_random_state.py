"""A NumPy Generator serves as a random_state, and seeds give what they always gave."""

import io

import damage
import numpy as np
import pytest
from samples import blobs
from sklearn.base import clone

import dbl
from dbl._random import private_generator

X, Y = blobs(200)


def saved(model):
    file = io.BytesIO()
    model.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "model",
    [
        dbl.KNRClassifier(),
        dbl.KNRRegressor(parliament="random"),
        dbl.KNNClassifier(),
        dbl.Certified(dbl.KNNClassifier()),
        dbl.margins.Winnow(),
        dbl.RandomProjection(3),
    ],
    ids=repr,
)
def test_a_generator_decides_the_fit_and_advances(model):
    first, second = (
        clone(model).set_params(random_state=np.random.default_rng(5)).fit(X, Y) for _ in range(2)
    )
    assert saved(first) == saved(second)
    assert first.random_state.random() != np.random.default_rng(5).random()


def test_families_take_a_generator():
    def draw(seed):
        return dbl.metrics.feature_scalings(3, random_state=np.random.default_rng(seed))[0].scales

    assert draw(0).tolist() == draw(0).tolist() != draw(1).tolist()


@pytest.mark.parametrize("kind", ["MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"])
def test_a_saved_generator_goes_on_where_it_was(kind):
    random = np.random.Generator(getattr(np.random, kind)(0))
    loaded = dbl.load(io.BytesIO(saved(dbl.RandomProjection(3, random_state=random).fit(X))))
    assert loaded.random_state.random(5).tolist() == random.random(5).tolist()


def test_a_position_outside_a_generators_buffer_is_refused(tmp_path):
    random = np.random.Generator(np.random.Philox(0))
    dbl.RandomProjection(3, random_state=random).fit(X).save(tmp_path / "model")
    header, arrays = damage.parts_of(tmp_path / "model")
    entries = header["model"]["parameters"]["random_state"]["value"]["value"]
    next(entry for entry in entries if entry[0] == "buffer_pos")[1] = -(10**6)
    with pytest.raises(ValueError, match="not that of a generator"):
        dbl.load(io.BytesIO(damage.packed(header, arrays)))


@pytest.mark.parametrize("make", [int, np.random.RandomState])
@pytest.mark.parametrize("seed", [0, 1, 2**32 - 1])
def test_seeds_give_the_released_streams(make, seed):
    released = np.random.default_rng(np.random.RandomState(seed).randint(2**31, size=4))
    found = private_generator(make(seed))
    assert found.random() == released.random()
    assert found.spawn(1)[0].random() == released.spawn(1)[0].random()
    projection = dbl.RandomProjection(3, random_state=make(seed)).fit(X)
    assert projection.seed_ == np.random.RandomState(seed).randint(2**64, dtype=np.uint64)
