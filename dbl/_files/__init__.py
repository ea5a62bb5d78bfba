"""Model files. docs/model-files.md describes the format."""

import os
from typing import Any

from sklearn.utils.validation import check_is_fitted

from dbl._files.archive import read_archive, write_archive
from dbl._files.codecs import Arrays
from dbl._files.estimators import MODEL

VERSION = 1


def save(model: Any, path: str | os.PathLike[str]) -> None:
    check_is_fitted(model)
    arrays = Arrays()
    header = {"format": "dbl", "version": VERSION, "model": MODEL.write(model, arrays, "model")}
    MODEL.read(header["model"], arrays)  # a file that would not load must not replace one that does
    write_archive(path, header, arrays.by_name)


def load(path: str | os.PathLike[str]) -> Any:
    """Return the model that ``save`` wrote to this path.

    No code in the file runs, and memory follows the file's size. A file that is damaged, or that
    a newer release wrote, raises ValueError.

    Examples
    --------
    >>> import dbl, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "model.npz")
    ...     dbl.KNRClassifier().fit(["cat", "dog"], ["c", "d"]).save(path)
    ...     dbl.load(path).predict(["cot"]).tolist()
    ['c']
    """
    with open(os.fspath(path), "rb") as file:
        try:
            header, arrays = read_archive(file)
            version = header["version"]
            if header["format"] != "dbl" or type(version) is not int or version < 1:
                raise ValueError("its header is not that of dbl")
            if version <= VERSION:
                return MODEL.read(header["model"], Arrays(arrays))
        # zipfile, json and NumPy answer damage with many kinds of exception.
        except Exception as error:
            cause = error if isinstance(error, ValueError) else repr(error)
            raise ValueError(f"{path} is damaged, or is not a dbl model file: {cause}") from error
    raise ValueError(
        f"{path} has format version {version}, which is newer than this release's {VERSION}; "
        "upgrade dbl"
    )
