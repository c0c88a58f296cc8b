"""The real installer in a tiny project, with a fake kernel and a folder for its index."""

import hashlib
import os
import shutil
import subprocess
import sys
import time
import zipfile

from support import ROOT

PRIV = ROOT / "priv"
BUNDLE = f"python{sys.version_info.major}.{sys.version_info.minor}{sys.abiflags}"

# It writes its pid in `builds`, waits while `hold` exists, and fails if `fail` does.
SETUP = """
import os, pathlib, sys, time
import build_tool
folder = pathlib.Path(os.environ["STAND_IN"])
with (folder / "builds").open("a") as builds:
    print(os.getpid(), file=builds)
while (folder / "hold").exists():
    time.sleep(0.02)
if (folder / "fail").exists():
    sys.exit("kernel.c: error")
kernels = pathlib.Path(sys.argv[sys.argv.index("--build-lib") + 1], "pytok_port", "kernels")
kernels.mkdir(parents=True)
(kernels / "fake.so").write_text("compiled")
"""
SERVER = """
import sys, dependency
def serve(source, sink, flags):
    print("served by", sys.executable, "with", *flags, flush=True)
"""
PYPROJECT = """
build-system.requires = ["build_tool"]
project.dependencies = ["dependency", "rich>=1", "typer>=1"]
"""
PACKAGE = {
    "pytok_port/__init__.py": "",
    "pytok_port/_version.py": '__version__ = "1"',
    "pytok_port/cli/__init__.py": "import typer",
    "pytok_port/kernels/parts/native.h": "",
    "pytok_port/port/server.py": SERVER,
}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_script(path, body):
    write(path, f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def write_wheel(folder, name, files, version=1):
    path = folder / f"{name}-{version}-py3-none-any.whl"
    info = f"{name}-{version}.dist-info"
    files = files | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{file},,\n" for file in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(path, "w") as wheel:
        for file, text in files.items():
            wheel.writestr(file, text)
    return path


def wait_until(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.root = folder / "checkout"
        self.index = folder / "index"
        self.cache = folder / "cache" / "builds"
        self.priv = folder / "priv"
        self.bundle = self.priv / BUNDLE
        self.index.mkdir()
        shutil.copytree(PRIV, self.root / "priv", ignore=shutil.ignore_patterns("__pycache__"))
        for name, text in (PACKAGE | {"setup.py": SETUP, "pyproject.toml": PYPROJECT}).items():
            write(self.root / name, text)
        for group, name in ("worker", "dependency"), ("build", "build_tool"):
            wheel = write_wheel(self.index, name, {f"{name}.py": "LOCKED = True"})
            digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
            write(self.root / f"priv/locks/{group}.txt", f"{name}==1 --hash=sha256:{digest}")

    def environment(self, **settings):
        ours = {
            "STAND_IN": self.folder,
            "PYTOK_CACHE_DIR": self.cache.parent,
            "CC": shutil.which("true"),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": self.index,
            "UV_OFFLINE": "1",
            "UV_NO_CACHE": "1",
            "UV_FIND_LINKS": self.index,
        }
        merged = os.environ | ours | settings
        return {name: str(value) for name, value in merged.items() if value is not None}

    def start(self, *flags, priv=None, python=sys.executable, script="install.py", **settings):
        command = [python, "-E", "-B", self.root / "priv" / script, priv or self.priv, *flags]
        return subprocess.Popen(
            command,
            env=self.environment(**settings),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def install(self, *flags, status=0, **options):
        """Runs the installer to its end, and gives what it printed."""
        with self.start(*flags, **options) as process:
            output = process.stdout.read()
        assert process.returncode == status, output
        return output

    def launch(self, python, *flags, **settings):
        """Starts a worker, and gives what it printed along with any frame that it sent."""
        command = ["/bin/sh", "-c", 'exec "$@" 4>&1 2>&1', "sh", python, "-I"]
        command += [self.priv / "launch.py", *flags]
        env = self.environment(**settings)
        result = subprocess.run(command, env=env, stdout=subprocess.PIPE, check=False)
        return result.stdout.decode(errors="replace")

    def works(self):
        return "served by" in self.launch(sys.executable)

    def edit(self):
        with (self.root / "pytok_port/kernels/parts/native.h").open("a") as header:
            header.write("\n")

    def builds(self):
        """The pid of each run of setup.py."""
        log = self.folder / "builds"
        return log.read_text().split() if log.exists() else []

    def cached(self):
        return sorted(self.cache.glob("[!.]*"))

    def bare_venv(self, *flags):
        """A Python without pip, as uv makes."""
        venv = self.folder / "venv"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", *flags, venv], check=True)
        return venv / "bin" / "python"

    def commands(self, **scripts):
        """A folder for the PATH, with these shell scripts."""
        folder = self.folder / "commands"
        for name, body in scripts.items():
            write_script(folder / name, body)
        return folder
