"""Data frames from the R packages of Debian."""

import lzma
import warnings
import zlib
from typing import Any

import rdata

from .sources import from_debian


def stored_frame(package: str, name: str) -> Any:
    """Return a frame that has a file of its own."""
    return _parse(_file(package, f"{name}.rda"), ".rda")[name]


def lazy_frame(package: str, name: str) -> Any:
    """Return a frame from a lazy-load database, whose entries start with four bytes of length."""
    start, length = _parse(_file(package, "Rdata.rdx"), ".rds")["variables"][name]
    entry = _file(package, "Rdata.rdb")[start + 4 : start + length]
    if entry.startswith(b"Z"):
        content = lzma.decompress(entry[1:], lzma.FORMAT_RAW, filters=[{"id": lzma.FILTER_LZMA2}])
    else:
        content = zlib.decompress(entry)
    return _parse(content, ".rds")


def _file(package: str, name: str) -> bytes:
    return from_debian(f"r-cran-{package}", f"usr/lib/R/site-library/{package}/data/{name}")


def _parse(content: bytes, extension: str) -> Any:
    parsed = rdata.parser.parse_data(content, extension=extension)
    with warnings.catch_warnings(action="ignore"):  # that a tibble is read as a plain frame
        return rdata.conversion.convert(parsed, default_encoding="utf-8")
