"""Where a model is saved to: file objects, and files of other owners."""

import gzip
import io
import os
import tempfile
from pathlib import Path

import numpy as np
import pytest
from samples import blobs

import dbl

X, Y = blobs(100)
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as several users")


@pytest.fixture(scope="module")
def model():
    return dbl.KNNClassifier().fit(X, Y)


class Trickle(io.RawIOBase):
    """A stream that cannot seek, and moves a few bytes at a time, as a socket may."""

    def __init__(self):
        self.content = bytearray()

    def write(self, block):
        self.content += block[:100]
        return len(block[:100])

    def readinto(self, block):
        part, self.content = self.content[:100], self.content[100:]
        block[: len(part)] = part
        return len(part)


def assert_same_model(found, model):
    np.testing.assert_array_equal(found.predict_proba(X), model.predict_proba(X))


def test_a_stream_that_cannot_seek_gets_the_bytes_of_a_file(model, tmp_path):
    stream = Trickle()
    model.save(stream)
    model.save(tmp_path / "model")
    assert stream.content == (tmp_path / "model").read_bytes()
    assert_same_model(dbl.load(stream), model)
    assert not stream.closed


@pytest.mark.parametrize("opener", [open, gzip.open])
@pytest.mark.parametrize("mode", ["wb", "ab"])
def test_an_open_file_is_used_from_its_position(opener, mode, model, tmp_path):
    with opener(tmp_path / "model", mode) as file:
        file.write(b"preface")
        model.save(file)
    with opener(tmp_path / "model", "rb") as file:
        assert file.read(7) == b"preface"
        assert_same_model(dbl.load(file), model)


def test_mistakes_with_file_objects_are_named(model):
    file = io.BytesIO()
    model.save(file)
    with pytest.raises(ValueError, match=r"seek\(0\)"):
        dbl.load(file)
    with pytest.raises(ValueError, match="damaged"):
        dbl.load(io.BytesIO(file.getvalue()[:-1]))
    with pytest.raises(ValueError, match="other data comes before"):
        dbl.load(io.BytesIO(file.getvalue() * 2))
    for use in (model.save, dbl.load):
        for wrong in (io.StringIO(), 3):
            with pytest.raises(TypeError, match="binary mode"):
                use(wrong)


def test_a_full_pipe_that_does_not_block_is_an_error():
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with open(reader, "rb"), open(writer, "wb", 0) as pipe, pytest.raises(BlockingIOError):
        dbl.KNNClassifier().fit(*blobs(40_000)).save(pipe)


def access(path):
    status = path.stat()
    return status.st_uid, status.st_gid, status.st_mode & 0o777


@needs_root
def test_root_keeps_the_owner_and_the_group(model, tmp_path):
    path = tmp_path / "model"
    path.touch(0o640)
    os.chown(path, 1234, 5678)
    model.save(path)
    assert access(path) == (1234, 5678, 0o640)


@needs_root
@pytest.mark.parametrize(("groups", "expected"), [([5678], 5678), ([], os.getegid())])
def test_another_user_saves_and_keeps_the_group_if_it_is_theirs(groups, expected, model):
    with tempfile.TemporaryDirectory() as folder:  # only its owner can enter pytest's
        path, earlier_groups = Path(folder, "model"), os.getgroups()
        model.save(path)
        os.chown(folder, 4321, -1)
        os.chown(path, 1234, 5678)
        path.chmod(0o664)
        os.setgroups(groups)
        os.seteuid(4321)
        try:
            model.save(path)
        finally:
            os.seteuid(0)
            os.setgroups(earlier_groups)
        assert access(path) == (4321, expected, 0o664)
        assert_same_model(dbl.load(path), model)
