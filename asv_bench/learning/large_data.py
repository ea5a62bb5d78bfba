"""Print the errors of streams and of Dask in docs/large-data.md, from the asv benchmarks."""

from benchmarks.large_data import LetterStream, NewClass, RareClasses, Ripples
from timing import print_tracked


def report() -> None:
    with_parameter = [(kind, (each,)) for kind in (NewClass, Ripples) for each in kind.params[0]]
    print_tracked([(LetterStream, ()), *with_parameter, (RareClasses, ())], "Value")
