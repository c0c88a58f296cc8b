"""The part of this Python's standard library that a release carries."""

import os
import py_compile
import sys
import sysconfig
import tempfile
import zipfile
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

# No worker imports these. A list of what to leave out, unlike one of what to take, stays safe when
# a new Python or a dependency comes to need another small module.
_UNUSED = """
    test _test* _xx* xx* _ctypes_test __phello__ __hello__ *-packages config-* sitecustomize
    ensurepip venv distutils _distutils* lib2to3 idlelib tkinter _tkinter turtle* pydoc* _pyrepl
    unittest doctest pdb bdb profile cProfile pstats _lsprof trace tracemalloc pickletools
    curses _curses* readline sqlite3 _sqlite3 dbm _dbm _gdbm shelve zoneinfo _zoneinfo
    asyncio _asyncio multiprocessing _multiprocessing _posixshmem _interp* _remote_debugging
    xml xmlrpc pyexpat _elementtree plistlib wsgiref cgi* mailbox imaplib nntplib poplib smtp*
    ftplib telnetlib webbrowser ssl _ssl _uuid nis crypt _crypt spwd *audio* aifc sunau wave
    bz2 _bz2 lzma _lzma _zstd tarfile _codecs_* _multibytecodec _pyio _pydatetime _pickle
    *decimal fractions *statistics cmath mmap syslog optparse configparser tomllib
    _aix_support _osx_support _android_support _apple_support _ios_support modulefinder pyclbr
    compileall zipapp timeit tabnanny symtable socketserver netrc pty tty termios
    encodings/cp* encodings/iso* encodings/mac* encodings/euc* encodings/koi* encodings/shift*
""".split()  # noqa: SIM905 - a list would take a line for each name

# Python may read these before it can import zlib, so they are not compressed.
_READ_FIRST = {f"encodings/{name}.py" for name in ("__init__", "aliases", "utf_8", "ascii")}


def _is_used(name: str) -> bool:
    module = name.partition(".")[0]
    return not any(fnmatchcase(module, pattern) for pattern in _UNUSED)


def extensions() -> list[Path]:
    """The compiled modules that are not built into the interpreter."""
    folders = [Path(entry) for entry in sys.path if entry.endswith("lib-dynload")]
    return sorted(path for each in folders for path in each.glob("*.so") if _is_used(path.name))


def _sources(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(filter(_is_used, subfolders))
        for path in sorted(Path(folder, name) for name in names if name.endswith(".py")):
            if _is_used(str(path.relative_to(root))):
                yield path


def write_zip(target: Path) -> None:
    """Write the modules as byte code with no docstrings."""
    root = Path(sysconfig.get_path("stdlib"))
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    with zipfile.ZipFile(target, "w") as archive, tempfile.TemporaryDirectory() as scratch:
        compiled = Path(scratch, "module.pyc")
        for source in _sources(root):
            name = str(source.relative_to(root))
            py_compile.compile(str(source), str(compiled), name, True, 2, unchecked)
            method = zipfile.ZIP_STORED if name in _READ_FIRST else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(name + "c"), compiled.read_bytes(), method, 9)
