import re
from pathlib import Path

import pytest

from pytok_port.port.operations import Operations

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("page", ["README.md", "docs/chat.md", "docs/training.md"])
def test_the_python_examples_run(page):
    (code,) = re.findall(
        r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL
    )
    assert "assert" in code
    exec(code, {})


def test_every_operation_is_documented():
    page = (ROOT / "docs/protocol.md").read_text()
    assert [name for name in vars(Operations) if name[0] != "_" and f"`{name}`" not in page] == []
