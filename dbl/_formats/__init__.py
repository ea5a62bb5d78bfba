"""What each estimator keeps in a model file, and ``load``. See docs/model-files.md."""

from typing import Any

from dbl._files.archive import PathOrFile, open_archive, read_archive, with_unpacked
from dbl._files.codecs import Arrays
from dbl._files.saveable import VERSION
from dbl._formats.estimators import ESTIMATOR
from dbl._formats.version_1 import upgrade


def load(path: PathOrFile) -> Any:
    """Return the model that ``save`` wrote to this path, or to this binary file object.

    A file object is read from its position to its end. It need not seek, and is left open.

    No code in the file runs, and a small file cannot claim much memory. A file that is damaged, or
    that a newer release wrote, raises ValueError.

    Examples
    --------
    >>> import dbl, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "model.npz")
    ...     dbl.KNRClassifier().fit(["cat", "dog"], ["c", "d"]).save(path)
    ...     dbl.load(path).predict(["cot"]).tolist()
    ['c']
    """
    with open_archive(path) as file:
        try:
            header, arrays = read_archive(file)
            version = header["version"]
            if header["format"] != "dbl" or type(version) is not int or version < 1:
                raise ValueError("its header is not that of dbl")
            if version <= VERSION:
                arrays = with_unpacked(header, arrays)
                model = upgrade(header["model"], arrays) if version == 1 else header["model"]
                return ESTIMATOR.read(model, Arrays(arrays))
        # zipfile, json and NumPy answer damage with many kinds of exception.
        except Exception as error:
            cause = error if isinstance(error, ValueError) else repr(error)
            raise ValueError(f"{path} is damaged, or is not a dbl model file: {cause}") from error
    raise ValueError(
        f"{path} has format version {version}, which is newer than this release's {VERSION}; "
        "upgrade dbl"
    )
