"""Values that are the user's: parameters, and the names of classes and columns."""

import math
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from importlib import import_module
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from scipy import sparse

from dbl._files import codecs as c
from dbl._files.geometry import METRIC
from dbl._inputs.matrices import read_matrix
from dbl.metrics import Fitted, Metric, standardized, whitened

_PLAIN_TYPES = (float, str, bytes, list, tuple, range, Decimal, date, datetime, time, timedelta)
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
    if type(value) is str and not any(0xD800 <= ord(own) < 0xE000 for own in value):
        return value
    return _TAGGED.write(value, arrays, name)


def _read(node: Any, arrays: c.Arrays) -> Any:
    c.require(type(node) is not list, "a list needs a type")
    return _TAGGED.read(node, arrays) if type(node) is dict else node


VALUE = c.Codec(_write, _read)
VALUES = c.sequence(VALUE)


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
        "a class or a column, convert those with .astype(str)"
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


def _one(codec: c.Codec, split: Any, make: Any) -> c.Codec:
    return c.record(make, lambda own: (split(own),), value=codec)


def _same(value: Any) -> Any:
    return value


def _moment(parse: Any) -> c.Codec:
    return c.record(
        lambda text, zone: parse(text) if zone is None else parse(text).astimezone(ZoneInfo(zone)),
        lambda own: (own.isoformat(), getattr(own.tzinfo, "key", None)),
        value=c.TEXT,
        zone=c.optional(c.TEXT),
    )


def _pandas(name: str) -> Any:
    """Only a file with such names needs pandas."""
    return lambda *arguments: getattr(import_module("pandas"), name)(*arguments)


_PANDAS = {
    "Timestamp": _moment(_pandas("Timestamp")),
    "Timedelta": _one(VALUE, lambda own: own.to_timedelta64(), _pandas("Timedelta")),
    "Period": c.record(
        _pandas("Period"), lambda own: (own.start_time, own.freqstr), start=VALUE, frequency=c.TEXT
    ),
    "Interval": c.record(_pandas("Interval"), left=VALUE, right=VALUE, closed=c.TEXT),
}
_TAGGED = c.union(
    _kind_of,
    float=_one(c.option("inf", "-inf", "nan"), repr, float),
    str=_one(
        c.sequence(c.count(0, 0x10FFFF)),
        lambda own: map(ord, own),
        lambda own: "".join(map(chr, own)),
    ),
    bytes=_one(c.TEXT, bytes.hex, bytes.fromhex),
    list=_one(VALUES, _same, list),
    tuple=_one(VALUES, _same, tuple),
    range=_one(VALUES, _same, list),
    dict=_one(c.sequence(VALUES), lambda own: own.items(), dict),
    Decimal=_one(c.TEXT, str, Decimal),
    date=_one(c.TEXT, date.isoformat, date.fromisoformat),
    time=_one(c.TEXT, time.isoformat, time.fromisoformat),
    timedelta=c.record(timedelta, days=VALUE, seconds=VALUE, microseconds=VALUE),
    datetime=_moment(datetime.fromisoformat),
    numpy_time=_one(c.ANY_ARRAY, np.atleast_1d, lambda own: own[0]),
    **_PANDAS,
    array=_one(c.ANY_ARRAY, np.asarray, _same),
    objects=c.record(
        _make_objects,
        lambda own: (np.shape(own), np.asarray(own).flat),
        shape=c.sequence(c.count()),
        items=VALUES,
    ),
    sparse=_one(c.csr(), lambda own: read_matrix(own, "a parameter"), _same),
    metric=_one(METRIC, _same, _same),
    fitted=c.record(
        lambda name, share: _FITTED[name](share),
        _split_fitted,
        name=c.option(*_FITTED),
        share=c.number(0, 1),
    ),
    random_state=_one(VALUE, _split_random_state, _make_random_state),
)
