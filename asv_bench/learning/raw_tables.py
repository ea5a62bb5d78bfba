"""dbl beside LightGBM and CatBoost, on frames with text columns and gaps."""

from dataclasses import replace
from functools import partial
from statistics import fmean, geometric_mean
from typing import NamedTuple

from benchmarks.contests import THREADS
from benchmarks.datasets import Dataset, load_table
from timing import median_seconds, milliseconds, print_header, print_row

from . import peers
from .cells import COST_TITLES, bold_if, costs, percent, significant
from .measures import SEEDS, Figures, mean_figures, measure, measure_dbl

REGRESSIONS = ["ames_housing", "california_housing", "diamonds", "bike_sharing", "abalone"]
SETS = ["adult", "bank_marketing", "credit_scoring", *REGRESSIONS]
PREDICT_TURNS = 5


class Score(NamedTuple):
    """A model's figures on a table, and the loss by which it is ranked: log loss or RMSE."""

    loss: float
    figures: Figures


def score(runs: list[Figures]) -> Score:
    losses = [run.error**0.5 if run.log_loss is None else run.log_loss for run in runs]
    return Score(fmean(losses), mean_figures(runs))


def compare(data: Dataset) -> dict[str, Score]:
    """All models are fitted first, and then take turns to predict."""
    filled = peers.without_category_gaps(data)
    lightgbm, catboost = peers.lightgbm(data), peers.catboost(filled)
    ours = {f"dbl {seed}": data.model(seed) for seed in SEEDS}
    runs = {name: measure_dbl(model, data) for name, model in ours.items()}
    runs |= {"LightGBM": measure(lightgbm, data), "CatBoost": measure(catboost, filled)}
    jobs = {name: partial(model.predict, data.X_test) for name, model in ours.items()}
    jobs["LightGBM"] = partial(lightgbm.predict, data.X_test)
    jobs["CatBoost"] = partial(catboost.predict, filled.X_test, thread_count=THREADS)
    for name, seconds in median_seconds(jobs, PREDICT_TURNS).items():
        runs[name] = replace(runs[name], predict_seconds=seconds)
    our_score = score([runs.pop(name) for name in ours])
    return {"dbl": our_score} | {name: score([run]) for name, run in runs.items()}


def print_scores(name: str, scores: dict[str, Score]) -> None:
    best = min(loss for loss, _ in scores.values())
    for model, (loss, figures) in scores.items():
        print_row(
            f"`{name}`" if model == "dbl" else "",
            model,
            bold_if(loss == best, significant(loss, 4)),
            "" if name in REGRESSIONS else percent(figures.error),
            percent(figures.certificate),
            *costs(figures),
        )


def print_summary(tables: dict[str, dict[str, Score]]) -> None:
    fit, predict = {}, {}
    print_header("Model", "Loss / LightGBM's", "At worst", "Fit in all, s", "Predict in all, ms")
    for model in ("dbl", "LightGBM", "CatBoost"):
        ratios = {name: row[model].loss / row["LightGBM"].loss for name, row in tables.items()}
        worst = max(ratios, key=ratios.__getitem__)
        fit[model] = sum(row[model].figures.fit_seconds for row in tables.values())
        predict[model] = sum(row[model].figures.predict_seconds for row in tables.values())
        print_row(
            model,
            f"{geometric_mean(ratios.values()):.3f}",
            "" if model == "LightGBM" else f"{ratios[worst]:.3f}, `{worst}`",
            f"{fit[model]:.1f}",
            milliseconds(predict[model]),
        )
    print(
        f"\ndbl fits in {fit['dbl'] / fit['CatBoost']:.2f} times CatBoost's time, and predicts in "
        f"{predict['dbl'] / predict['LightGBM']:.2f} times LightGBM's."
    )


def report(names: list[str]) -> None:
    print_header("Data", "Model", "Log loss or RMSE", "Error", "Certificate", *COST_TITLES)
    tables = {}
    for name in names:
        try:
            data = load_table(name, is_regression=name in REGRESSIONS)
        except NotImplementedError as reason:
            print_row(f"`{name}`", f"skipped: {reason}")
            continue
        tables[name] = compare(data)
        print_scores(name, tables[name])
    if tables:
        print_summary(tables)
