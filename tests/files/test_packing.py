"""Packing loses no bit of any array, and a small file cannot claim much memory."""

import io
import zipfile

import damage
import numpy as np
import pytest
from saved_models import fitted

import dbl
from dbl._files import packing
from dbl._files.packing import pack, unpack

ODD_FLOATS = [0.0, -0.0, 5e-324, -1.7e308, np.inf, np.nan, 2.0**-1000, 3.0, 1e-45, 2.0**100]


def some_array(random):
    shape = tuple(random.choice([0, 1, 2, 9, 40], random.integers(1, 4), p=[0.04] + [0.24] * 4))
    codes = np.rint(random.standard_normal(shape) * 10.0 ** random.integers(7))
    if random.random() < 0.3:
        codes = codes.cumsum(axis=0)
    rows = random.integers(-3, 3, shape[:1] + (1,) * (len(shape) - 1))
    floats = np.ldexp(codes, rows + random.integers(-40, 40, shape[-1:]) + random.integers(-99, 99))
    dtype = np.dtype(random.choice(["f8", "f8", "f4", "f4", "f2", "i8", "i2", "u1", "u8", "?"]))
    if dtype.kind == "f" and random.random() < 0.4:
        floats = np.where(random.random(shape) < 0.1, random.choice(ODD_FLOATS), floats)
    if dtype.kind != "?" and random.random() < 0.15:
        return np.frombuffer(random.bytes(codes.size * dtype.itemsize), dtype).reshape(shape)
    with np.errstate(all="ignore"):
        return (floats if dtype.kind == "f" else codes.astype(np.int64)).astype(dtype)


@pytest.mark.parametrize("seed", range(5))
def test_every_array_comes_back_bit_for_bit(seed):
    random = np.random.default_rng(seed)
    arrays = {str(number): some_array(random) for number in range(150)}
    arrays |= {
        "text": np.array([["é😀", ""], ["a", "bcd"]]),
        "bytes": np.array([b"\xff\0a", b""]),
        "dates": np.array(["2020-01-01", "NaT"], "M8[ns]"),
        "strided": np.arange(40.0).reshape(4, 10).T[::2],
    }
    found = unpack(*pack(arrays))
    assert found.keys() == arrays.keys()
    for name, array in arrays.items():
        assert (found[name].dtype, found[name].shape) == (array.dtype, array.shape)
        assert found[name].tobytes() == array.tobytes()


def test_floats_on_a_grid_take_a_byte_each(random):
    steps = 2.0 ** (random.integers(-9, 9, (300, 1)) + random.integers(-9, 9, 20))
    _, packed = pack({"map": (2 * random.integers(-20, 20, (300, 20)) + 1) * steps})
    assert len(packed) == 300 * 20 + 300 + 20


def test_what_is_not_packed_is_stored(monkeypatch, random):
    assert pack({"noise": random.random(2**18)}) == ([], b"")
    monkeypatch.setattr(packing, "MOST_ENTRIES", 100)
    (model, X), file = fitted("table"), io.BytesIO()
    model.save(file)
    assert len(zipfile.ZipFile(file).namelist()) > 2
    loaded = dbl.load(io.BytesIO(file.getvalue()))
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_false_claims_are_refused(tmp_path):
    fitted("learned")[0].save(tmp_path / "model.npz")
    header, members = damage.members_of(tmp_path / "model.npz")
    for entry, message in [
        (["more", "<f8", [2**23, 4], 1, 0, 0, 0], "claim too much"),
        (["more", "<f8", [1000], 1, 0, 0, 0], "cut short"),
        (["more", "<f8", [1000], 0, 0, 0, 0], "out of range"),
        (["more", "|O", [0], 1, 0, 0, 0], "not a plain one"),
    ]:
        content = damage.packed({**header, "packed": [*header["packed"], entry]}, members)
        with pytest.raises(ValueError, match=message):
            dbl.load(io.BytesIO(content))
    file = io.BytesIO()
    np.savez_compressed(file, header=np.zeros(2**25, np.uint8))
    with pytest.raises(ValueError, match="claim to be larger"):
        dbl.load(io.BytesIO(file.getvalue()))
