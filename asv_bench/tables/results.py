"""Find the benchmarks, run them under asv, and read what asv has stored."""

import importlib
import inspect
import itertools
import json
import math
import pkgutil
import platform
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import benchmarks
from benchmarks.measurement import IS_QUICK, Figures, Measurement

ROOT = Path(__file__).parents[1]
MACHINE = platform.node() + "-quick" * IS_QUICK
"""A quick pass is filed apart, as its figures mean nothing."""

Results = dict[tuple[Any, ...], Figures]
"""The figures of each case that ran. They are empty if it was skipped."""


def measurements() -> dict[str, type[Measurement]]:
    """Return each of them by its name in asv, such as ``speed.Peers``."""
    found = {}
    for module in pkgutil.iter_modules(benchmarks.__path__):
        members = vars(importlib.import_module(f"benchmarks.{module.name}"))
        for name, kind in members.items():
            if inspect.isclass(kind) and Measurement in kind.__mro__[1:] and name[0] != "_":
                found[f"{module.name}.{name}"] = kind
    return found


def run(names: list[str], word: str) -> Path:
    """Run the cases that contain the word, and return the file that asv stores them in."""
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
    selection = [f"--bench=^{re.escape(name)}\\..*{re.escape(word)}" for name in names]
    for arguments in [
        ["machine", "--yes"],
        [
            "run",
            "--python=same",
            "--quick",
            "--show-stderr",
            f"--set-commit-hash={commit}",
            *selection,
        ],
    ]:
        command = [sys.executable, "-m", "asv", *arguments, f"--machine={MACHINE}"]
        subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=True)
    return stored_files()[-1]


def stored_files() -> list[Path]:
    """Return this machine's results, oldest first."""
    files = (ROOT / ".asv" / "results" / MACHINE).glob("*-*.json")
    return sorted(files, key=lambda path: path.stat().st_mtime)


def read(name: str, kind: type[Measurement], files: list[Path]) -> Results:
    """Return the latest figures of each case."""
    cases = {tuple(map(repr, case)): case for case in itertools.product(*kind.params)}
    results: Results = {case: {} for case in cases.values()}
    for file, figure in itertools.product(
        map(json.loads, map(Path.read_text, files)), kind.columns
    ):
        stored = file["results"].get(f"{name}.track_{figure}", [])
        entry = dict(zip(file["result_columns"], stored, strict=False))
        keys = itertools.product(*entry.get("params", []))
        for key, value in zip(keys, entry.get("result") or [], strict=False):
            if key in cases and value is not None and not math.isnan(value):
                results[cases[key]][figure] = value
    return results
