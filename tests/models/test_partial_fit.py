import numpy as np
import pytest
from samples import blobs, checkerboard
from sklearn.base import clone

import dbl


def in_batches(model, X, y, weights, count=3):
    for some in np.array_split(np.arange(len(y)), count):
        model.partial_fit(X[some], y[some], sample_weight=weights[some])
    return model


@pytest.mark.parametrize(
    ("estimator", "settings"),
    [
        (dbl.KNRClassifier, {"n_neighbors": 1, "loss": "absolute"}),
        (dbl.KNRClassifier, {"n_neighbors": 4, "loss": "absolute", "class_weight": {2: 3}}),
        (dbl.KNRClassifier, {"n_neighbors": 1, "loss": "brier"}),
        (dbl.KNRClassifier, {"n_neighbors": 1, "loss": "log"}),
        (dbl.KNRRegressor, {"n_neighbors": 4}),
    ],
)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_batches_give_the_model_of_all_their_rows(estimator, settings, is_weighted, random):
    """Each batch brings a new class. Many votes tie, and some representatives get none."""
    X, y = blobs(240)
    order, weights = np.argsort(-y), 1e6 * np.arange(1.0, 241) if is_weighted else np.ones(240)
    model = estimator(parliament=3 * random.standard_normal((90, 4)), weights="uniform", **settings)
    whole = clone(model).set_params(holdout=0).fit(X[order], y[order], weights)
    model = in_batches(model, X[order], y[order], weights)
    np.testing.assert_allclose(model.label_matrix_, whole.label_matrix_, atol=1e-12)


@pytest.mark.parametrize(
    "model",
    [
        dbl.KNRRegressor(parliament="kmeans"),
        dbl.KNRClassifier(parliament="random", loss="brier"),
        dbl.KNRClassifier(parliament="random", loss="log"),
    ],
    ids=repr,
)
def test_more_rows_improve_the_labels_and_leave_the_parliament(model, random):
    tests = checkerboard(4000, random)
    model.set_params(n_representatives=150, random_state=0).fit(*checkerboard(600, random))
    before, parliament = model.score(*tests), model.representatives_.copy()
    assert in_batches(model, *checkerboard(6000, random), np.ones(6000)).score(*tests) > before
    np.testing.assert_array_equal(model.representatives_, parliament)


def test_learned_labels_take_a_new_class_and_give_way_to_many_votes():
    X, y = blobs(300)
    model = dbl.KNRClassifier(random_state=0).fit(X, y)
    more, others = blobs(6000, seed=1)
    assert model.partial_fit(more, others - 1).classes_.tolist() == [-1, 0, 1, 2]
    assert model.score(X, y - 1) > 0.85
    assert model.partial_fit(X, y, classes=[7, 8]).predict_proba(X)[:, -2:].max() == 0


def test_a_changed_model_needs_fresh_rows_for_a_certificate():
    batches = [blobs(seed=seed) for seed in range(3)]
    model = dbl.KNRClassifier(parliament="random").fit(*batches[0]).partial_fit(*batches[1])
    for certify in (model.certify, model.certify_all, model.certify_classes):
        with pytest.raises(ValueError, match="partial_fit has changed it"):
            certify()
    assert len(model.holdout_indices_) == 0
    for X, y in batches[:2]:
        with pytest.raises(ValueError, match="fitted on these rows"):
            dbl.bounds.holdout(model, X[::-1], y[::-1])
    assert dbl.bounds.holdout(model, *batches[2]).bound < 0.3


def test_many_small_batches_are_known_as_a_whole():
    X, y = blobs(1500)
    model = in_batches(
        dbl.KNRClassifier(parliament="random", n_neighbors=1), X, y, np.ones(1500), 50
    )
    model.partial_fit(X[:1] + 1, y[:1])
    for rows, allowed in [(slice(200, 700), False), (slice(30, 60), True)]:
        with pytest.raises(ValueError, match="fitted on these rows"):
            dbl.bounds.holdout(model, X[rows], y[rows], allow_repeats=allowed)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (dbl.KNRClassifier(rank=2), [0, 5], "factored"),
        (dbl.KNRClassifier(class_weight="balanced"), [0, 5], "balanced"),
        (dbl.KNRClassifier(), ["a", "b"], "old and new classes"),
        (dbl.KNRRegressor(loss="absolute"), [0, 1], "medians"),
        (dbl.KNRRegressor(), [[0, 1], [1, 0]], "2 outputs"),
    ],
)
def test_a_refused_batch_changes_nothing(model, y, message):
    X, first = blobs()
    before = vars(model.fit(X, first)).copy()
    with pytest.raises(ValueError, match=message):
        model.partial_fit(X[:2], y)
    assert all(own is before[name] for name, own in vars(model).items())
