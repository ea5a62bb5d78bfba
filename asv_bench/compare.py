"""Time dbl and its peers side by side, check dbl's answers, and print the table.

An argument selects the rows whose names contain it.
"""

import sys

from benchmarks.contests import THREADS
from benchmarks.targets import ROWS, Row
from threadpoolctl import threadpool_limits
from timing import median_seconds, milliseconds, print_blas_kernels, print_header, print_row

import dbl


def compare(name: str, row: Row) -> None:
    try:
        contest = row.make()
    except NotImplementedError as reason:
        print_row(name, row.peer, "", "", "", row.target or "", f"skipped: {reason}")
        return
    with threadpool_limits(THREADS):
        contest.check(contest.ours())
        times = median_seconds({"ours": contest.ours, "peer": contest.peer, **contest.others})
    ours, peer = times.pop("ours"), times.pop("peer")
    notes = [f"{other}: {milliseconds(seconds)} ms" for other, seconds in times.items()]
    if row.target and peer / ours < row.target:
        notes.insert(0, "**missed**")
    cells = (milliseconds(peer), milliseconds(ours), f"{peer / ours:.2f}", row.target or "")
    print_row(name, row.peer, *cells, "; ".join(notes))


def main() -> None:
    dbl.show_config()
    print_header("Work, points x queries", "Peer", "Peer, ms", "dbl, ms", "Ratio", "Target", "Also")
    for name, row in ROWS.items():
        if all(word in name for word in sys.argv[1:]):
            compare(name, row)
    print_blas_kernels()


if __name__ == "__main__":
    main()
