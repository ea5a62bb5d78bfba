"""Print the API reference, from the docstrings. `make docs` writes it to docs/api.md."""

import inspect
import re
from collections.abc import Iterator
from itertools import pairwise
from types import ModuleType
from typing import Any

import dbl

MODULES = [dbl, dbl.neighbors, dbl.metrics, dbl.bounds, dbl.bounds.published, dbl.dask, dbl.plot]


def is_ours(thing: Any) -> bool:
    return str(getattr(thing, "__module__", "")).startswith("dbl") and callable(thing)


def public(module: ModuleType) -> Iterator[tuple[str, Any]]:
    defined = [
        name
        for name, thing in vars(module).items()
        if getattr(thing, "__module__", "") == module.__name__
    ]
    for name in getattr(module, "__all__", defined):
        if name[0] != "_" and is_ours(getattr(module, name)):
            yield name, getattr(module, name)


def signature(thing: Any) -> str:
    parts, is_starred = [], False
    for parameter in inspect.signature(thing).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and not is_starred:
            parts.append("*")
            is_starred = True
        if parameter.name != "self":
            parts.append(str(parameter.replace(annotation=parameter.empty)))
    return ", ".join(parts)


def as_markdown(docstring: str) -> str:
    """Of numpydoc: lists for the parameters and attributes, and a block for the examples."""
    summary, *sections = re.split(
        r"\n(\w+)\n-+\n", re.sub(r":\w+:`", "`", docstring).replace("``", "`")
    )
    parts = [summary.strip()]
    for title, body in list(pairwise(sections))[::2]:
        if title == "Examples":
            parts.append(f"```pycon\n{body.strip()}\n```")
        else:
            items = re.sub(r"^(\S.*?)( : (.*))?$", r"- `\1` \3", body.strip(), flags=re.MULTILINE)
            items = re.sub(r"^(- .*?) *\n +", r"\1: ", items, flags=re.MULTILINE)
            parts.append(f"**{title}**\n\n" + re.sub(r" +$", "", items, flags=re.MULTILINE))
    return "\n\n".join(parts)


def describe(level: int, name: str, thing: Any) -> None:
    arguments = "" if inspect.isclass(thing) and issubclass(thing, dict) else signature(thing)
    print(f"\n{'#' * level} `{name}`\n\n`{name.split('.')[-1]}({arguments})`")
    if thing.__doc__:
        print("\n" + as_markdown(inspect.cleandoc(thing.__doc__)))


def main() -> None:
    print("# API\n\n<!-- Built from the docstrings by make docs. -->")
    seen = set()
    for module in MODULES:
        print(f"\n## `{module.__name__}`\n\n{as_markdown(inspect.cleandoc(module.__doc__ or ''))}")
        for name, thing in public(module):
            if thing not in seen:
                seen.add(thing)
                describe(3, f"{module.__name__}.{name}", thing)
                for key, method in (
                    inspect.getmembers(thing, is_ours) if inspect.isclass(thing) else []
                ):
                    if key[0] != "_":
                        describe(4, f"{name}.{key}", method)


if __name__ == "__main__":
    main()
