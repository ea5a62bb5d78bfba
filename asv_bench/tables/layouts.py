"""The tables that say more than a benchmark's own figures: targets, winners and summaries."""

from collections.abc import Callable
from statistics import fmean, geometric_mean

import numpy as np
from benchmarks import accuracy, sizes, speed
from benchmarks.contests.targets import ROWS
from benchmarks.measurement import Figures, Measurement
from benchmarks.small_datasets import SUITES

from .markdown import SKIPPED, cells, plain, significant, table
from .results import Results

COSTS = {name: accuracy.COLUMNS[name] for name in ("kilobytes", "fit", "predict", "latency")}
COST_TITLES = [column.title for column in COSTS.values()]
CUSHION = 0.005
"""It is added to both errors of a small table, so that an error of 0 does not decide a mean."""

ByData = dict[str, dict[str, Figures]]
"""The figures of each data set, by model."""


def peers(kind: type[Measurement], results: Results) -> str:
    rows = []
    for (work,), figures in results.items():
        row, shown = ROWS[work], cells(figures, kind.columns)
        if figures and row.target and figures["ratio"] < row.target:
            shown[2] = f"**{shown[2]}**"
        rows.append([work, row.peer, row.target or "", *shown])
    return table(
        [*kind.param_names, "Peer", "Target", *(c.title for c in kind.columns.values())], rows
    )


def fresh_splits(kind: type[Measurement], results: Results) -> str:
    rows = []
    for (name,), figures in results.items():
        description, peer = accuracy.STRONGEST_PEERS[name]
        rows.append([f"`{name}`, {description}", peer, *cells(figures, kind.columns)])
    return table(["Data", "Strongest peer", *(own.title for own in kind.columns.values())], rows)


def comparison(kind: type[Measurement], results: Results) -> str:
    """Bold marks the least error, or for a regression the least RMSE."""
    rows = []
    for name, models in _by_data(results).items():
        best = min(models.values(), key=_rank, default=None)
        for model, figures in models.items():
            error = _error(figures)
            rows.append(
                [
                    f"`{name}`" if model == "dbl" else "",
                    model,
                    f"**{error}**" if error == _error(best) else error,
                    significant(figures["log_loss"]) if "log_loss" in figures else "",
                    *cells(figures, COSTS),
                ]
            )
        if not models:
            rows.append([f"`{name}`", SKIPPED])
    return table(["Data", "Model", "Error or RMSE", "Log loss", *COST_TITLES], rows)


def raw_tables(kind: type[Measurement], results: Results) -> str:
    tables, rows = [models for models in _by_data(results).values() if models], []
    for model in kind.params[1] if tables else []:
        ratios = [_loss(own[model]) / _loss(own["LightGBM"]) for own in tables]
        rows.append(
            [
                model,
                f"{geometric_mean(ratios):.3f}",
                f"{max(ratios):.3f}",
                *_mean_costs(tables, model),
            ]
        )
    summary = table(["Mean of the tables", "Loss over LightGBM's", "At worst", *COST_TITLES], rows)
    return f"{summary}\n\n{comparison(kind, results)}"


def small_tables(kind: type[Measurement], results: Results) -> str:
    tables, rows = {name: models for name, models in _by_data(results).items() if models}, []
    for suite, names in SUITES.items():
        own = [tables[name] for name in names if name in tables]
        for peer in kind.params[1][1:] if own else []:
            ours, theirs = (
                np.array([row[model]["error"] for row in own]) for model in ("dbl", peer)
            )
            ratio, is_decided = (
                geometric_mean((ours + CUSHION) / (theirs + CUSHION)),
                ~np.isclose(ours, theirs),
            )
            wins = (np.sum(is_decided & is_won) for is_won in (ours < theirs, ours > theirs))
            rows.append([suite, len(own), peer, f"{ratio:.3f}", *wins])
    costs = ([model, *_mean_costs([*tables.values()], model)] for model in kind.params[1] if tables)
    titles = ["Suite", "Tables", "Peer", "dbl's error over the peer's", "dbl wins", "Peer wins"]
    return f"{table(titles, rows)}\n\n{table(['Mean of a fold', *COST_TITLES], costs)}"


def budgets(kind: type[Measurement], results: Results) -> str:
    rows = (
        [name, f"{sizes.BUDGETS[name]:,}", *cells(figures, kind.columns)]
        for (name,), figures in results.items()
    )
    return table(["Data", "`max_bytes`", *(own.title for own in kind.columns.values())], rows)


def _by_data(results: Results) -> ByData:
    found: ByData = {name: {} for name, _ in results}
    for (name, model), figures in results.items():
        if figures:
            found[name][model] = figures
    return found


def _rank(figures: Figures) -> float:
    return figures.get("rmse", figures["error"])


def _loss(figures: Figures) -> float:
    return figures["rmse"] if "rmse" in figures else figures["log_loss"]


def _error(figures: Figures) -> str:
    if "rmse" in figures:
        return significant(figures["rmse"], 4)
    return f"{significant(100 * figures['error'])}%"


def _mean_costs(tables: list[dict[str, Figures]], model: str) -> list[str]:
    return cells({name: fmean(own[model][name] for own in tables) for name in COSTS}, COSTS)


LAYOUTS: dict[type[Measurement], Callable[[type[Measurement], Results], str]] = {
    speed.Peers: peers,
    accuracy.FreshSplits: fresh_splits,
    accuracy.Tables: raw_tables,
    accuracy.SmallTables: small_tables,
    sizes.Budgets: budgets,
}


def lay_out(kind: type[Measurement], results: Results) -> str:
    usual = comparison if kind.columns is accuracy.COLUMNS else plain
    return LAYOUTS.get(kind, usual)(kind, results)
