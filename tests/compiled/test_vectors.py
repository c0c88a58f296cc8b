"""The scalar loops, which a processor without AVX2 or NEON runs, give what the vector loops do."""

import os
import subprocess
import sys

import pytest
from support import TESTS

from pytok_port import kernels


@pytest.mark.skipif(not kernels.USES_VECTORS, reason="all other tests run the scalar loops here")
def test_the_kernels_tests_pass_without_vectors():
    environment = os.environ | {"PYTOK_VECTORS": "0"}
    check = "from pytok_port import kernels; assert kernels.ENABLED and not kernels.USES_VECTORS"
    subprocess.run([sys.executable, "-c", check], env=environment, check=True)
    files = [
        TESTS / "components/test_random_pipelines.py",
        TESTS / "components/test_published.py",
        TESTS / "port/test_responder.py",
    ]
    options = ["-q", "-p", "no:cacheprovider", "--pipelines", "60", "-k", "plain"]
    subprocess.run([sys.executable, "-m", "pytest", *options, *files], env=environment, check=True)
