"""A model that another estimator fitted has no certificate of its own."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from joblib import Parallel, delayed
from samples import blobs
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.semi_supervised import SelfTrainingClassifier

import dbl

X, y = blobs(300)
GROUPS = np.arange(300) // 10
DRAWN = dbl.KNRClassifier(parliament="random", random_state=0)
MODELS = [DRAWN, dbl.KNNClassifier(), dbl.Certified(DRAWN, random_state=0)]


class Homemade(BaseEstimator):
    def __init__(self, inner):
        self.inner = inner

    def fit(self, X, y):
        self.inner_ = self._train(X, y)
        return self

    def _train(self, X, y):
        return clone(self.inner).fit(X, y)


def grouped_search(model):
    return GridSearchCV(model, {}, cv=GroupKFold(2)).fit(X, y, groups=GROUPS).best_estimator_


def grouped_fold(model):
    folds = cross_validate(model, X, y, groups=GROUPS, cv=GroupKFold(2), return_estimator=True)
    return folds["estimator"][0]


ROUTES = {
    "Pipeline": lambda model: make_pipeline(SelectKBest(k=2), model).fit(X, y)[-1],
    "GridSearchCV": grouped_search,
    "BaggingClassifier": lambda model: BaggingClassifier(model, 2).fit(X, y)[0],
    "SelfTrainingClassifier": lambda model: (
        SelfTrainingClassifier(model).fit(X, np.where(GROUPS % 2, y, -1)).estimator_
    ),
    "VotingClassifier": lambda model: VotingClassifier([("a", model)]).fit(X, y).estimators_[0],
    "CalibratedClassifierCV": lambda model: (
        CalibratedClassifierCV(model, cv=2).fit(X, y).calibrated_classifiers_[0].estimator
    ),
    "Homemade": lambda model: Homemade(model).fit(X, y).inner_,
    "scikit-learn": grouped_fold,
}


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("wrapper", ROUTES)
def test_a_wrapped_model_refuses_and_shows_the_line_to_write(model, wrapper, tmp_path):
    fitted = ROUTES[wrapper](clone(model))
    fitted.save(tmp_path / "model")
    message = rf"{wrapper} fitted it.*dbl\.Certified\(estimator\)\.fit\(X, y\)\.certify\(\)"
    for version in (fitted, pickle.loads(pickle.dumps(fitted)), dbl.load(tmp_path / "model")):
        for name in ("certify", "certify_all", "certify_classes"):
            if hasattr(version, name):
                with pytest.raises(ValueError, match=message):
                    getattr(version, name)()
    assert fitted.fit(X, y).certify() == clone(fitted).fit(X, y).certify()


def test_a_wrapper_is_noticed_in_its_worker_processes():
    fitted = OneVsRestClassifier(DRAWN, n_jobs=2).fit(X, y)
    with pytest.raises(ValueError, match="scikit-learn fitted it"):
        fitted.estimators_[0].certify()


def test_a_regressor_and_a_transforming_step_refuse_too():
    regressor = TransformedTargetRegressor(dbl.KNRRegressor()).fit(X, y).regressor_
    with pytest.raises(ValueError, match="TransformedTargetRegressor fitted it"):
        regressor.certify(tolerance=1)
    with pytest.raises(ValueError, match="Pipeline fitted it"):
        make_pipeline(clone(DRAWN), dbl.Winnow()).fit(X, y)[0].certify()


def test_the_model_inside_certified_points_to_it():
    with pytest.raises(ValueError, match=r"call certify\(\) on that Certified"):
        dbl.Certified(DRAWN).fit(X, y).estimator_.certify()


def test_a_wrapper_changes_nothing_else():
    alone, wrapped = clone(DRAWN).fit(X, y), make_pipeline(clone(DRAWN)).fit(X, y)
    np.testing.assert_array_equal(wrapped.predict_proba(X), alone.predict_proba(X))
    np.testing.assert_array_equal(wrapped[0].holdout_indices_, alone.holdout_indices_)


def test_a_model_that_the_user_fits_keeps_its_certificate():
    class Experiment:
        def fit(self, model):
            return model.fit(X, y)

    class Subclass(dbl.KNRClassifier):
        def fit(self, X, y):
            return super().fit(X, y)

    def fit_a_clone(template):
        return clone(template).fit(X, y)

    transformed, frozen = clone(DRAWN), clone(DRAWN).fit(X, y)
    transformed.fit_transform(X, y)
    CalibratedClassifierCV(FrozenEstimator(frozen)).fit(*blobs(seed=1))
    with ThreadPoolExecutor(1) as pool:
        in_thread = pool.submit(clone(DRAWN).fit, X, y).result()
    for model in [
        Experiment().fit(clone(DRAWN)),
        Subclass(**DRAWN.get_params()).fit(X, y),
        *Parallel(1)([delayed(clone(DRAWN).fit)(X, y)]),
        fit_a_clone(DRAWN),
        transformed,
        frozen,
        in_thread,
    ]:
        assert model.certify() == clone(DRAWN).fit(X, y).certify()
