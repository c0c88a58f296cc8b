import inspect
import re
from pathlib import Path

import pytest

from pytok_port import Chat, DecodeStream, EncodeStream, Limits, Tokenizer
from pytok_port.port.operations import OPERATION_NAMES

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*md"))]


def python_examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", list(filter(python_examples, PAGES)), ids=lambda page: page.name)
def test_the_python_examples_run(page):
    for code in python_examples(page):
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


def missing_from_the_options(names):
    page = (ROOT / "docs/options.md").read_text()
    return [name for name in names if not re.search(rf"`{name}[`=:]", page)]


def test_every_keyword_option_is_documented():
    names = {
        parameter.name
        for owner in (Tokenizer, Chat, Limits, EncodeStream, DecodeStream)
        for name, method in inspect.getmembers(owner, inspect.isroutine)
        if name[0] != "_" or name == "__init__"
        for parameter in inspect.signature(method).parameters.values()
        if parameter.kind is parameter.KEYWORD_ONLY
    }
    assert {"revision", "max_text_bytes"} <= names
    assert missing_from_the_options(names) == []


def test_every_operation_is_documented():
    page = (ROOT / "docs/protocol.md").read_text()
    assert [name for name in OPERATION_NAMES if f"`{name}`" not in page] == []
