"""The learned models that dbl is compared with, unfitted. No setting is tuned to a data set."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

from ..datasets import Dataset
from ..measurement import THREADS


def lightgbm(data: Dataset) -> Any:
    from lightgbm import LGBMClassifier, LGBMRegressor

    kind = LGBMRegressor if data.is_regression else LGBMClassifier
    model = kind(n_jobs=THREADS, verbose=-1)
    return MultiOutputRegressor(model) if data.y_train.ndim == 2 else model


def catboost(data: Dataset) -> Any:
    """It reads the frames of ``without_category_gaps``."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostRegressor if data.is_regression else CatBoostClassifier
    return kind(
        cat_features=list(data.X_train.select_dtypes("category")),
        thread_count=THREADS,
        verbose=False,
        allow_writing_files=False,
    )


def without_category_gaps(data: Dataset) -> Dataset:
    """CatBoost refuses a gap in a column of categories, so make it a category."""

    def filled(frame: Any) -> Any:
        texts = frame.select_dtypes("category")
        return frame.assign(
            **{name: texts[name].cat.add_categories("").fillna("") for name in texts}
        )

    return replace(data, X_train=filled(data.X_train), X_test=filled(data.X_test))


def rbf_svm() -> Any:
    return make_pipeline(StandardScaler(), SVC())


def linear() -> Any:
    """The dual solver finds the same model as the primal one, and sooner with many classes."""
    return LinearSVC(dual=True, random_state=0)


def linear_on_ngrams() -> Any:
    """TF-IDF of 1 to 5 characters, with both ends of the string marked."""
    ngrams = TfidfVectorizer(
        analyzer="char", preprocessor=_marked, ngram_range=(1, 5), sublinear_tf=True
    )
    return make_pipeline(ngrams, linear())


def linear_on_positions() -> Any:
    """The symbol at each position, for strings of one length, in rows of unit length."""
    symbols = OneHotEncoder(handle_unknown="ignore")
    return make_pipeline(FunctionTransformer(_characters), symbols, Normalizer(), linear())


def _marked(string: str) -> str:
    return f" {string.lower()} "


def _characters(strings: Any) -> Any:
    return np.array([list(string) for string in strings])
