"""Run benchmarks under asv, and print their tables."""

import argparse
import re
from pathlib import Path

from benchmarks import datasets, sizes, speed
from threadpoolctl import threadpool_info

from . import results
from .layouts import lay_out
from .markdown import SKIPPED
from .picture import draw_sizes

PROJECT = results.ROOT.parent


def write(name: str, text: str) -> None:
    """Replace what stands between the benchmark's marks in the manual."""
    marked = re.compile(rf"(<!-- {re.escape(name)} -->\n).*?(<!-- end -->)", re.DOTALL)
    for page in [PROJECT / "README.md", *PROJECT.glob("docs/**/*.md")]:
        content = page.read_text("utf-8")
        page.write_text(marked.sub(lambda own: f"{own[1]}\n{text}\n\n{own[2]}", content), "utf-8")


def print_blas_kernels() -> None:
    """An OpenBLAS that is older than the CPU falls back to slow kernels, which flatters dbl."""
    import faiss  # noqa: F401

    print()
    for library in threadpool_info():
        if library["internal_api"] == "openblas":
            print(f"OpenBLAS of {Path(library['filepath']).parent.name}: {library['architecture']}")
    print("If these differ, or do not suit the CPU, set OPENBLAS_CORETYPE and run again.")


def main() -> None:
    known = results.measurements()
    parser = argparse.ArgumentParser("python -m tables", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"modules, or any of {', '.join(known)}")
    parser.add_argument("--only", default="", help="run only the cases that contain this text")
    parser.add_argument("--stored", action="store_true", help="show the latest stored results")
    parser.add_argument("--write", action="store_true", help="put whole tables into the manual")
    options = parser.parse_args()
    if unknown := set(options.names) - {*known, *(name.split(".")[0] for name in known)}:
        parser.error(f"there is no benchmark {', '.join(unknown)}")
    names = [
        own for own in known if not options.names or {own, own.split(".")[0]} & {*options.names}
    ]
    files = results.stored_files() if options.stored else [results.run(names, options.only)]
    for name in names:
        found = results.read(name, known[name], files)
        found = {case: own for case, own in found.items() if own or not options.only}
        text = lay_out(known[name], found)
        print(f"\n## {name}\n\n{text}")
        if SKIPPED in text:
            print(f"\nCases are skipped if {datasets.FOLDER} lacks their data; run make data.")
        elif options.write and not options.only:
            write(name, text)
            if known[name] is sizes.Curves:
                draw_sizes(found, PROJECT / "docs" / "images" / "sizes.png")
        if known[name] is speed.Peers:
            print_blas_kernels()


main()
