"""Programs that are compiled without CMake, on the headers of the Python package."""

import os
import re

import pytest
from manual import PAGES, blocks, run_python
from programs import ROOT, run

import dbl

CLANG = os.environ.get("CLANG", "clang++-19")


@pytest.mark.parametrize("compiler", [["g++"], [CLANG, "-fopenmp"]], ids=" ".join)
def test_the_headers_of_the_python_package_suffice(compiler, tmp_path):
    source = ROOT / "cpp" / "examples" / "custom_metric.cpp"
    run(*compiler, "-std=c++17", "-I", dbl.get_include(), source, "-o", tmp_path / "program")
    assert run(tmp_path / "program").split() == ["2", "0", "1"]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "cpp")], ids=lambda page: page.name
)
def test_the_manuals_programs_print_what_they_say(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_python(page)  # which saves the models
    for program in blocks(page, "cpp"):
        options = ["-std=c++17", "-Wall", "-Werror", "-I", dbl.get_include(), "-x", "c++"]
        run(CLANG, *options, "-", "-lzip", "-o", "program", text=program)
        assert run("./program").splitlines() == re.findall(r"// prints (.*)", program) != []
