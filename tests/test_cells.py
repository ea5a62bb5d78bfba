"""What a piece of text in a table stands for, against Python's own readers."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

from dbl import _core
from dbl._core import CellKind
from dbl._inputs.strings import pack_strings


def read(*texts):
    kinds, numbers = _core.read_cells(pack_strings(np.array(texts, object)))
    return list(zip(map(CellKind, kinds.tolist()), numbers.tolist(), strict=True))


def test_numbers_are_read_as_float_does(random):
    values = random.standard_normal(300) * 10.0 ** random.integers(-300, 300, 300)
    texts = [*map(repr, values.tolist()), *(f" {value:+.3E}\t" for value in values)]
    texts += ["007", "5.", ".5", "-0", "1e-400", "12345678901234567890"]
    assert read(*texts) == [(CellKind.number, float(text)) for text in texts]


def test_dates_are_read_as_datetime_does(random):
    for _ in range(300):
        zone = timezone(timedelta(minutes=15 * int(random.integers(-48, 48))))
        moment = datetime(1800, 1, 1, tzinfo=zone) + timedelta(days=150_000 * random.random())
        in_utc, day = moment.astimezone(UTC), datetime(*moment.timetuple()[:3], tzinfo=UTC)
        spellings = [
            moment.isoformat(),
            f"{moment:%Y/%m/%d %H:%M:%S.%f %z}",
            f"{in_utc:%Y-%m-%dT%H:%M:%S.%f}Z",
            f"{in_utc:%Y-%m-%d %H:%M:%S.%f}000",
        ]
        seconds = (moment - datetime(1970, 1, 1, tzinfo=UTC)) / timedelta(seconds=1)
        assert read(*spellings) == [(CellKind.time, seconds)] * 4
        assert read(f"{day.year}-{day.month}-{day.day}") == [(CellKind.time, day.timestamp())]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["", " ", "?", "NA", "n/a", "NaN", "NULL"], (CellKind.gap, 0)),
        (["True", " TRUE", "1.0"], (CellKind.number, 1)),
        (["9:30", "09:30:00"], (CellKind.number, 34_200)),
        (
            ["None", "inf", "1e999", "1e", "-", ".", "1,5", "1_0", "3+", "1" * 21, "٣", "16:9"],
            (CellKind.text, 0),
        ),
        (
            ["2021-02-29", "2021-13-01", "2021-01", "03/04/2021", "2021-01-01 25:00"],
            (CellKind.text, 0),
        ),
    ],
)
def test_other_spellings(texts, expected):
    assert set(read(*texts)) == {expected}
