"""What this build can do on this machine."""

from importlib.metadata import version
from pathlib import Path

from dbl import _core


def show_config() -> None:
    """Print the version, the instruction set in use and the number of threads.

    The environment variable ``DBL_SIMD`` selects a slower instruction set for the indexes that
    are built while it is set. ``OMP_NUM_THREADS`` and threadpoolctl limit the threads.
    """
    info = _core.build_info()
    print(f"dbl:      {version('dbl')}")
    print(f"compiler: {info['compiler']}")
    print(f"SIMD:     {info['simd']} (this CPU offers {', '.join(info['simd_offered'])})")
    print(f"OpenMP:   {'yes' if info['openmp'] else 'no, this build is serial'}")
    print(f"threads:  {_core.thread_count(0)}")


def get_include() -> str:
    """Return the folder to put on a C++ compiler's include path, for ``#include <dbl/dbl.hpp>``."""
    return str(Path(__file__).with_name("include").resolve())
