"""Compiles the kernels. Without a C compiler the package installs without them."""

import os
import sys
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError

DIRECTIVES = {
    "language_level": 3,
    "infer_types": True,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "binding": False,
    "auto_pickle": False,
}
# Fused multiply-adds would round Unigram's sums differently on some processors.
FLAGS = ["-O2", "-g0", "-ffp-contract=off", "-fno-strict-aliasing", "-fvisibility=hidden"]


class BuildKernels(build_ext):
    """Builds all the kernels or none, as they depend on each other."""

    def build_extensions(self) -> None:
        if not self.can_compile():
            print("No C compiler or no Python.h: skipping the kernels.", file=sys.stderr)
            self.extensions = []
            return
        self.parallel = os.cpu_count()
        translated = cythonize(
            self.extensions,
            build_dir=str(Path(self.build_temp, "c")),
            compiler_directives=DIRECTIVES,
            nthreads=self.parallel,
            quiet=True,
        )
        sources = {extension.name: extension.sources for extension in translated}
        for extension in self.extensions:
            extension.sources = sources[extension.name]
        super().build_extensions()

    def can_compile(self) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text("#include <Python.h>\n")
            try:
                self.compiler.compile([str(probe)], output_dir=folder)
            except (CCompilerError, ExecError, PlatformError):
                return False
        return True


if __name__ == "__main__":
    kernels = sorted(Path("pytok_port/kernels").glob("[a-z]*.py"))
    setup(
        ext_modules=[
            Extension(f"pytok_port.kernels.{path.stem}", [str(path)], extra_compile_args=FLAGS)
            for path in kernels
        ],
        cmdclass={"build_ext": BuildKernels},
    )
