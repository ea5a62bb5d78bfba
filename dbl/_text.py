"""Users' text, made safe to print and to display."""

import html

NO_MATH = '<div class="tex2jax_ignore mathjax_ignore">'
"""The start of an element in which a notebook typesets no math."""


def as_html(text: str) -> str:
    """Escape text. Dollar signs get their own elements, or a notebook would typeset math."""
    return html.escape(text).replace("$", "<span>$</span>")


def printable(name: object) -> str:
    """Escape control characters and lone surrogates, which terminals, fonts and SVG cannot show."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(name))
