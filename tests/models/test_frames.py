"""The default model on raw frames."""

import io
import pickle
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from samples import as_records, blobs, customers, violations, words
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import dbl

FRAME, SCORES = customers(1000)
NEW, NEW_SCORES = customers(1000, seed=1)
LABELS = SCORES > 0
SETTINGS = [{}, {"n_representatives": 60}]


def fit(frame, labels=LABELS, **settings):
    return dbl.KNRClassifier(random_state=0, **settings).fit(frame, labels)


@cache
def default():
    return fit(FRAME)


def test_every_kind_of_column_is_used_and_no_other():
    regressor = dbl.KNRRegressor(random_state=0).fit(FRAME, SCORES)
    assert regressor.score(NEW, NEW_SCORES) > 0.97
    assert default().score(NEW, NEW_SCORES > 0) > 0.9
    importances = pd.Series(regressor.feature_importances_, regressor.feature_names_in_)
    assert importances.sum() == pytest.approx(1)
    assert importances[["age", "plan", "day", "note"]].min() > 0.05
    assert importances[["id", "is_new", "noise"]].max() < 0.01


@pytest.mark.parametrize(
    "settings", [{"n_representatives": 60}, {"n_neighbors": 1}, {"rank": "auto"}]
)
def test_named_settings_take_a_raw_frame_too(settings):
    model = fit(FRAME, **settings)
    assert model.chambers_.max() == 0
    assert model.feature_importances_.shape == model.center_.shape == (7,)
    assert model.components_.shape == (model.representatives_.shape[1], 7)
    assert model.score(NEW, NEW_SCORES > 0) > 0.7


def with_other_types(frame):
    plans = pd.Categorical(frame.plan, ["Größe", "unused", "Café", "Basic"])
    return frame.assign(
        age=frame.age.astype("Int16"),
        plan=plans,
        is_new=frame.is_new.astype("category"),
        day=frame.day.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
    )


FORMS = {
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "arrow dictionaries": lambda frame: pa.RecordBatch.from_pandas(with_other_types(frame)),
    "other types": with_other_types,
    "polars of other types": lambda frame: pl.from_pandas(with_other_types(frame)),
    "objects": lambda frame: frame.astype(object).assign(
        day=frame.day.dt.date, noise=list(map(Decimal, frame.noise))
    ),
    "text": lambda frame: pd.read_csv(
        io.StringIO(frame.to_csv(index=False, na_rep="?")), dtype=str
    ),
    "case and blanks": lambda frame: frame.assign(
        plan=frame.plan.where(frame.is_new, " " + frame.plan.map(str.upper, na_action="ignore")),
        note=frame.note.str.title(),
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_container_changes_no_bit(form):
    other, expected = FORMS[form](FRAME), default().predict_proba(FRAME)
    assert_array_equal(default().predict_proba(other), expected)
    model = fit(other)
    assert_array_equal(model.predict_proba(FRAME), expected)
    assert model.certify() == default().certify()
    with pytest.raises(ValueError, match="fitted on these rows"):
        dbl.bounds.holdout(default(), other, LABELS)


@pytest.mark.parametrize("convert", [pd.DataFrame.to_numpy, lambda frame: frame.values.tolist()])
def test_a_table_of_objects_needs_no_names(convert):
    assert_array_equal(
        fit(convert(FRAME)).predict_proba(convert(NEW)), default().predict_proba(NEW)
    )


@pytest.mark.parametrize(
    "model", [dbl.KNRClassifier(), dbl.KNRClassifier(60), dbl.KNNClassifier()], ids=repr
)
def test_predict_takes_dicts(model):
    frame = FRAME[["is_new", "noise"]] if isinstance(model, dbl.KNNClassifier) else FRAME
    expected, records = model.fit(frame, LABELS).predict_proba(frame), frame.to_dict("records")
    assert_array_equal(model.predict_proba(records), expected)
    assert_array_equal(model.predict_proba(frame.to_dict("list")), expected)
    reordered = dict(reversed(records[3].items()), unused="anything")
    assert_array_equal(model.predict_proba(reordered), expected[3:4])
    np.testing.assert_allclose(model.predict_proba(as_records(frame)), expected, atol=1e-5)


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("has_gaps", [True, False])
def test_an_unseen_category_is_a_missing_one(has_gaps, settings):
    model = fit(FRAME if has_gaps else FRAME.fillna({"plan": "Other"}), **settings)
    missing = model.predict_proba(NEW.assign(plan=None))
    for unseen in ("unheard of", 17, "2020-01-01"):
        assert_array_equal(model.predict_proba(NEW.assign(plan=unseen)), missing)
    assert not np.allclose(model.predict_proba(NEW.assign(plan="Basic")), missing)


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("columns", [2, 4, 150])
def test_gaps_in_a_plain_array(columns, settings, random):
    rows, labels = blobs(1000, 2, columns)
    gappy = np.where(random.random(rows.shape) < 0.1, np.nan, rows)
    for seen in (rows, gappy):
        assert fit(seen[:700], labels[:700], **settings).score(gappy[700:], labels[700:]) > 0.85


def test_no_identifier_or_rare_value_is_stored(random):
    accounts, rare = random.integers(10**9, 10**10, len(FRAME)), "Zanzibar"
    frame = FRAME.assign(account=accounts, plan=FRAME.plan.where(FRAME.index > 1, rare))
    model, file = fit(frame), io.BytesIO()
    model.save(file)
    for content in (file.getvalue(), pickle.dumps(model)):
        for text in [rare, rare.lower(), *frame.id[:50], *frame.note[:50]]:
            assert text.encode() not in content
            assert text.encode("utf-32-le") not in content
        assert not any(np.float64(account).tobytes() in content for account in accounts)
    anonymous = frame.assign(id="nobody", plan=frame.plan.replace(rare, None))
    assert_array_equal(model.predict_proba(frame), model.predict_proba(anonymous))


def test_a_long_run_of_digits_is_an_identifier(random):
    parcels = list(map("".join, random.choice(list("123456789"), (len(FRAME), 30))))
    frame = FRAME.assign(parcel=parcels)
    model = fit(frame)
    assert_array_equal(model.predict_proba(frame), model.predict_proba(frame.assign(parcel=None)))


@pytest.mark.parametrize("powers", [(21, 25), (19, 21)])
def test_amounts_too_long_to_read_are_no_identifiers(powers, random):
    amounts = [str(int(10**power)) for power in random.uniform(*powers, len(FRAME))]
    with pytest.raises(ValueError, match="'wei' of X holds numbers"):
        fit(FRAME.assign(wei=amounts))


def test_a_value_of_one_group_is_an_identifier(random):
    patients = np.arange(len(FRAME)) // 20
    frame = FRAME[["age", "plan", "noise"]].assign(patient=[f"p{number}" for number in patients])
    model = dbl.KNRClassifier(random_state=0).fit(
        frame, random.integers(2, size=50)[patients], groups=patients
    )
    assert_array_equal(model.predict_proba(frame), model.predict_proba(frame.assign(patient=None)))


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("columns", [list(FRAME), ["noise", "is_new", "number"]])
def test_held_out_cells_shape_nothing(columns, settings):
    frame = FRAME.assign(number=SCORES)[columns].astype(object)
    model, changed, labels = fit(frame, **settings), frame.copy(), LABELS.copy()
    held = model.holdout_indices_
    changed.iloc[held], labels[held] = "something else", ~labels[held]
    assert_array_equal(
        fit(changed, labels, **settings).predict_proba(frame), model.predict_proba(frame)
    )


def test_the_certificate_is_of_the_model_that_predicts():
    model = default()
    held = FRAME.iloc[model.holdout_indices_], LABELS[model.holdout_indices_]
    assert model.certify().empirical == pytest.approx(1 - model.score(*held))
    brier = np.mean((model.predict_proba(held[0])[:, 1] - held[1]) ** 2)
    assert model.certify(loss="brier").empirical == pytest.approx(brier)


def test_certificates_of_raw_frames_hold_unless_the_encoder_saw_the_holdout():
    def bounds_and_risk(random, seed):
        frame = pd.DataFrame({"town": [f"t{n}" for n in random.integers(150, size=200)]})
        frame = frame.assign(a=random.random(200), b=random.random(200))
        coins = pd.Series(random.integers(2, size=200))
        leaky = frame.assign(town=coins.groupby(frame.town).transform("mean"))
        models = (dbl.KNRClassifier(holdout=0.4, random_state=seed, n_jobs=1) for _ in range(2))
        bounds = [
            model.fit(X, coins).certify(0.2).bound
            for model, X in zip(models, (frame, leaky), strict=True)
        ]
        return np.array(bounds), np.full(2, 0.5)

    (honest, leaky), allowed = violations(0.2, 30, bounds_and_risk)
    assert honest <= allowed < leaky


@pytest.mark.parametrize("wrap", [lambda model: model, dbl.Certified])
def test_copies_in_another_spelling_are_copies(wrap, random):
    frame, coins = FRAME[:200], random.integers(2, size=200)
    loud = frame.assign(
        id=NEW.id[:200], note=frame.note.str.upper() + "\ufeff", day=frame.day.astype(str)
    )
    model = wrap(dbl.KNRClassifier(random_state=0)).set_params(holdout=0.3)
    certificate = model.fit(pd.concat([frame, loud]), np.tile(coins, 2)).certify(delta=0.001)
    assert certificate.bound >= 0.5
    assert certificate.n_repeats > 0
    with pytest.raises(ValueError, match="fitted on these rows"):
        dbl.bounds.holdout(model.fit(frame, coins), frame.to_dict("records"), coins)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([[1, 2]] * 1000, "column 'odd' of X cannot be read.*not list"),
        ([object()] * 1000, "column 'odd' of X cannot be read.*not object"),
        (np.ones(1000, complex), "column 'odd' of X cannot be read"),
        (np.where(np.arange(1000) == 7, np.inf, 0), "column 'odd' of X has inf in row 7"),
        (FRAME.day.dt.strftime("%d/%m/%Y"), "column 'odd' of X holds dates such as"),
        (FRAME.day.dt.strftime("%B %d, %Y"), "column 'odd' of X holds dates such as"),
        ([f"${1000 * n:,}" for n in range(1000)], "column 'odd' of X holds numbers such as"),
    ],
)
def test_a_column_that_cannot_be_read_is_named(column, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(FRAME.assign(odd=column))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (NEW.assign(age="12,5"), "column 'age' of X has '12,5' in row 0.*numbers"),
        (NEW.assign(day=3), "column 'day' of X has a number in row 0.*dates"),
        (NEW[NEW.columns[::-1]], "same order"),
        ({"age": 5}, "X has no column 'id'"),
        ([NEW.iloc[0].to_dict(), {}], r"X\[1\] has no column 'id'"),
    ],
)
def test_rows_that_do_not_fit_the_model_are_refused(rows, message):
    with pytest.raises(ValueError, match=message):
        default().predict(rows)


def test_tiny_and_constant_frames():
    few = pd.DataFrame({"colour": ["red", "blue"] * 4, "size": [1.0] * 8})
    assert fit(few, [0, 1] * 4).predict(few[:2]).tolist() == [0, 1]
    constant = pd.DataFrame({"a": "x", "b": None, "c": 1}, range(200))
    assert fit(constant, np.arange(200) < 150).predict_proba(constant[:1])[0, 1] == pytest.approx(
        0.75, abs=0.05
    )
    assert fit(np.c_[SCORES, FRAME.noise, 0 * SCORES], holdout=0).chambers_.max() > 0
    assert default().predict(NEW[:0]).shape == (0,)


def test_dask_takes_raw_frames():
    dd = pytest.importorskip("dask.dataframe")
    parts = dd.from_pandas(FRAME, npartitions=3), dd.from_pandas(pd.Series(LABELS), npartitions=3)
    whole = dbl.dask.fit(dbl.KNRClassifier(random_state=0), *parts)
    assert_array_equal(whole.predict_proba(NEW), default().predict_proba(NEW))
    sampled = dbl.dask.fit(dbl.KNRClassifier(random_state=0), *parts, sample_size=700)
    assert sampled.score(NEW, NEW_SCORES > 0) > 0.7


@pytest.mark.parametrize("wrap", [lambda model: model, dbl.Certified])
def test_strings_in_another_case_are_copies(wrap, random):
    texts, coins = words(random, 300, "abcdefghijklmnop", 12, 12), random.integers(2, size=300)
    spellings = [
        [respell(text) for text in texts] for respell in (str, str.upper, str.title, " {}".format)
    ]
    model = wrap(dbl.KNRClassifier(random_state=0))
    assert model.fit(np.ravel(spellings), np.tile(coins, 4)).certify().bound >= 0.5
    model.fit(texts * 4, np.tile(coins, 4))
    assert dbl.bounds.holdout(model, spellings[1], coins).bound >= 0.5


@pytest.mark.parametrize("wrap", [lambda model: model, dbl.Certified])
def test_dicts_cannot_hide_training_rows_behind_a_pipeline(wrap):
    model = wrap(make_pipeline(dbl.KNRClassifier(random_state=0))).fit(FRAME, LABELS)
    with pytest.raises(TypeError, match="pass a data frame"):
        dbl.bounds.holdout(model, FRAME.to_dict("records"), LABELS)


def test_one_column_of_categories():
    colours = pd.DataFrame({"colour": ["green", "red", "blue"] * 100})
    model = fit(colours, colours.colour == "green")
    assert model.predict({"colour": "GREEN "}).tolist() == [True]
    assert model.predict({"colour": ["RED", "Green"]}).tolist() == [False, True]


def test_identifiers_hide_no_copies_even_with_a_placeholder_or_behind_a_pipeline(random):
    sources = np.repeat(np.arange(60), 8)
    frame = pd.DataFrame(random.standard_normal((60, 8))[sources]).add_prefix("x")
    frame["id"] = np.where(random.random(480) < 0.03, "unknown", NEW.id[:480])
    coins, some = random.integers(2, size=60)[sources], random.permutation(480)[:240]
    assert fit(frame, coins).certify().bound >= 0.5
    pipeline = make_pipeline(dbl.KNRClassifier(random_state=0)).fit(frame, coins)
    assert dbl.bounds.holdout(pipeline, frame.iloc[some], coins[some]).bound >= 0.5
    as_dicts = make_pipeline(FunctionTransformer(lambda rows: rows.to_dict("records")), pipeline[0])
    assert dbl.bounds.holdout(as_dicts, frame.iloc[some], coins[some]).bound >= 0.5
