"""What the BEAM spawns. Frames come in on descriptor 3 and go out on 4, where no print can land.

It must start on any Python 3, in order to say what is wrong with that one.
"""

import contextlib
import os
import struct
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

SOURCE, SINK = 3, 4
PR_SET_PDEATHSIG = 1
# The folder of the bundle that this interpreter can use.
BUNDLE = "python" + ".".join(map(str, sys.version_info[:2])) + sys.abiflags
PRINT_BUNDLE = "import runpy, sys; print(runpy.run_path(sys.argv[1])['BUNDLE'])"
# The client passes this if the user named no interpreter.
ANY_PYTHON = "--any-python"


def give_up(problem: str) -> int:
    """Send [0, "fatal", problem], packed by hand, as msgpack may be what is missing."""
    text = problem.encode(errors="replace")
    frame = b"\x93\x00\xa5fatal\xdb" + struct.pack(">I", len(text)) + text
    os.write(SINK, struct.pack(">I", len(frame)) + frame)
    return 1


def fitting_python(priv: Path) -> str:
    """This interpreter, unless the bundle is for another version and that is on the PATH."""
    bundles = [folder.name for folder in priv.glob("python3.*")]
    if not bundles or BUNDLE in bundles:
        return sys.executable
    import subprocess  # noqa: PLC0415 - a worker that starts as usual never needs it

    for command in bundles[0], "python3":
        for folder in os.get_exec_path():
            python = str(Path(folder, command))
            # A name proves nothing: it may be a version manager's shim for another version.
            question = [python, "-I", "-c", PRINT_BUNDLE, __file__]
            with contextlib.suppress(OSError, subprocess.SubprocessError):
                answer = subprocess.check_output(question, stderr=subprocess.DEVNULL, timeout=5)
                if answer.strip() == bundles[0].encode():
                    return python
    return sys.executable


def other_platform(bundle: Path) -> str:
    """What is wrong if the bundle's extensions are for another platform, and else nothing.

    Python takes such an extension for absent, so the worker would start and then fail each call.
    """
    for extension in bundle.glob("*/*.cpython-*.so"):
        built, own = "".join(extension.suffixes), EXTENSION_SUFFIXES[0]
        if built != own:
            # A suffix is like ".cpython-311-aarch64-linux-gnu.so".
            built, own = (suffix[: -len(".so")].split("-", 2)[-1] for suffix in (built, own))
            return "it was built for " + built + ", and " + sys.executable + " is for " + own + "."
    return ""


def main() -> int:
    # Standard input and output are still the BEAM's own. A chroot may have no /dev/null, and a
    # daemon no standard error.
    with contextlib.suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with contextlib.suppress(OSError):
        os.dup2(2, 1)
    here = Path(__file__).resolve().parent
    flags = [flag for flag in sys.argv[1:] if flag != ANY_PYTHON]
    if ANY_PYTHON in sys.argv:
        python = fitting_python(here)
        if python != sys.executable:
            os.execv(python, [python, "-I", __file__, *flags])  # noqa: S606
    problem = other_platform(here / BUNDLE)
    if problem:
        return give_up(problem)
    sys.path.insert(0, str(here / BUNDLE))
    try:
        from pytok_port.port.server import serve  # noqa: PLC0415
    except Exception as error:  # noqa: BLE001
        problem = sys.executable + " can't import pytok_port: " + repr(error) + "."
        for folder in here.glob("python3.*"):
            if folder.name != BUNDLE:
                problem += " It is " + BUNDLE + ", and this build is for " + folder.name + "."
        return give_up(problem)
    if sys.platform == "linux":
        # This is the only way to end with the BEAM even when this process is stopped. A Python
        # that lacks ctypes, or is linked statically, still ends when its pipe closes.
        with contextlib.suppress(ImportError, OSError, AttributeError):
            import ctypes  # noqa: PLC0415

            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, 9)
    return serve(SOURCE, SINK, flags)


if __name__ == "__main__":
    sys.exit(main())
