"""The rows of `make compare`, as asv benchmarks."""

from threadpoolctl import threadpool_limits

from .contests import THREADS
from .targets import ROWS


class Peers:
    param_names = ["work", "library"]
    params = [list(ROWS), ["dbl", "peer"]]
    timeout = 300

    def setup(self, work: str, library: str) -> None:
        contest = ROWS[work].make()
        self.run = contest.ours if library == "dbl" else contest.peer
        threadpool_limits(THREADS)

    def time_work(self, work: str, library: str) -> None:
        self.run()

    def peakmem_work(self, work: str, library: str) -> None:
        self.run()
