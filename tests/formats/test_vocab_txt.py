"""Writing a WordPiece model as vocab.txt, where a token's id is the number of its line."""

import re

import pytest
import tokenizers

from pytok_port import Tokenizer, TokenizerError, model_from_files


def wordpiece(vocab):
    return Tokenizer({"type": "WordPiece", "vocab": vocab, "unk_token": "[UNK]"})


def test_berts_vocabulary_comes_back_here_and_in_the_reference(bert, tmp_path):
    [path] = bert.save_model(tmp_path, prefix="bert")
    assert path == tmp_path / "bert-vocab.txt"
    assert model_from_files({"type": "WordPiece"}, path)["vocab"] == bert.get_vocab()
    assert tokenizers.models.WordPiece.read_file(str(path)) == bert.get_vocab()


def test_odd_tokens_are_written_in_the_order_of_their_ids_as_by_the_reference(tmp_path):
    tokens = ["[UNK]", "#", "##é", " a", "a b", "a\tb", "a\u2028b", "a\x85b", "a\x0cb", "😀"]
    vocab = {token: tokens.index(token) for token in sorted(tokens)}
    [path] = wordpiece(vocab).save_model(tmp_path)
    tokenizers.models.WordPiece(vocab).save(str(tmp_path), "reference")
    assert path.read_bytes() == (tmp_path / "reference-vocab.txt").read_bytes()
    assert model_from_files({"type": "WordPiece"}, path)["vocab"] == vocab


def test_a_blank_line_holds_the_place_of_an_unused_id(tmp_path):
    vocab = {"[UNK]": 1, "a": 2, "##b": 5}
    [path] = wordpiece(vocab).save_model(tmp_path)
    assert path.read_bytes() == b"\n[UNK]\na\n\n\n##b\n"
    assert Tokenizer(model_from_files({"type": "WordPiece"}, path)).encode("ab").ids == [2, 5]
    assert tokenizers.models.WordPiece.read_file(str(path)).items() >= vocab.items()


@pytest.mark.parametrize("token", ["\n", "a\nb", "a\r", "\r\n"])
def test_a_token_with_a_line_break_is_refused_and_the_old_file_stays(token, tmp_path):
    [path] = wordpiece({"[UNK]": 0}).save_model(tmp_path)
    message = f"vocab.txt can't hold the token {token!r}; save a tokenizer.json"
    with pytest.raises(TokenizerError, match=re.escape(message)):
        wordpiece({"[UNK]": 0, token: 1}).save_model(tmp_path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"[UNK]\n"
