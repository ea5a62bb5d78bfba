"""Whether the rows of X and y are sure to match, judged by the shape of their task graphs.

Dask optimises a frame when it becomes an array, so two arrays from one merged or sorted frame each
repeat the merge. The two can order the rows differently, and in the same way on every pass, so no
test of the values would show it. Array operations put each row in a stated place, and are trusted.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from dask.core import get_dependencies
from dask.highlevelgraph import HighLevelGraph

Inputs = dict[Any, set[Any]]
"""This maps the key of each task to the keys of the tasks whose results it takes."""


def require_paired_rows(X_graph: Any, y_graph: Any, has_array: bool, name: str = "y") -> None:
    """Raise if X or y reorders rows in a step that the other does not share.

    A graph is None for data that is not Dask's. ``has_array`` says that X or y is a Dask array.
    Another argument of a fit, of another ``name``, may take the place of y.
    """
    X_tasks, y_tasks = _frame_tasks(X_graph), _frame_tasks(y_graph)
    sides = [_Steps(X_tasks, shared=y_tasks), _Steps(y_tasks, shared=X_tasks)]
    # A merge with a table of one partition orders the rows within each partition of the other
    # table, and Dask may cut that table in one way for X and in another for y.
    are_merged_apart = (
        has_array
        and any(side.combines_with_one_partition(least_partitions=2) for side in sides)
        and all(side.combines_with_one_partition(least_partitions=1) for side in sides)
    )
    if are_merged_apart or any(side.exchanges_rows() for side in sides):
        raise ValueError(
            f"X and {name} come from frames that are sorted, merged, shuffled or otherwise "
            "combined on their own, so their rows may not match; pass columns of one data frame, "
            "not arrays made from them, or persist that frame first"
        )


def _frame_tasks(graph: Any) -> Inputs:
    """Return the tasks of the layers that depend on no other, as all of a frame's do."""
    inputs: Inputs = {}
    graph = HighLevelGraph.merge(graph or {})  # A plain dict becomes one layer.
    for name, layer in graph.layers.items():
        if not graph.dependencies[name]:
            tasks = dict(layer)
            for key, task in tasks.items():
                _add_task(inputs, key, task, get_dependencies(tasks, key))
    return inputs


def _add_task(inputs: Inputs, key: Any, task: Any, needed: set[Any]) -> None:
    """Add a task. If Dask fused it from several, add those, as a merge may be among them."""
    fused = {
        inner_key: inner
        for argument in getattr(task, "args", ())
        if isinstance(argument, Mapping)
        for inner_key, inner in argument.items()
        if hasattr(inner, "dependencies")
    }
    used = {dependency for inner in fused.values() for dependency in inner.dependencies}
    inputs[key] = fused.keys() - used or needed
    for inner_key, inner in fused.items():
        _add_task(inputs, inner_key, inner, set(inner.dependencies))


def _step_and_index(key: Any) -> tuple[Any, tuple[Any, ...]]:
    """Split a key. A partition's key is ``(step, number)``, and a lone task's key has no number."""
    return (key[0], key[1:]) if isinstance(key, tuple) else (key, ())


class _Steps:
    """The tasks that only one of X and y needs, grouped into steps of one task a partition."""

    def __init__(self, inputs: Inputs, shared: Inputs) -> None:
        self._inputs: Inputs = {}
        self._partitions = Counter(_step_and_index(key)[0] for key in inputs)
        # A disk shuffle has new inner keys in each graph, so the walk stops at any shared key.
        pending = inputs.keys() - set().union(*inputs.values())
        while pending:
            key = pending.pop()
            if key in inputs and key not in shared and key not in self._inputs:
                self._inputs[key] = inputs[key]
                pending |= inputs[key]

    def exchanges_rows(self) -> bool:
        """Tell whether some step may deal the rows of several partitions out to several others.

        Cutting or joining partitions in order never gives two results two sources in common.
        """
        takers: dict[tuple[Any, Any], list[Any]] = defaultdict(list)
        for key in self._inputs:
            step, index = _step_and_index(key)
            if len(sources := self._sources(key)) < 2:
                continue
            rivals = Counter(other for source in sources for other in takers[step, source])
            # A shuffle on disk or between workers moves its rows outside the graph, which shows
            # only a lone task that waits for all the partitions.
            if not index or max(rivals.values(), default=0) > 1:
                return True
            for source in sources:
                takers[step, source].append(key)
        return False

    def combines_with_one_partition(self, least_partitions: int) -> bool:
        """Tell whether a step of at least so many partitions also reads a one-partition table."""
        return any(
            len(needed) > 1
            and self._count(key) >= least_partitions
            and any(self._count(other) == 1 for other in needed)
            for key, needed in self._inputs.items()
        )

    def _sources(self, key: Any) -> set[Any]:
        """Return the nearest earlier partitions that this task may take its rows from."""
        needed = self._inputs.get(key)
        if not needed or any(self._continues(key, other) for other in needed):
            return {key}
        return set().union(*map(self._sources, needed))

    def _continues(self, key: Any, earlier: Any) -> bool:
        """Tell whether a task works on one partition, or adds to a total of its own step.

        Its other inputs are then statistics, such as a mean, or the edges of its neighbours.
        """
        (step, index), (earlier_step, earlier_index) = map(_step_and_index, (key, earlier))
        is_same_partition = index == earlier_index and self._count(key) == self._count(earlier)
        return is_same_partition or step == earlier_step

    def _count(self, key: Any) -> int:
        """Return the number of partitions in this task's step."""
        return self._partitions[_step_and_index(key)[0]]
