import numpy as np
import pytest
from matplotlib import pyplot as plt

from dbl import _core

plt.switch_backend("agg")


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(params=_core.build_info()["simd_offered"])
def simd(request, monkeypatch):
    """Runs a test at every instruction set that this CPU offers."""
    monkeypatch.setenv("DBL_SIMD", request.param)
    return request.param


@pytest.fixture(params=["auto", "brute", "cover_tree"])
def algorithm(request):
    return request.param


@pytest.fixture(autouse=True)
def _no_figure_stays_open():
    yield
    plt.close("all")
