"""The ``save`` method of every estimator."""

import os


class Saveable:
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to this very path, for :func:`dbl.load`.

        The file is an ``.npz`` of plain arrays and JSON. If saving fails, an earlier file at the
        path stays whole. A metric that is a Python function cannot be saved.
        """
        from dbl._files import save  # which imports every estimator

        save(self, path)
