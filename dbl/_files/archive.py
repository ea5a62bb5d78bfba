"""The container: an uncompressed .npz, of which one array holds the bytes of a JSON header."""

import io
import json
import math
import os
import secrets
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

HEADER = "header"


def write_archive(path: str | os.PathLike[str], header: Any, arrays: dict[str, Any]) -> None:
    text = np.frombuffer(json.dumps(header, allow_nan=False).encode(), np.uint8)
    target = Path(path).resolve()  # so that a link stays a link
    if target.exists() and not target.is_file():
        raise ValueError(f"{path} is not a regular file")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"there is no folder {target.parent} to save {target.name} in")
    temporary = target.with_name(f".dbl-{secrets.token_hex(8)}")
    try:
        with temporary.open("xb") as file:
            if target.exists():  # a private file stays private
                os.fchmod(file.fileno(), target.stat().st_mode & 0o777)
            _write_members(file, {HEADER: text, **arrays})
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _write_members(file: BinaryIO, arrays: dict[str, Any]) -> None:
    """NumPy 2.0's own writer leaves its archive open after a failure."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)


def read_archive(file: BinaryIO) -> tuple[Any, dict[str, Any]]:
    """NumPy's own reader allocates whatever an array's header claims."""
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        if any(own.compress_type != zipfile.ZIP_STORED for own in members):
            raise ValueError("it is compressed")
        claimed = sum(max(own.file_size, own.compress_size) for own in members)
        if claimed > os.fstat(file.fileno()).st_size:
            raise ValueError("its arrays claim to be larger than the file")
        arrays = {
            own.filename.removesuffix(".npy"): _read_array(archive.read(own)) for own in members
        }
    if HEADER not in arrays:
        raise ValueError("it has no header")
    return json.loads(arrays.pop(HEADER).tobytes()), arrays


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
