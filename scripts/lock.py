"""Pin the newest versions that pyproject.toml allows in priv/locks. `make lock` runs this.

The lists hold the hash of every file of each version, so they serve any platform and Python.
"""

import subprocess
import sys

from installer import project

HEADER = "# Made from pyproject.toml by `make lock`.\n"
RESOLVE = [sys.executable, "-m", "uv", "pip", "compile", "-", "--quiet", "--refresh"]
RESOLVE += ["--universal", "--python-version", "3.11", "--generate-hashes"]
RESOLVE += ["--no-header", "--no-annotate"]

if __name__ == "__main__":
    for group in project.GROUPS:
        ranges = "\n".join(project.requirements(group))
        pins = subprocess.check_output(RESOLVE, input=ranges, text=True)
        project.lock(group).write_text(HEADER + pins)
        print(f"{group}:", *(word for word in pins.split() if "==" in word))
