"""Using one component alone. Each is given as tokenizer.json writes it."""

from collections.abc import Iterable

from pytok_port.components.decoders import read_decoder
from pytok_port.components.definition import Definition
from pytok_port.components.normalizers import read_normalizer
from pytok_port.components.pre_tokenizers import read_pre_tokenizer
from pytok_port.formats import model_files
from pytok_port.limits import DEFAULT_LIMITS, Limits
from pytok_port.sources.file import PathLike, Source
from pytok_port.text.utf8 import Text, checked_str


def normalize(normalizer: Definition, text: Text) -> str:
    """Run a normalizer.

    >>> normalize({"type": "BertNormalizer"}, "Héllo")
    'hello'
    """
    return read_normalizer(normalizer).normalize(checked_str(text))


def pre_tokenize(pre_tokenizer: Definition, text: Text) -> list[tuple[str, tuple[int, int]]]:
    """Run a pre-tokenizer. Spans count characters.

    >>> pre_tokenize({"type": "Whitespace"}, "Héllo you")
    [('Héllo', (0, 5)), ('you', (6, 9))]
    """
    return read_pre_tokenizer(pre_tokenizer).pre_tokenize(checked_str(text))


def decode_tokens(decoder: Definition, tokens: Iterable[Text]) -> str:
    """Run a decoder.

    >>> decode_tokens({"type": "WordPiece"}, ["un", "##do", "it"])
    'undo it'
    """
    return read_decoder(decoder).decode(list(map(checked_str, tokens)))


def model_from_files(
    options: Definition, *paths: PathLike, limits: Limits = DEFAULT_LIMITS
) -> Definition:
    """Complete a model such as `{"type": "BPE"}` from its files.

    BPE takes vocab.json and merges.txt, WordPiece vocab.txt, and WordLevel vocab.json.
    """
    return model_files.read(options, [Source.read(path, limits) for path in paths], limits)
