"""What the BEAM spawns. Frames come in on descriptor 3 and go out on 4, where no print can land.

It must start on any Python 3, in order to say what is wrong with that one.
"""

import contextlib
import os
import struct
import sys
from pathlib import Path

SOURCE, SINK = 3, 4
PR_SET_PDEATHSIG = 1


def give_up(problem: str) -> int:
    """Send [0, "fatal", problem], packed by hand, as msgpack may be what is missing."""
    text = problem.encode(errors="replace")
    frame = b"\x93\x00\xa5fatal\xdb" + struct.pack(">I", len(text)) + text
    os.write(SINK, struct.pack(">I", len(frame)) + frame)
    return 1


def main() -> int:
    # Standard input and output are still the BEAM's own.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    version = ".".join(map(str, sys.version_info[:2]))
    here = Path(__file__).resolve().parent
    sys.path.insert(0, str(here / ("python" + version)))
    try:
        from pytok_port.port.server import serve  # noqa: PLC0415
    except Exception as error:  # noqa: BLE001
        bundled = [folder.name for folder in here.glob("python3.*")]
        hint = "This build is for " + bundled[0] + ". " if bundled else ""
        return give_up(
            "Python " + version + " can't import pytok_port: " + repr(error) + ". " + hint
        )
    if sys.platform == "linux":
        # This is the only way to end with the BEAM even when this process is stopped. A Python
        # without ctypes still ends when its pipe closes.
        with contextlib.suppress(ImportError):
            import ctypes  # noqa: PLC0415

            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, 9)
    return serve(SOURCE, SINK, sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
