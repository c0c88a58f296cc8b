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


def test_the_readme_and_exdoc_list_every_page_in_one_order():
    table = (ROOT / "README.md").read_text().split("## Docs")[1]
    in_readme = re.findall(r"\(docs/(.+?)\)", table)
    manual = (ROOT / "elixir_client/mix.exs").read_text().split("@manual [")[1].split("]")[0]
    assert re.findall(r"\w+\.(?:live)?md", manual) == in_readme
    assert sorted(in_readme) == [page.name for page in PAGES[1:]]


def sources():
    patterns = "pytok_port/**/*.py", "priv/**/*.py", "elixir_client/lib/**/*.ex"
    return "".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))


def test_the_pages_that_the_source_names_exist():
    named = set(re.findall(r"\bdocs/\w+\.md", sources()))
    assert "docs/hub.md" in named
    assert [page for page in named if not (ROOT / page).exists()] == []


def missing_from_the_options(names):
    page = (ROOT / "docs/options.md").read_text()
    return [name for name in names if not re.search(rf"`{name}[`=:]", page)]


def test_every_environment_variable_is_documented():
    names = set(re.findall(r"\b(?:HF|HUGGING_?FACE|SSL)_[A-Z_]+", sources()))
    names |= set(re.findall(r'"((?:PYTOK|TOKENIZERS)_[A-Z_]+)"', sources()))
    assert {"HF_TOKEN", "PYTOK_KERNELS"} <= names
    assert missing_from_the_options(names) == []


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
