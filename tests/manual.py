"""The pages of the manual, and the code in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


def run_python(page):
    """Return the names that the page defines. Its examples build on each other."""
    names = {}
    for example in blocks(page, "python"):
        exec(example, names)
    return names
