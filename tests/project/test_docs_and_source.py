"""The manual agrees with the source of both languages, which only a checkout has."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_readme_and_exdoc_list_every_page_in_one_order():
    table = (ROOT / "README.md").read_text().split("## Docs")[1]
    in_readme = re.findall(r"\(docs/(.+?)\)", table)
    manual = (ROOT / "elixir_client/mix.exs").read_text().split("@manual [")[1].split("]")[0]
    assert re.findall(r"\w+\.(?:live)?md", manual) == in_readme
    assert sorted(in_readme) == sorted(page.name for page in ROOT.glob("docs/*md"))


def sources():
    patterns = "pytok_port/**/*.py", "priv/**/*.py", "elixir_client/lib/**/*.ex"
    return "".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))


def test_the_pages_that_the_source_names_exist():
    named = set(re.findall(r"\bdocs/\w+\.md", sources()))
    assert "docs/hub.md" in named
    assert [page for page in named if not (ROOT / page).exists()] == []


def test_every_environment_variable_is_documented():
    names = set(re.findall(r"\b(?:HF|HUGGING_?FACE|SSL)_[A-Z_]+", sources()))
    names |= set(re.findall(r'"((?:PYTOK|TOKENIZERS)_[A-Z_]+)"', sources()))
    assert {"HF_TOKEN", "PYTOK_KERNELS"} <= names
    page = (ROOT / "docs/options.md").read_text()
    assert [name for name in names if not re.search(rf"`{name}[`=:]", page)] == []
