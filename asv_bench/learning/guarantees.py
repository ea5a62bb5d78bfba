"""Print the measurements of docs/guarantees.md, from the asv benchmarks."""

import timeit
from functools import partial

from benchmarks.guarantees import Cost, Letter, OutOfScope, Protein
from timing import print_header, print_row


def report() -> None:
    print_header("Data", "Measure", "Mean of 3 seeds")
    cases = [(Letter, ()), (Protein, ()), *((OutOfScope, (kind,)) for kind in OutOfScope.params[0])]
    for kind, arguments in cases:
        benchmark = kind()
        benchmark.setup(*arguments)
        for name in (name for name in vars(kind) if name.startswith("track_")):
            value = getattr(benchmark, name)(*arguments)
            print_row(" ".join([kind.__name__, *arguments]), name[6:], f"{value:.4f}")
    _report_costs()


def _report_costs() -> None:
    names, sizes, methods = Cost.params
    print_header("Time over the plain answer's, on 1, 100 and all rows", *methods[1:])
    for name in names:
        benchmark = Cost()
        benchmark.setup(name, "all", "plain")
        calls = {method: benchmark.method(method) for method in methods if benchmark.method(method)}
        ratios: dict[str, list[str]] = {method: [] for method in methods}
        for size in sizes:
            X, number = (benchmark.X, 2) if size == "all" else (benchmark.X[:size], 30)
            rounds = [
                [timeit.timeit(partial(call, X), number=number) for call in calls.values()]
                for _ in range(9)
            ]
            seconds = dict(zip(calls, map(min, zip(*rounds, strict=True)), strict=True))
            for method in calls:
                ratios[method].append(f"{seconds[method] / seconds['plain']:.1f}")
        print_row(name, *(", ".join(ratios[method]) for method in methods[1:]))
