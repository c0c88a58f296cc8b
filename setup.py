"""Compiles the kernels into one extension. Without a C compiler the package installs without it.

One extension builds far sooner than one for each file, and lets the C compiler inline across them.
"""

import ast
import gc
import sys
import tempfile
from graphlib import TopologicalSorter
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError

PACKAGE = "pytok_port.kernels"
FOLDER = Path("pytok_port/kernels")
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
# These let GCC compile the one large file on all cores, if `make` is there. Other compilers would
# gain nothing from the first flag, and they refuse the second.
PARALLEL_FLAGS = ["-flto=auto", "-flto-partition=balanced"]


def kernel_files() -> list[Path]:
    return sorted(FOLDER.rglob("[a-z]*.py"))


def top_level_names(tree: ast.Module) -> list[str]:
    """The names that a file defines."""
    names = [node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    targets = [node.targets[0] for node in tree.body if isinstance(node, ast.Assign)]
    return names + [target.id for target in targets if isinstance(target, ast.Name)]


def join_kernels(target: Path) -> Path:
    """Write a module that includes each kernel after those that it imports.

    The copies lack the imports of each other, and keep their line numbers for error messages.
    """
    target.mkdir(parents=True, exist_ok=True)
    needs: dict[str, list[str]] = {}
    owners: dict[str, str] = {}
    for path in kernel_files():
        if path.stem in needs:
            sys.exit(f"Two kernels are named {path.name}.")
        lines = path.read_text("utf-8").splitlines()
        tree = ast.parse("\n".join(lines), path)
        for name in top_level_names(tree):
            if owners.setdefault(name, path.name) != path.name:
                sys.exit(f"The kernels {owners[name]} and {path.name} both define {name}.")
        needs[path.stem] = []
        for node in tree.body:
            module = str(node.module) if isinstance(node, ast.ImportFrom) else ""
            if module.startswith(f"{PACKAGE}."):
                needs[path.stem].append(module.rpartition(".")[2])
            if module.startswith((f"{PACKAGE}.", "__future__")):
                for number in range(node.lineno - 1, node.end_lineno or node.lineno):
                    lines[number] = ""
        (target / f"{path.stem}.pxi").write_text("\n".join(lines) + "\n", "utf-8")
    joined = target / "_compiled.pyx"
    order = TopologicalSorter(needs).static_order()
    joined.write_text("".join(f'include "{name}.pxi"\n' for name in order), "utf-8")
    return joined


class BuildKernels(build_ext):
    """Joins and translates the kernels, unless nothing could compile the result."""

    def build_extensions(self) -> None:
        # A broken linker must fail the build, or the installer would cache it as compiled.
        if not self.can_build([], link=False):
            print("No C compiler or no Python.h: skipping the kernels.", file=sys.stderr)
            self.extensions = []
            return
        [extension] = self.extensions
        if self.can_build(PARALLEL_FLAGS, link=True):
            extension.extra_compile_args = extension.extra_link_args = FLAGS + PARALLEL_FLAGS
        # Cython frees little, so looking for garbage only costs it a quarter of its time.
        gc.disable()
        extension.sources = [str(join_kernels(Path(self.build_temp, "joined")))]
        [translated] = cythonize([extension], compiler_directives=DIRECTIVES, quiet=True)
        extension.sources = translated.sources
        super().build_extensions()

    def can_build(self, flags: list[str], *, link: bool) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text("#include <Python.h>\n")
            try:
                objects = self.compiler.compile([str(probe)], folder, extra_postargs=flags)
                if link:
                    self.compiler.link_shared_object(objects, "a.so", folder, extra_postargs=flags)
            except (CCompilerError, ExecError, PlatformError):
                return False
        return True


if __name__ == "__main__":
    kernels = Extension(
        f"{PACKAGE}._compiled",
        [str(path) for path in kernel_files()],
        include_dirs=[str(FOLDER)],
        extra_compile_args=FLAGS,
    )
    setup(ext_modules=[kernels], cmdclass={"build_ext": BuildKernels})
