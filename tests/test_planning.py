"""The choices behind algorithm="auto", on a simulated clock."""

import math

import numpy as np
import pytest

from dbl import _core, _planning
from dbl._planning import GraphPlan, TreePlan

POINTS = np.zeros(100_000)


class Machine:
    """A scan takes 1 ns for each point; a tree takes 1 us to add a point and `pace` to answer."""

    def __init__(self, monkeypatch, pace):
        self.now = 0.0
        self.pace = pace
        monkeypatch.setattr(_planning, "perf_counter", lambda: self.now)
        self.scan = Structure(self, 1e-9 * len(POINTS))
        self.plan = TreePlan(POINTS, self.scan, self.build_tree, lambda points: points, 48)

    def build_tree(self, points, threads):
        self.now += 1e-6 * len(points)
        return Structure(self, self.pace(len(points)))

    def answer(self, n_queries):
        queries = np.zeros(n_queries)
        searcher = self.plan.searcher(queries, 5, 1)
        searcher.search(queries, 5, 1)
        return searcher


class Structure:
    def __init__(self, machine, pace):
        self.machine, self.pace = machine, pace

    def search(self, queries, k, threads):
        self.machine.now += self.pace * len(queries)


PACES = {
    "prunes_well": lambda size: 1e-7 * math.log(size),
    "prunes_a_little": lambda size: 1e-7 * size**0.55,
    "prunes_too_little": lambda size: 1e-7 * size**0.7,
    "does_not_prune": lambda size: 2e-8 * size,
}


@pytest.mark.parametrize("n_queries", [10, 700, 3000, 20_000, 10**6])
@pytest.mark.parametrize("pace", PACES)
def test_a_batch_costs_little_more_than_the_better_choice(pace, n_queries, monkeypatch):
    machine = Machine(monkeypatch, PACES[pace])
    machine.answer(n_queries)
    assert machine.now <= 1.3 * min(1e-4 * n_queries, 0.1 + PACES[pace](len(POINTS)) * n_queries)


def test_single_queries_earn_a_tree_in_the_end(monkeypatch):
    machine = Machine(monkeypatch, PACES["prunes_well"])
    chosen = [machine.answer(1) for _ in range(3000)]
    assert chosen[0] is machine.scan
    assert chosen[-1] is not machine.scan


def test_a_tree_that_turns_slow_is_given_up(monkeypatch):
    machine = Machine(monkeypatch, PACES["prunes_well"])
    machine.answer(20_000).pace = 1e-3
    assert machine.answer(80_000) is machine.scan


def graph_plan(monkeypatch, nodes, table_seconds):
    """A walk takes 0.1 ms."""
    machine = Machine(monkeypatch, None)

    def build_table(k, seconds):
        machine.now += min(seconds, table_seconds)
        if seconds < table_seconds:
            raise _core.OutOfTime
        return f"table {k}"

    graph = (np.broadcast_to(0, nodes + 1), np.zeros(0), np.zeros(0))
    return machine, GraphPlan(machine.scan, build_table, 100, graph)


def test_the_graph_table_is_built_once_it_pays_and_then_kept(monkeypatch):
    machine, plan = graph_plan(monkeypatch, nodes=1000, table_seconds=0.001)
    requests = [(10, 5), (100, 5), (1, 3), (1, 6), (100, 6), (1000, 1000)]
    chosen = [plan.searcher(np.zeros(count), k, 1) for count, k in requests]
    assert chosen == [machine.scan, "table 5", "table 5", machine.scan, "table 6", machine.scan]


def test_a_table_that_proves_slow_costs_no_more_than_the_walks(monkeypatch):
    machine, plan = graph_plan(monkeypatch, nodes=1000, table_seconds=1000)
    assert all(plan.searcher(np.zeros(1000), 5, 1) is machine.scan for _ in range(10))
    assert machine.now < 10 * 1000 * 1e-4


def test_no_table_dwarfs_the_result(monkeypatch):
    machine, plan = graph_plan(monkeypatch, nodes=10**7, table_seconds=0)
    assert plan.searcher(np.zeros(10**6), 5, 1) is machine.scan
