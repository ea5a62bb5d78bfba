"""k-NR on data that does not fit in memory. It needs the extra ``dask``."""

from dbl.dask._fit import fit
from dbl.dask._predict import predict, predict_proba

__all__ = ["fit", "predict", "predict_proba"]
