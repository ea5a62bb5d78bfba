"""The bytes of saved models, and their errors within a budget."""

import io
from typing import Any

from .datasets import load


def saved_bytes(model: Any, evidence: bool = True) -> int:
    file = io.BytesIO()
    model.save(file, evidence=evidence)
    return file.tell()


BUDGETS = [
    ("letter", 10_000),
    ("letter", 40_000),
    ("fashion_mnist", 48_000),
    ("shuttle", 8_000),
    ("city_country", 32_000),
]


class DefaultFile:
    """The default model, with its evidence and without."""

    params = [["letter", "fashion_mnist", "shuttle", "city_country"], [True, False]]
    param_names = ["data", "evidence"]
    timeout = 120

    def setup(self, name: str, evidence: bool) -> None:
        data = load(name)
        self.model = data.model(0).fit(data.X_train, data.y_train)

    def track_bytes(self, name: str, evidence: bool) -> int:
        return saved_bytes(self.model, evidence)


class WithinBudget:
    """The test error under max_bytes."""

    params = [BUDGETS]
    param_names = ["data and bytes"]
    timeout = 300

    def setup(self, case: tuple[str, int]) -> None:
        self.data = load(case[0])

    def track_error(self, case: tuple[str, int]) -> float:
        model = self.data.model(0).set_params(max_bytes=case[1])
        return self.data.error(
            model.fit(self.data.X_train, self.data.y_train).predict(self.data.X_test)
        )
