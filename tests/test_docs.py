import re
from pathlib import Path

import pytest

from pytok_port.port.operations import Operations

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*md"))]


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/chat.md",
        "docs/errors.md",
        "docs/loading.md",
        "docs/python.md",
        "docs/replies.md",
        "docs/training.md",
    ],
)
def test_the_python_examples_run(page):
    (code,) = re.findall(
        r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL
    )
    assert "assert" in code
    exec(code, {})


def anchors(page):
    titles = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_its_heading(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_lists_every_page():
    readme, *pages = PAGES
    assert [page.name for page in pages if f"| [{page.name}]" not in readme.read_text()] == []


def test_every_operation_is_documented():
    page = (ROOT / "docs/protocol.md").read_text()
    assert [name for name in vars(Operations) if name[0] != "_" and f"`{name}`" not in page] == []
