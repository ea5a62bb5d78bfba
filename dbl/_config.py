"""What this build can do on this machine."""

from importlib.metadata import version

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
