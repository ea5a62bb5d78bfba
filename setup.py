"""Builds the C++ core and the Cython kernels. Everything else is in pyproject.toml."""

import os
import tempfile
from glob import glob
from pathlib import Path

from Cython.Build import cythonize
from pybind11.setup_helpers import ParallelCompile, Pybind11Extension, build_ext
from setuptools import Extension, setup
from setuptools.errors import CompileError, LinkError

OPENMP_PROBE = "#include <omp.h>\nint main() { return omp_get_max_threads(); }\n"


class BuildWithOpenMP(build_ext):
    """The build is serial without OpenMP, or if DBL_OPENMP is OFF, as in CMake."""

    def build_extensions(self) -> None:
        if os.environ.get("DBL_OPENMP") != "OFF" and self.links_openmp():
            for extension in self.extensions:
                extension.extra_compile_args.append("-fopenmp")
                extension.extra_link_args.append("-fopenmp")
        super().build_extensions()

    def links_openmp(self) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.cpp")
            source.write_text(OPENMP_PROBE)
            try:
                objects = self.compiler.compile([str(source)], folder, extra_postargs=["-fopenmp"])
                self.compiler.link_executable(objects, "probe", folder, extra_postargs=["-fopenmp"])
            except (CompileError, LinkError):
                return False
        return True


ParallelCompile("DBL_BUILD_JOBS", max=8).install()

HEADERS = sorted(glob("cpp/include/**/*.hpp", recursive=True))

core = Pybind11Extension(
    "dbl._core",
    sorted(glob("cpp/bindings/*.cpp")),
    include_dirs=["cpp/include"],
    depends=HEADERS + sorted(glob("cpp/bindings/*.hpp")),
    extra_compile_args=["-O3", "-fno-math-errno", "-fno-wrapv"],
    cxx_std=17,
)

kernels = Extension(
    "dbl.margins._kernels",
    ["dbl/margins/_kernels.pyx"],
    include_dirs=["cpp/include"],
    depends=HEADERS,
    language="c++",
    extra_compile_args=["-O3", "-std=c++17", "-fvisibility=hidden"],
)

setup(
    ext_modules=[core, *cythonize([kernels], build_dir="build")],
    cmdclass={"build_ext": BuildWithOpenMP},
)
