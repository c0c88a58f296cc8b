"""Files of tiktoken's ranks."""

import base64

import pytest
import tiktoken
import tokenizers
from test_formats import write
from tiktoken_ext import openai_public

from pytok_port import Tokenizer
from pytok_port.formats.tiktoken import ENCODINGS
from pytok_port.text.byte_alphabet import unspell

ODD_TEXT = "  Héllo\t世界 ﬁne e\u0301 </s> 12345 🌿 \r\n\n  x's  "


@pytest.fixture(scope="module")
def ranks(gpt2):
    return {unspell(token): n for token, n in gpt2.get_vocab().items() if n < 8000}


@pytest.mark.parametrize(
    "name", ["gpt2", "p50k_edit", "cl100k_base", "o200k_base", "o200k_harmony"]
)
def test_a_tiktoken_file_equals_tiktoken(ranks, prose, tmp_path, monkeypatch, name):

    for loader in ("load_tiktoken_bpe", "data_gym_to_mergeable_bpe_ranks"):
        monkeypatch.setattr(openai_public, loader, lambda *_, **__: ranks)
    settings = getattr(openai_public, name)() | {"explicit_n_vocab": None}
    oracle = tiktoken.Encoding(**settings)
    lines = "".join(f"{base64.b64encode(token).decode()} {n}\r\n" for token, n in ranks.items())
    ours = Tokenizer.from_file(write(tmp_path, f"{name}.tiktoken", lines))
    saved = tokenizers.Tokenizer.from_str(ours.to_json())
    assert len(ENCODINGS[name][1]) == len(settings["special_tokens"])
    for text in (prose[:20_000], ODD_TEXT, "a".join(settings["special_tokens"])):
        assert ours.encode(text).ids == oracle.encode(text, allowed_special="all")
    assert (
        saved.encode(ODD_TEXT + "<|endoftext|>").ids == ours.encode(ODD_TEXT + "<|endoftext|>").ids
    )
