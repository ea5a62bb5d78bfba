"""Print the tables of docs/accuracy.md. Real data comes from the folder that DBL_DATA names.

Arguments select sections or data sets, and leave out the rest. --help lists them.
"""

import sys
from collections.abc import Callable, Collection

from benchmarks.contests import THREADS
from learning import (
    checkerboard,
    fit_costs,
    guarantees,
    kinds,
    large_data,
    raw_tables,
    sizes,
    small_tables,
)
from threadpoolctl import threadpool_limits

SECTIONS: dict[str, tuple[Collection[str], Callable[[list[str]], None]]] = {
    "tables": (raw_tables.SETS, raw_tables.report),
    "small": (small_tables.WORDS, small_tables.report),
    **{word: (kind.sets, kind.report) for word, kind in kinds.KINDS.items()},
}
"""The words that select a part of each section, and what reports those parts."""

FIXED_SECTIONS: dict[str, Callable[[], None]] = {
    "checkerboard": checkerboard.report,
    "growth": fit_costs.report_growth,
    "guarantees": guarantees.report,
    "large": large_data.report,
    "sizes": sizes.report,
    "faiss": fit_costs.report_beside_faiss,
}


def usage() -> str:
    lines = [f"{section}: {' '.join(parts)}" for section, (parts, _) in SECTIONS.items()]
    return "\n".join(["Name any of these sections, or of their parts.", *lines, *FIXED_SECTIONS])


def main(words: list[str]) -> None:
    if {"-h", "--help"} & set(words):
        print(usage())
        return
    known = {*SECTIONS, *FIXED_SECTIONS}.union(*(parts for parts, _ in SECTIONS.values()))
    if unknown := [word for word in words if word not in known]:
        sys.exit(f"Unknown: {' '.join(unknown)}. {usage()}")
    words = words or [*SECTIONS, *FIXED_SECTIONS]
    for section, (parts, report) in SECTIONS.items():
        if chosen := [part for part in parts if section in words or part in words]:
            print(f"\n## {section}")
            report(chosen)
    for section, report_all in FIXED_SECTIONS.items():
        if section in words:
            print(f"\n## {section}")
            report_all()


if __name__ == "__main__":
    with threadpool_limits(THREADS):
        main(sys.argv[1:])
