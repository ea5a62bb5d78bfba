"""The parts of a composite estimator, at any depth."""

import dis
import inspect
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType
from typing import Any

from sklearn.frozen import FrozenEstimator


def is_estimator(part: Any) -> bool:
    return hasattr(type(part), "fit") and hasattr(type(part), "get_params")


def is_fitted(estimator: Any) -> bool:
    """Whether it has learned anything. check_is_fitted also passes steps that have no state."""
    parameters = estimator.get_params(deep=False)
    has_learned = any(
        name.endswith("_") and not name.startswith("_") and name not in parameters
        for name, value in getattr(estimator, "__dict__", {}).items()
        if value is not None and not (type(value) in (list, dict, set) and not value)
    )
    return has_learned or isinstance(estimator, FrozenEstimator)


def estimators_in(root: Any) -> Iterator[Any]:
    """Yield each estimator that is a parameter, a step, or something that their code refers to."""
    seen, pending = {id(root): root}, [root]
    while pending:
        part = pending.pop()
        if is_estimator(part):
            yield part
        for child in _children(part):
            if id(child) not in seen:
                seen[id(child)] = child
                pending.append(child)


def _children(part: Any) -> Iterable[Any]:
    if isinstance(part, Mapping):
        return part.values()
    if isinstance(part, list | tuple | set | frozenset):
        return part
    if isinstance(part, partial):
        return part.func, part.args, part.keywords
    if inspect.ismethod(part):
        return part.__func__, part.__self__, getattr(part.__self__, "__dict__", None)
    if isinstance(part, FunctionType):
        return _referred_to(part)
    if is_estimator(part) or (callable(part) and not isinstance(part, type)):
        methods = [vars(type(part)).get(name) for name in ("transform", "predict", "__call__")]
        return *getattr(part, "__dict__", {}).values(), *methods
    return ()


def _referred_to(function: FunctionType) -> list[Any]:
    """Return its defaults, its closure and, unless it is a library's, the globals that it reads."""
    values: list[Any] = [function.__defaults__, function.__kwdefaults__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # the variable has no value yet
            values.append(cell.cell_contents)
    codes = [function.__code__] * ("-packages" not in function.__code__.co_filename)
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
        names = (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
        values += map(function.__globals__.get, names)
    return values
