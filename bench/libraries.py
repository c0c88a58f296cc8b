"""The libraries that are compared, and running a job on one."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgpack

Job = dict[str, Any]

HERE = Path(__file__).resolve().parent
ENVIRONMENTS = (HERE.parent / ".cache" / "bench").resolve()
_ONE_THREAD = {"RAYON_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}


def empty_folder() -> tempfile.TemporaryDirectory[str]:
    """It is on the checkout's disk, as the system's temporary folder may be in memory."""
    ENVIRONMENTS.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(prefix="job-", dir=ENVIRONMENTS)


@dataclass(frozen=True)
class Library:
    """A Python package, which measure.py runs."""

    name: str
    module: str
    # What to install in an environment of its own. Without it, the project's is used.
    requirement: str | None = None

    def python(self) -> Path:
        if self.requirement is None:
            return Path(sys.executable)
        folder = ENVIRONMENTS / self.requirement.replace("==", "-")
        if not (folder / "ready").exists():
            print(f"Installing {self.requirement} in {folder}", file=sys.stderr)
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            subprocess.run([folder / "bin" / "pip", "install", "-q", self.requirement], check=True)
            (folder / "ready").touch()
        return folder / "bin" / "python"

    def run(self, job: Job) -> Any:
        """The job's result, from a new process. Raises `CalledProcessError` if that fails."""
        with empty_folder() as folder:
            command: list[str | Path] = [self.python(), HERE / "measure.py"]
            output = _run(command, json.dumps(job | {"library": self.module}), job, folder)
        return json.loads(output.splitlines()[-1])


class Client(Library):
    """Our Elixir client. `module` is the script that runs the job."""

    def run(self, job: Job) -> Any:
        with empty_folder() as folder:
            question, answer = Path(folder, "job"), Path(folder, "result")
            question.write_bytes(msgpack.packb(job))
            mix = ["mix", "run", "--no-compile", "--no-start"]
            _run([*mix, HERE / self.module, question, answer], "", job, folder)
            return msgpack.unpackb(answer.read_bytes())


def _run(command: list[str | Path], text: str, job: Job, folder: str) -> str:
    environment = {name: value for name, value in os.environ.items() if name not in _ONE_THREAD}
    # No tables are left from an earlier job, so a load is a first load.
    environment["PYTOK_CACHE_DIR"] = str(Path(folder, "cache"))
    if not job.get("all_cores"):
        environment |= _ONE_THREAD
    return subprocess.run(
        command,
        input=text,
        cwd=HERE.parent / "elixir_client",
        env=environment,
        capture_output=True,
        text=True,
        check=True,
    ).stdout


def echo_program() -> str:
    """The path of echo.c's program, which is compiled if it is missing or old."""
    source, program = HERE / "echo.c", ENVIRONMENTS / "echo"
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        with empty_folder() as folder:
            built = Path(folder, "echo")
            subprocess.run([os.environ.get("CC", "cc"), "-O2", source, "-o", built], check=True)
            built.replace(program)
    return str(program)


OURS = Library("pytok_port", "pytok_port")
ELIXIR = Client("pytok_port from Elixir", "client.exs")
ELIXIR_COLD = Client("pytok_port from Elixir", "cold.exs")
REFERENCE = Library("tokenizers 0.23.3", "tokenizers")
TRANSFORMERS = Library("transformers 5.27.1", "transformers")
SENTENCEPIECE = Library("sentencepiece 0.2.3", "sentencepiece")
NIF_ENGINE = Library("tokenizers 0.21.1", "tokenizers", "tokenizers==0.21.1")
HEX_ENGINE = Library("tokenizers 0.20.0", "tokenizers", "tokenizers==0.20.0")
PEERS = [
    Library("tokenizers 1.0.0", "tokenizers", "tokenizers==1.0.0"),
    Library("gigatoken", "gigatoken", "gigatoken==0.10.0"),
    Library("fastokens", "fastokens", "fastokens==0.3.5"),
    Library("tokie", "tokie", "tokie==0.1.4"),
]
