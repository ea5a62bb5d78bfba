"""Print the measurements of docs/guarantees.md, from the asv benchmarks."""

import timeit
from functools import partial

from benchmarks.guarantees import Cost, Letter, OutOfScope, Protein
from timing import print_header, print_row, print_tracked


def report() -> None:
    cases = [(Letter, ()), (Protein, ()), *((OutOfScope, (kind,)) for kind in OutOfScope.params[0])]
    print_tracked(cases, "Mean of 3 seeds")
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
