"""The settings of Sphinx, for `make docs`."""

from typing import Any

import dbl

project, release = "dbl", dbl.__version__
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
html_theme, html_title = "furo", "dbl"
html_show_copyright = False
html_theme_options = {"light_css_variables": {"code-font-size": "73%"}}  # so that 100 columns fit

myst_heading_anchors = 3
smartquotes = False  # which would turn --only into a dash

templates_path = ["templates"]
exclude_patterns = templates_path
autodoc_typehints = "none"
numpydoc_show_class_members = False


def is_plumbing(app: Any, what: str, name: str, member: Any, skip: bool, options: Any) -> bool:
    """Show only dbl's own methods. A class's docstring describes its attributes."""
    if what == "module":
        return skip
    return skip or not (
        callable(member) and str(getattr(member, "__module__", "")).startswith("dbl")
    )


def setup(app: Any) -> None:
    app.connect("autodoc-skip-member", is_plumbing)
