"""The ``save`` method of every estimator."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from dbl._files import codecs as c
from dbl._files.archive import PathOrFile, write_archive

VERSION = 2

FORMATS: dict[type, c.Codec] = {}
"""The codec of each fitted estimator. ``dbl._formats`` registers them, as it knows the classes."""


def name_of(model: Any) -> str:
    if type(model) not in FORMATS:
        raise ValueError(
            f"{type(model).__name__} is not one of the models that dbl saves, and a model file "
            "holds no code; pickle the model instead"
        )
    return type(model).__name__


def any_estimator() -> c.Codec:
    return c.union(name_of, **{kind.__name__: codec for kind, codec in FORMATS.items()})


class Saveable:
    """An estimator that can write itself to a model file."""

    def save(self, path: PathOrFile) -> None:
        """Write the fitted model to this very path or binary file object, for :func:`dbl.load`.

        The file is an ``.npz`` of plain arrays and JSON. If saving fails, an earlier file at the
        path stays whole. A file object need not seek, and is left open. A metric that is a Python
        function cannot be saved.
        """
        check_is_fitted(self)
        arrays, codec = c.Arrays(), any_estimator()
        header = {"format": "dbl", "version": VERSION, "model": codec.write(self, arrays, "model")}
        # A file that would not load must not replace a good one.
        codec.read(header["model"], arrays)
        write_archive(path, header, arrays.by_name)
