import numpy as np
import pytest
from samples import blobs, documents, violations, words
from scipy import stats

import dbl
from dbl.bounds import clopper_pearson, kl_inverse

X, y = blobs(500)
FLOOR = 0.01


def row_losses(model, X, Y):
    h = model.predict_proba(X)
    return {
        "zero_one": 1 - Y[np.arange(len(Y)), model.predict(X)],
        "absolute": 1 - (h * Y).sum(axis=1),
        "brier": ((h - Y) ** 2).sum(axis=1) / 2,
        "log": -(Y * np.log(np.maximum(h, FLOOR))).sum(axis=1),
    }


def certify(model, loss, delta=0.05, **request):
    return model.certify(delta, loss, floor=FLOOR if loss == "log" else None, **request)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("loss", ["absolute", "brier", "log"])
@pytest.mark.parametrize("parliament", ["random", X[:40] + 0.5], ids=["random", "given"])
def test_held_out_rows_change_no_bit_of_the_model(parliament, loss, grouped, random):
    def fit(X, y, weights):
        model = dbl.KNRClassifier(parliament=parliament, loss=loss, random_state=1)
        return model.fit(X, y, weights, np.arange(len(y)) % 60 if grouped else None)

    weights = random.random(len(y))
    model = fit(X, y, weights)
    held = model.holdout_indices_
    other_X, other_y, other_weights = X.copy(), y.copy(), weights.copy()
    other_X[held], other_y[held], other_weights[held] = 1e6, -1, 1e9
    other = fit(other_X, other_y, other_weights)
    np.testing.assert_array_equal(other.holdout_indices_, held)
    np.testing.assert_array_equal(other.representatives_, model.representatives_)
    assert other.classes_.tolist() == [-1, 0, 1, 2]
    np.testing.assert_array_equal(other.label_matrix_, np.insert(model.label_matrix_, 0, 0, axis=1))
    np.testing.assert_array_equal(other.predict(other_X), model.predict(other_X))
    assert other.certify().bound == 1


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("dense", {}),
        ("dense", {"class_weight": "balanced"}),
        ("dense", {"metric": "euclidean"}),
        ("dense", {"parliament": "kmeans"}),
        ("dense", {"loss": "brier"}),
        ("classes", {}),
        ("sparse", {}),
        ("strings", {}),
    ],
    ids=str,
)
def test_held_out_rows_change_no_bit_of_a_learned_model(kind, settings, grouped, random):
    """They become wild, heavy and of a new class, which takes 32 classes past that limit."""
    rows, labels = blobs(500, 32, 40) if kind == "classes" else (X, y)
    if kind == "sparse":
        rows = documents(500, random)[0].toarray()
    if kind == "strings":
        rows = np.array(words(random, 500))
    weights, groups = random.random(500), np.arange(500) % 60 if grouped else None
    model = dbl.KNRClassifier(random_state=1, **settings)
    expected = model.fit(rows, labels, weights, groups).predict_proba(rows)
    held, other_rows, other_labels = model.holdout_indices_, rows.copy(), labels.copy()
    other_rows[held], other_labels[held], weights[held] = 10**9, -1, 1e9
    chances = model.fit(other_rows, other_labels, weights, groups).predict_proba(rows)
    np.testing.assert_array_equal(chances, np.insert(expected, 0, 0, axis=1))
    assert model.certify().bound == 1


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("soft", [False, True])
def test_certificates_follow_from_the_held_out_predictions(soft, grouped, random):
    Y = 0.8 * np.eye(3)[y] + 0.2 * random.dirichlet([1] * 3, len(y)) if soft else np.eye(3)[y]
    groups = random.integers(80, size=len(y)) if grouped else np.arange(len(y))
    model = dbl.KNRClassifier(holdout=0.25, random_state=0)
    model.fit(X, Y if soft else y, random.random(len(y)), groups if grouped else None)
    held = model.holdout_indices_
    assert not set(groups[held]) & set(np.delete(groups, held))
    for loss, values in row_losses(model, X[held], Y[held]).items():
        means = [values[groups[held] == group].mean() for group in set(groups[held])]
        worst = -np.log(FLOOR) if loss == "log" else 1
        expected = worst * kl_inverse(np.mean(means) / worst, np.log(1 / 0.1) / len(means))
        if loss == "zero_one" and not soft and not grouped:
            expected = clopper_pearson(round(sum(means)), len(means), 0.1)
        certificate = certify(model, loss, delta=0.1)
        assert certificate.bound == pytest.approx(expected, abs=1e-12)
        assert certificate.empirical == pytest.approx(np.mean(means), abs=1e-12)
        assert (certificate.n_samples, certificate.delta) == (len(means), 0.1)
        assert (certificate.loss, certificate.method) == (loss, "holdout")


@pytest.mark.parametrize(
    ("rows", "holdout", "expected"),
    [
        (99, "auto", 0),
        (100, "auto", 10),
        (500, 0.2, 100),
        (500, 37, 37),
        (10, 0.01, 1),
        (500, 0.0, 0),
    ],
)
def test_the_size_of_the_holdout(rows, holdout, expected):
    model = dbl.KNRClassifier(parliament="random", holdout=holdout).fit(X[:rows], y[:rows])
    assert len(np.unique(model.holdout_indices_)) == expected


def test_coverage_where_the_true_risk_is_known():
    """Fifty equally likely points with noisy labels. Scoring the training rows must fail."""
    cells = np.arange(50.0)[:, None]
    chance = np.where(np.arange(50) % 2, 0.3, 0.7)

    def study(random, seed):
        drawn = random.integers(50, size=160)
        labels = (random.random(160) < chance[drawn]).astype(int)
        model = dbl.KNRClassifier(80, 2, parliament="random", holdout=0.5, random_state=seed)
        model.fit(cells[drawn], labels)
        zeros, ones = (row_losses(model, cells, np.eye(2)[[label] * 50]) for label in (0, 1))
        risks = [np.mean((1 - chance) * zeros[loss] + chance * ones[loss]) for loss in zeros]
        trained = np.delete(np.arange(160), model.holdout_indices_)
        leaky = clopper_pearson((model.predict(cells[drawn]) != labels)[trained].sum(), 80, 0.1)
        bounds = [certify(model, loss, 0.1, allow_repeats=True).bound for loss in zeros]
        return [*bounds, leaky], [*risks, risks[0]]

    counts, allowed = violations(0.1, 400, study)
    assert (counts[:-1] <= allowed).all()
    assert counts[-1] > allowed


def test_coverage_of_the_learned_model():
    """Coin-flip labels, which it learns by heart. Scoring the training rows must fail."""

    def study(random, seed):
        rows, labels = random.random((70, 20)), random.integers(2, size=70)
        model = dbl.KNRClassifier(holdout=40, random_state=seed).fit(rows, labels)
        errors = np.delete(model.predict(rows) != labels, model.holdout_indices_).sum()
        return [model.certify(0.1).bound, clopper_pearson(errors, 30, 0.1)], [0.5] * 2

    (held_out, leaky), allowed = violations(0.1, 100, study)
    assert held_out <= allowed < leaky


def test_coverage_with_groups():
    """Each group has close rows and one coin-flip label. Ignoring the groups must fail."""

    def study(random, seed):
        groups = np.repeat(np.arange(40), 8)
        rows, labels = random.random((40, 2))[groups], random.integers(2, size=40)[groups]
        rows += 1e-4 * random.random(rows.shape)
        model = dbl.KNRClassifier(100, parliament="random", holdout=0.3, random_state=seed)
        return [
            model.fit(rows, labels, groups=given).certify(0.1).bound for given in (groups, None)
        ], [0.5] * 2

    (grouped, ungrouped), allowed = violations(0.1, 100, study)
    assert grouped <= allowed < ungrouped


def test_coverage_when_the_parliament_is_copied_from_the_rows():
    """The function recalls the label of a copied row. Counting every held-out row must fail."""

    def study(random, seed):
        labels = random.integers(2, size=100)
        names = [(f"row {i}", label) for i, label in enumerate(labels)]

        def distance(query, point):
            return 0 if query == point else 2 + (point[1] != query[1] and query in names[:20])

        model = dbl.KNRClassifier(
            n_neighbors=1, metric=distance, parliament=names[:20], holdout=0.6, random_state=seed
        )
        held = model.fit(names, labels).holdout_indices_
        leaky = clopper_pearson((model.predict(names) != labels)[held].sum(), len(held), 0.1)
        return [model.certify(0.1).bound, leaky], [0.5] * 2

    (guarded, leaky), allowed = violations(0.1, 100, study)
    assert guarded <= allowed < leaky


def test_rows_copied_into_the_parliament_are_not_counted():
    model = dbl.KNRClassifier(parliament=X[:100], random_state=0).fit(X, y)
    assert model.certify().n_samples == (model.holdout_indices_ >= 100).sum() < 50
    with pytest.raises(ValueError, match="coincides with a point of the parliament"):
        model.set_params(parliament=X).fit(X, y).certify()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(({"delta": delta}, "delta must be") for delta in [0, 1, -0.1, np.nan, "0.05"]),
        ({"loss": "hinge"}, "loss must be"),
        ({"method": "guess"}, "method must be"),
        ({"loss": "log"}, "floor goes with"),
        ({"floor": 0.1}, "floor goes with"),
        ({"loss": "log", "floor": 0}, "floor must be"),
    ],
)
def test_bad_requests(arguments, message):
    with pytest.raises(ValueError, match=message):
        dbl.KNRClassifier().fit(X, y).certify(**arguments)


def test_no_holdout_gives_no_certificate():
    with pytest.raises(
        ValueError, match=r"held out no rows.*holdout=0\.2.*every training row shapes"
    ):
        dbl.KNRClassifier(holdout=0).fit(X, y).certify()


@pytest.mark.parametrize("copied", [np.float32, lambda rows: rows.round(5)])
def test_rounded_copies_are_not_counted_either(copied):
    model = dbl.KNRClassifier(parliament=copied(X[:100]), random_state=0).fit(X, y)
    held, certificate = model.holdout_indices_, model.certify()
    assert certificate.n_uncounted == (held < 100).sum() > 0
    assert certificate.empirical == pytest.approx(1 - model.score(X[held], y[held]))
    assert f"not count {certificate.n_uncounted} of them" in " ".join(str(certificate).split())


def test_a_parliament_of_all_discrete_values_keeps_most_of_the_holdout(random):
    cells = random.integers(95, size=(1000, 1))
    model = dbl.KNRClassifier(parliament=np.arange(95)[:, None], random_state=0)
    assert (
        model.fit(cells, cells[:, 0] % 2).certify().n_samples
        == 100 - stats.hypergeom.isf(1e-6, 1000, 95, 100)
        > 70
    )


def test_groups_that_all_supplied_a_representative_give_no_certificate():
    model = dbl.KNRClassifier(parliament=X, random_state=0)
    model.fit(X.repeat(10, axis=0), y.repeat(10), groups=np.arange(5000) // 20)
    with pytest.raises(ValueError, match="coincides with a point of the parliament"):
        model.certify()


@pytest.mark.parametrize("stream", [np.random.RandomState, np.random.default_rng])
def test_the_holdout_is_not_the_users_own_sample_from_the_same_seed(stream):
    held = dbl.KNRClassifier(parliament="random", random_state=0).fit(X, y).holdout_indices_
    assert np.isin(stream(0).choice(500, 50, replace=False), held).sum() < 15


@pytest.mark.parametrize("width", [0, 1e-6])
def test_rounded_copies_are_noticed_beside_a_dense_clump(width, random):
    rows = np.where(random.random((500, 1)) < 0.6, 0.1 + width * X, X)
    exact, rounded = (
        dbl.KNRClassifier(parliament=rows[:200].astype(kind), holdout=0.3, random_state=0)
        .fit(rows, y)
        .certify()
        for kind in ("f8", "f4")
    )
    held = dbl.KNRClassifier(holdout=0.3, random_state=0).fit(rows, y).holdout_indices_
    outside = (np.abs(rows[held[held < 200]] - 0.1).max(axis=1) > 1e-3).sum()
    assert min(exact.n_uncounted, rounded.n_uncounted) >= outside > 10
