"""The examples in the docstrings, the README and the manual run."""

import doctest
import importlib
import pkgutil
import re
import runpy
import subprocess
import sys

import pytest
from manual import PAGES, ROOT, blocks, run_python

import dbl


def test_docstrings():
    modules = [
        importlib.import_module(found.name) for found in pkgutil.walk_packages(dbl.__path__, "dbl.")
    ]
    failed, attempted = map(sum, zip(*(doctest.testmod(module) for module in modules), strict=True))
    assert failed == 0 < attempted


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_pages(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_python(page)["dbl"] is dbl


def test_no_page_has_code_that_nothing_runs():
    for page in PAGES:
        languages = re.findall(r"^ *```([\w+]+)", page.read_text("utf-8"), re.MULTILINE)
        assert set(languages) <= {"python", "cpp", "sh"}, page.name


def test_the_grid_example_shows_the_order_of_the_talk(capsys):
    runpy.run_path(str(ROOT / "examples" / "grid_bounds.py"), run_name="__main__")
    counting, projection_size, covering = map(float, re.findall(r"0\.\d+", capsys.readouterr().out))
    assert counting > projection_size > covering


@pytest.mark.slow
def test_the_parquet_example_certifies_by_customer():
    script = ROOT / "examples" / "parquet_folder.py"
    printed = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert "groups" in printed.stdout
    assert printed.stdout.endswith("[ True]\n")


def test_the_api_page_lists_every_public_name():
    listed = []
    for block in blocks(ROOT / "docs" / "api.md", r"\{eval-rst\}"):
        module = importlib.import_module(block.split()[2])
        listed += [getattr(module, name) for name in block.partition("\n\n")[2].split()]
    for module in [dbl, dbl.bounds, dbl.dask, dbl.metrics, dbl.neighbors, dbl.plot]:
        public = [getattr(module, name) for name in module.__all__]
        assert [own for own in public if callable(own) and own not in listed] == []


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", own).replace(" ", "-") for own in titles]
