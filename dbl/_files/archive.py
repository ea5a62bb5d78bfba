"""The container: an .npz of a JSON header, the packed arrays, and any that are left as they are."""

import contextlib
import io
import json
import math
import os
import secrets
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from dbl._files.packing import MOST_ENTRIES, pack, unpack

PathOrFile = str | os.PathLike[str] | BinaryIO

HEADER, PACKED = "header", "packed"
MOST_INFLATED = {HEADER: 2**24, PACKED: 10 * MOST_ENTRIES}
"""Only these members may be deflated, and only up to so many bytes."""
MOST_DEFLATION = 1032


def open_archive(source: PathOrFile) -> BinaryIO:
    """Return a file that can seek, and starts where the archive does. The caller closes it."""
    if isinstance(source, str | bytes | os.PathLike):
        return open(source, "rb")
    _require_binary_file(source, "read")
    content = source.read()
    if not content:
        raise ValueError("the file has nothing left to read; if you just wrote it, call seek(0)")
    return io.BytesIO(content)


def write_archive(target: PathOrFile, header: Any, arrays: dict[str, Any]) -> None:
    listing, packed = pack(arrays)
    text = json.dumps({**header, PACKED: listing}, allow_nan=False, separators=(",", ":"))
    members = {
        HEADER: np.frombuffer(text.encode(), np.uint8),
        PACKED: np.frombuffer(packed, np.uint8),
    }
    members |= {
        name: arrays[name] for name in sorted(arrays.keys() - {entry[0] for entry in listing})
    }
    if isinstance(target, str | os.PathLike):
        _replace_file(target, members)
    else:
        _write_stream(target, members)


def _require_binary_file(file: Any, method: str) -> None:
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise TypeError(f"a path or a file that is open in binary mode is needed, got {file!r}")


def _write_stream(stream: BinaryIO, arrays: dict[str, Any]) -> None:
    """Build the archive in memory, since zipfile seeks backwards, which many streams cannot."""
    _require_binary_file(stream, "write")
    content = io.BytesIO()
    _write_members(content, arrays)
    content.seek(0)
    while block := content.read(2**20):
        # An unbuffered stream may take only a part. One that gives no count has taken it all.
        written = stream.write(block)
        if written is not None:
            content.seek(written - len(block), os.SEEK_CUR)
        elif isinstance(stream, io.RawIOBase):
            raise BlockingIOError("the stream is full and does not block, so the model is cut off")


def _replace_file(path: str | os.PathLike[str], arrays: dict[str, Any]) -> None:
    target = Path(path).resolve()  # so that a link stays a link
    if target.exists() and not target.is_file():
        raise ValueError(f"{path} is not a regular file")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"there is no folder {target.parent} to save {target.name} in")
    temporary = target.with_name(f".dbl-{secrets.token_hex(8)}")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                _copy_access(target.stat(), file.fileno())
            _write_members(file, arrays)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _copy_access(old: os.stat_result, descriptor: int) -> None:
    """Give a new file the old one's mode, group and owner, so that the same people can read it."""
    os.fchmod(descriptor, old.st_mode & 0o777)
    # Only root may give a file away, but any user may choose one of their own groups.
    for owner, group in [(-1, old.st_gid), (old.st_uid, -1)]:
        with contextlib.suppress(OSError):
            os.fchown(descriptor, owner, group)


def _write_members(file: BinaryIO, arrays: dict[str, Any]) -> None:
    """NumPy 2.0's own writer leaves its archive open after a failure."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            if array.nbytes + 1024 < MOST_INFLATED.get(name, 0):
                entry.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(entry, "w", force_zip64=array.nbytes > 2**30) as member:
                np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)


def read_archive(file: BinaryIO) -> tuple[Any, dict[str, Any]]:
    """NumPy's own reader allocates whatever an array's header claims."""
    size = file.seek(0, os.SEEK_END)
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        # Of two models in one stream, zipfile would silently take the second.
        if members and min(member.header_offset for member in members) != 0:
            raise ValueError("other data comes before its arrays")
        if sum(member.compress_size for member in members) > size:
            raise ValueError("its arrays claim to be larger than the file")
        by_name = {member.filename.removesuffix(".npy"): member for member in members}
        arrays = {name: _read_member(archive, name, member) for name, member in by_name.items()}
    if HEADER not in arrays:
        raise ValueError("it has no header")
    return json.loads(arrays.pop(HEADER).tobytes()), arrays


def with_unpacked(header: Any, arrays: dict[str, Any]) -> dict[str, Any]:
    """Return all the arrays of a file by name."""
    if PACKED not in header:
        return arrays
    plain = {name: array for name, array in arrays.items() if name != PACKED}
    return plain | unpack(header[PACKED], arrays[PACKED].tobytes())


def _read_member(archive: zipfile.ZipFile, name: str, member: zipfile.ZipInfo) -> Any:
    most = member.compress_size
    if member.compress_type == zipfile.ZIP_DEFLATED and name in MOST_INFLATED:
        most = min(MOST_DEFLATION * most, MOST_INFLATED[name])
    elif member.compress_type != zipfile.ZIP_STORED:
        raise ValueError("an array that should be stored is compressed")
    if member.file_size > most:
        raise ValueError("its arrays claim to be larger than the file")
    with archive.open(member) as file:
        return _read_array(file.read(member.file_size))


def _read_array(content: bytes) -> Any:
    stream = io.BytesIO(content)
    if np.lib.format.read_magic(stream) != (1, 0):
        raise ValueError("an array is not in version 1.0 of NumPy's format")
    shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    if is_fortran or dtype.kind not in "biufmMSU":
        raise ValueError(f"an array is not a plain one in C order: {dtype}")
    if math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
        raise ValueError(f"an array claims the shape {shape}, which is not its size")
    return np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape).copy()
