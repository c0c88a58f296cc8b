import json
from functools import cache
from pathlib import Path

import pytest
import tokenizers
from huggingface_hub import hf_hub_download
from hypothesis import HealthCheck, settings

from pytok_port import Tokenizer

pytest.register_assert_rewrite("support")

from support.hub import hub  # noqa: E402, F401 - a fixture
from support.workers import start  # noqa: E402, F401 - a fixture

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

PUBLISHED = [
    "openai-community/gpt2",
    "google-bert/bert-base-uncased",
    "FacebookAI/roberta-base",
    "google-t5/t5-small",
    "sentence-transformers/all-MiniLM-L6-v2",
]


def pytest_addoption(parser):
    parser.addoption("--pipelines", type=int, default=150, help="how many random pipelines to try")


@pytest.fixture
def seeds(request):
    return range(request.config.getoption("--pipelines"))


@cache
def _published(name):
    path = hf_hub_download(name, "tokenizer.json")
    return Tokenizer.from_file(path), tokenizers.Tokenizer.from_file(path)


@pytest.fixture(scope="session", params=PUBLISHED)
def published(request):
    """A published tokenizer, loaded by us and by the reference."""
    return _published(request.param)


@pytest.fixture(scope="session")
def gpt2():
    return _published(PUBLISHED[0])[0]


@pytest.fixture(scope="session")
def bert():
    return _published(PUBLISHED[1])[0]


@pytest.fixture(scope="session")
def prose():
    """Real English and code that every Python has."""
    from pydoc_data.topics import topics  # noqa: PLC0415

    return "\n\n".join(topics.values())[:150_000] + Path(json.decoder.__file__).read_text()
