"""Values that are the user's: parameters, metrics, and the names of classes and columns."""

import math
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from importlib import import_module
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from scipy import sparse

from dbl import _core
from dbl._files import codecs as c
from dbl._inputs.arrow import arrow_as_numpy
from dbl._inputs.matrices import read_matrix
from dbl.metrics import Fitted, Metric, standardized, whitened
from dbl.metrics._base import BUILT_IN

_PLAIN_TYPES = (float, str, bytes, list, tuple, range, Decimal, date, datetime, time, timedelta)
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
_FITTED = {"standardized": standardized, "whitened": whitened}


def _write(value: Any, arrays: c.Arrays, name: str) -> Any:
    if isinstance(value, np.number | np.bool_ | np.character) and value.dtype.kind != "m":
        value = value.item()
    if (
        value is None
        or type(value) in (bool, int)
        or (type(value) is float and math.isfinite(value))
    ):
        return value
    # JSON would join two lone surrogates into one character.
    if type(value) is str and not any(0xD800 <= ord(symbol) < 0xE000 for symbol in value):
        return value
    return _TAGGED.write(arrow_as_numpy(value), arrays, name)


def _read(node: Any, arrays: c.Arrays) -> Any:
    c.require(type(node) is not list, "a list needs a type")
    return _TAGGED.read(node, arrays) if type(node) is dict else node


VALUE = c.Codec(_write, _read)
VALUES = c.sequence(VALUE)


def _write_record(field: Any, arrays: c.Arrays, name: str) -> Any:
    if type(field) is dict:
        return {key: _write_record(part, arrays, f"{name}.{key}") for key, part in field.items()}
    if type(field) is list:
        return VALUES.write(field, arrays, name)
    if isinstance(field, np.ndarray):
        return arrays.add(field, name)
    return "inf" if field == math.inf else field


def _read_record(node: Any, arrays: c.Arrays) -> Any:
    if type(node) is dict:
        return {key: _read_record(part, arrays) for key, part in node.items()}
    if type(node) is list:
        return list(VALUES.read(node, arrays))
    return math.inf if node == "inf" else arrays.by_name.get(node, node)


RECORD = c.Codec(_write_record, _read_record)
"""Of the core's records, which the core checks. A list in one holds a user's names."""


def metric_record(metric: Metric) -> dict[str, Any]:
    if type(metric) not in BUILT_IN.values():
        raise ValueError(
            f"a callable metric cannot be saved, since a model file holds no code: {metric!r}. "
            "Use a built-in metric, or pickle the model"
        )
    return metric._record()


def make_metric(record: dict[str, Any]) -> Metric:
    _core.check_metric(record)
    parameters = {key: value for key, value in record.items() if key != "type"}
    return BUILT_IN[record["type"]]._from_parameters(**parameters)


def _kind_of(value: Any) -> str:
    if type(value) in _PLAIN_TYPES:
        return type(value).__name__
    if type(value).__module__.startswith("pandas") and type(value).__name__ in _PANDAS:
        return type(value).__name__
    for kind, name in [
        (Mapping, "dict"),
        (Metric, "metric"),
        (Fitted, "fitted"),
        (np.random.RandomState, "random_state"),
        (np.random.Generator, "generator"),
        (np.datetime64 | np.timedelta64, "numpy_time"),
    ]:
        if isinstance(value, kind):
            return name
    if sparse.issparse(value):
        return "sparse"
    if hasattr(value, "__array__"):
        return "array" if np.asarray(value).dtype.kind in "biufmMSU" else "objects"
    if callable(value):
        raise ValueError(_no_code(value))
    raise ValueError(
        f"a model file cannot hold {value!r}, of type {type(value).__name__}; if it names "
        "a class, a column or a node, convert those to str"
    )


def _no_code(function: Any) -> str:
    return (
        f"a callable metric cannot be saved, since a model file holds no code: {function!r}. If "
        "the model's metric_ is a built-in one, call set_params(metric=model.metric_) first"
    )


def _split_fitted(metric: Fitted) -> tuple[str, float]:
    for name, family in _FITTED.items():
        if family().function is metric.function:
            return name, metric.share
    raise ValueError(_no_code(metric.function))


def _make_objects(shape: tuple[int, ...], items: tuple[Any, ...]) -> Any:
    return np.fromiter(items, object, len(items)).reshape(shape)


def _split_random_state(random: np.random.RandomState) -> Any:
    if random.get_state(legacy=False)["bit_generator"] != "MT19937":
        raise ValueError(
            "only a RandomState of MT19937 can be saved; set_params(random_state=None)"
        )
    return random.get_state()


def _make_random_state(state: Any) -> np.random.RandomState:
    # NumPy does not check the position, and would read beyond its array.
    c.require(len(state[1]) == 624 >= state[2] >= 0, "the state is not that of a generator")
    random = np.random.RandomState()
    random.set_state(state)
    return random


def _split_generator(random: np.random.Generator) -> Any:
    state = random.bit_generator.state
    if state["bit_generator"] not in _BIT_GENERATORS:
        raise ValueError("only NumPy's own generators can be saved; set_params(random_state=None)")
    return state


def _make_generator(state: Any) -> np.random.Generator:
    c.require(state["bit_generator"] in _BIT_GENERATORS, "the generator is unknown")
    # NumPy checks neither the position of MT19937 nor that of Philox, and would read beyond them.
    is_inside = 0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4
    c.require(is_inside, "the state is not that of a generator")
    bits = getattr(np.random, state["bit_generator"])()
    bits.state = state
    return np.random.Generator(bits)


def _one(codec: c.Codec, split: Any, make: Any) -> c.Codec:
    return c.record(make, lambda value: (split(value),), value=codec)


def _same(value: Any) -> Any:
    return value


def _moment(parse: Any) -> c.Codec:
    return c.record(
        lambda text, zone: parse(text) if zone is None else parse(text).astimezone(ZoneInfo(zone)),
        lambda moment: (moment.isoformat(), getattr(moment.tzinfo, "key", None)),
        value=c.TEXT,
        zone=c.optional(c.TEXT),
    )


def _pandas(name: str) -> Any:
    """Only a file with such names needs pandas."""
    return lambda *arguments: getattr(import_module("pandas"), name)(*arguments)


_PANDAS = {
    "Timestamp": _moment(_pandas("Timestamp")),
    "Timedelta": _one(VALUE, lambda span: span.to_timedelta64(), _pandas("Timedelta")),
    "Period": c.record(
        _pandas("Period"),
        lambda span: (span.start_time, span.freqstr),
        start=VALUE,
        frequency=c.TEXT,
    ),
    "Interval": c.record(_pandas("Interval"), left=VALUE, right=VALUE, closed=c.TEXT),
}
_TAGGED = c.union(
    _kind_of,
    float=_one(c.option("inf", "-inf", "nan"), repr, float),
    str=_one(
        c.sequence(c.count(0, 0x10FFFF)),
        lambda text: map(ord, text),
        lambda codes: "".join(map(chr, codes)),
    ),
    bytes=_one(c.TEXT, bytes.hex, bytes.fromhex),
    list=_one(VALUES, _same, list),
    tuple=_one(VALUES, _same, tuple),
    range=_one(VALUES, _same, list),
    dict=_one(c.sequence(VALUES), lambda mapping: mapping.items(), dict),
    Decimal=_one(c.TEXT, str, Decimal),
    date=_one(c.TEXT, date.isoformat, date.fromisoformat),
    time=_one(c.TEXT, time.isoformat, time.fromisoformat),
    timedelta=c.record(timedelta, days=VALUE, seconds=VALUE, microseconds=VALUE),
    datetime=_moment(datetime.fromisoformat),
    numpy_time=_one(c.ANY_ARRAY, np.atleast_1d, lambda array: array[0]),
    **_PANDAS,
    array=_one(c.ANY_ARRAY, np.asarray, _same),
    objects=c.record(
        _make_objects,
        lambda array: (np.shape(array), np.asarray(array).flat),
        shape=c.sequence(c.count()),
        items=VALUES,
    ),
    sparse=_one(c.csr(), lambda rows: read_matrix(rows, "a parameter"), _same),
    metric=_one(RECORD, metric_record, make_metric),
    fitted=c.record(
        lambda name, share: _FITTED[name](share),
        _split_fitted,
        name=c.option(*_FITTED),
        share=c.number(0, 1),
    ),
    random_state=_one(VALUE, _split_random_state, _make_random_state),
    generator=_one(VALUE, _split_generator, _make_generator),
)
