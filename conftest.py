"""Gives the examples in docstrings the tokenizer that they call `bert`."""

from functools import cache

import pytest

from pytok_port import Tokenizer


@cache
def _bert():
    return Tokenizer.from_pretrained("google-bert/bert-base-uncased")


@pytest.fixture(autouse=True)
def _doctest_names(request, doctest_namespace):
    if isinstance(request.node, pytest.DoctestItem):
        doctest_namespace["bert"] = _bert()
