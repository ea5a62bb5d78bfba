"""The examples in the docstrings, the README and the manual run."""

import doctest
import importlib
import pkgutil
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import dbl

ROOT = Path(__file__).parent.parent
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text("utf-8")
]


def test_docstrings():
    modules = [
        importlib.import_module(found.name) for found in pkgutil.walk_packages(dbl.__path__, "dbl.")
    ]
    failed, attempted = map(sum, zip(*(doctest.testmod(module) for module in modules), strict=True))
    assert failed == 0 < attempted


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        exec(example, names)
    assert names["dbl"] is dbl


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


def test_the_api_reference_is_current(capsys):
    runpy.run_path(str(ROOT / "docs" / "build_api.py"), run_name="__main__")
    assert capsys.readouterr().out == (ROOT / "docs" / "api.md").read_text("utf-8"), "run make docs"


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", own).replace(" ", "-") for own in titles]
