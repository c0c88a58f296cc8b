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

HERE = Path(__file__).resolve().parent
ENVIRONMENTS = HERE.parent / ".cache" / "bench"
ONE_THREAD = {"RAYON_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}


@dataclass(frozen=True)
class Library:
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

    def run(self, job: dict[str, Any]) -> Any:
        """The job's result. Raises `CalledProcessError` if the library can't do it."""
        job = {"library": self.module, "check": False, "callers": 1} | job
        if self is not ELIXIR:
            return _output([self.python(), HERE / "measure.py"], json.dumps(job))
        with tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_bytes(msgpack.packb(job))
            script = ["run", "--no-compile", "--no-start", str(HERE / "client.exs"), file.name]
            return _output(["mix", *script], "")


def _output(command: list[str | Path], text: str) -> Any:
    result = subprocess.run(
        command,
        input=text,
        cwd=HERE.parent / "elixir_client",
        env=os.environ | ONE_THREAD,
        capture_output=True,
        text=True,
        check=True,
    )
    return json.loads(result.stdout.splitlines()[-1])


OURS = Library("pytok_port", "pytok_port")
ELIXIR = Library("pytok_port from Elixir", "pytok_port")
REFERENCE = Library("tokenizers 0.23.3", "tokenizers")
TRANSFORMERS = Library("transformers 5.27.1", "transformers")
NIF_ENGINE = Library("tokenizers 0.21.1", "tokenizers", "tokenizers==0.21.1")
REWRITE = Library("tokenizers 1.0.0", "tokenizers", "tokenizers==1.0.0")
PEERS = [
    REWRITE,
    Library("gigatoken", "gigatoken", "gigatoken==0.10.0"),
    Library("fastokens", "fastokens", "fastokens==0.3.5"),
    Library("tokie", "tokie", "tokie==0.1.4"),
]
