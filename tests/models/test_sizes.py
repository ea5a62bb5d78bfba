"""How many training points become representatives, and when the learner gives up."""

import numpy as np
import pytest
from scipy import sparse

import dbl
from dbl.models._learning.examples import Examples, Sizes
from dbl.models._learning.point_run import point_trials
from dbl.models._learning.real_points import learn_points
from dbl.models._learning.run import Hyperparameters
from dbl.models._learning.shortlists import Shortlists
from dbl.models._learning.tasks import ClassTask
from dbl.models._learning.trials import make_folds

MANHATTAN = dbl.metrics.Minkowski(1)
ROWS = 600
USUAL = ROWS // 10
SIZES = Sizes(16, USUAL, ROWS)


def fine_board(seed, count=ROWS):
    """Return clean data with more squares than a tenth of the rows can cover."""
    rows = np.random.default_rng(seed).random((count, 2))
    return rows, (6 * rows).astype(int).sum(axis=1) % 2


def noise(seed):
    random = np.random.default_rng(seed)
    return random.random((ROWS, 2)), random.integers(2, size=ROWS)


def fit(rows, labels, **settings):
    settings = {"metric": MANHATTAN, "random_state": 0, **settings}
    return dbl.KNRClassifier(**settings).fit(rows, labels)


def examples_of(rows, labels, groups=None, rival_error=None):
    count, random = len(labels), np.random.default_rng(0)
    weights = np.ones(count)
    task = ClassTask(sparse.csr_array(np.eye(2)[labels]), weights)
    rival = None if rival_error is None else np.full(count, rival_error)
    return Examples(rows, np.arange(count), weights, groups, task, random, 1, lambda _: None, rival)


@pytest.mark.parametrize("seed", range(3))
def test_p_grows_on_small_clean_data(seed):
    grown, usual = fit(*fine_board(seed)), fit(*fine_board(seed), n_representatives=USUAL)
    test = fine_board(9, 3000)
    assert len(grown.representatives_) >= 2 * USUAL
    assert grown.score(*test) > usual.score(*test) + 0.05


def test_p_grows_for_a_regressor():
    rows, _ = fine_board(0)
    model = dbl.KNRRegressor(metric=MANHATTAN, random_state=0)
    assert len(model.fit(rows, np.sin(20 * rows).prod(axis=1)).representatives_) > USUAL


@pytest.mark.parametrize("size", [40, USUAL, 400, ROWS])
def test_a_named_p_stays(size):
    assert len(fit(*fine_board(0), n_representatives=size, holdout=0).representatives_) == size


def test_a_named_k_stays_while_p_grows():
    model = fit(*fine_board(0), n_neighbors=5)
    assert len(model.representatives_) > USUAL
    assert model.n_neighbors_ == 5


@pytest.mark.parametrize("seed", range(3))
def test_p_does_not_grow_on_noise(seed):
    assert len(fit(*noise(seed)).representatives_) == USUAL


def test_p_does_not_grow_where_few_points_suffice():
    rows, labels = noise(0)
    assert len(fit(rows + 3 * labels[:, None], labels).representatives_) == USUAL


def test_p_stops_at_the_most():
    learned = learn_points(
        examples_of(*fine_board(0)), np.arange(ROWS), MANHATTAN, Sizes(16, USUAL, 200), None
    )
    assert len(learned.parliament) == 200


@pytest.mark.parametrize("copies", [1, 3])
def test_a_trial_cannot_read_the_labels_that_it_checks(copies):
    """Every row is a candidate, and so is each copy of it in its group."""
    groups, everyone = np.arange(ROWS) // copies, np.arange(ROWS)
    rows, labels = noise(0)
    examples = examples_of(rows[groups], labels[groups], groups if copies > 1 else None)
    lists = Shortlists(examples, MANHATTAN, everyone, 48, None)
    lists.add(everyone)
    trials = point_trials(lists, make_folds(examples.groups, everyone), 16, 0)
    assert trials.outcome(Hyperparameters(ROWS, 16)).errors.mean() > 0.47  # a guess errs by 0.5


def test_the_threads_change_no_bit_of_a_grown_model():
    rows, labels = fine_board(0)
    one, two = (fit(rows, labels, n_jobs=n) for n in (1, 2))
    np.testing.assert_array_equal(one.predict_proba(rows), two.predict_proba(rows))


def test_a_far_better_rival_wins_before_any_growth(monkeypatch):
    added, add = [], Shortlists.add
    monkeypatch.setattr(Shortlists, "add", lambda lists, new: added.extend(new) or add(lists, new))
    examples = examples_of(*fine_board(0), rival_error=0.05)
    assert learn_points(examples, np.arange(ROWS), MANHATTAN, SIZES, None) is None
    assert len(added) == USUAL


def test_growth_overtakes_a_rival_that_beats_the_usual_size():
    def learn(sizes):
        examples = examples_of(*fine_board(0), rival_error=0.35)
        return learn_points(examples, np.arange(ROWS), MANHATTAN, sizes, None)

    assert learn(Sizes(USUAL, USUAL, USUAL)) is None
    assert learn(SIZES) is not None


def test_rare_errors_are_no_reason_to_give_up():
    rows, labels = noise(0)
    examples = examples_of(rows + 3 * labels[:, None], labels, rival_error=0.0)
    assert learn_points(examples, np.arange(ROWS), MANHATTAN, SIZES, None) is not None
