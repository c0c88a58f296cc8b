"""A model in files of its own: vocab.json, merges.txt, vocab.txt and unigram.json."""

from pytok_port.components.definition import Definition
from pytok_port.components.models import Model
from pytok_port.components.models.bpe import resolve_merge
from pytok_port.components.models.vocabulary import Vocabulary
from pytok_port.errors import TokenizerError, VocabularyError
from pytok_port.formats.tokenizer_json import dumps, portable_model
from pytok_port.limits import Limits
from pytok_port.sources.file import Source
from pytok_port.unicode import tables


def read_vocab_json(source: Source, limits: Limits) -> dict[str, int]:
    with source.naming_errors():
        if _is_merges(source.text()):
            raise TokenizerError(
                "this is a merges file, not a vocabulary; are the arguments swapped?"
            )
        vocab = source.json()
        if not isinstance(vocab, dict):
            raise VocabularyError("a vocabulary is a JSON object of tokens and their ids")
        if isinstance(vocab.get("model"), dict):
            raise TokenizerError(
                "this is a tokenizer.json, not a vocabulary; load it as a tokenizer"
            )
        if isinstance(vocab.get("tokenizer_class"), str) or "model_max_length" in vocab:
            raise TokenizerError("this is a tokenizer_config.json, not a vocabulary")
        Vocabulary.read(vocab, "vocabulary", limits)
        return vocab


def _is_merges(text: str) -> bool:
    first = text[:1000].lstrip().partition("\n")[0]
    return first.startswith("#version") or (len(first.split()) == 2 and first[0] not in '{["')


def _is_json_object(text: str) -> bool:
    return text.lstrip().startswith("{") and text.rstrip().endswith("}") and '":' in text[:1000]


def read_merges(
    source: Source, vocab: dict[str, int], prefix: str | None, limits: Limits
) -> list[list[str]]:
    """Read merges.txt. A line that starts with # is a merge like any other."""
    vocabulary = Vocabulary.read(vocab, "vocabulary", limits)
    skip = len((prefix or "").encode())
    merges = []
    with source.naming_errors():
        if _is_json_object(source.text()):
            raise TokenizerError(
                "this is JSON, where merges were expected; are the arguments swapped?"
            )
        for line_number, line in source.lines():
            pair = [token for token in line.replace("\t", " ").split(" ") if token]
            # Tokens may hold tabs, so a line that is a merge as it stands is taken as it stands.
            pair = (
                exact if len(exact := line.split(" ")) == 2 and vocab.keys() >= {*exact} else pair
            )
            if not pair or line.startswith("#version"):
                continue
            if len(pair) != 2:
                raise TokenizerError(
                    f"line {line_number}: expected two tokens, got {line[:80]!r}", line=line_number
                )
            resolve_merge(pair, vocabulary, skip, f"line {line_number}")
            merges.append(pair)
    return merges


def read_vocab_txt(source: Source) -> dict[str, int]:
    """Read vocab.txt. A token's id is its line's, so only blank lines at the end are dropped."""
    with source.naming_errors():
        if _is_json_object(source.text()):
            raise TokenizerError("this is JSON, where one token on each line was expected")
        tokens = [line.rstrip(tables.whitespace()) for _, line in source.lines()]
        while tokens and not tokens[-1]:
            tokens.pop()
        if not tokens:
            raise TokenizerError("the file is empty")
    return {token: token_id for token_id, token in enumerate(tokens)}


def read(options: Definition, sources: list[Source], limits: Limits) -> Definition:
    """Complete the definition of a model of `options["type"]` from its files."""
    match options.get("type"), sources:
        case "BPE", [vocab_source, merges_source]:
            vocab = read_vocab_json(vocab_source, limits)
            prefix = options.get("continuing_subword_prefix")
            return options | {
                "vocab": vocab,
                "merges": read_merges(merges_source, vocab, prefix, limits),
            }
        case "WordPiece", [source]:
            return options | {"vocab": read_vocab_txt(source)}
        case "WordLevel", [source]:
            return options | {"vocab": read_vocab_json(source, limits)}
    raise TokenizerError("expected BPE with two files, or WordPiece or WordLevel with one")


def write(model: Model) -> dict[str, str]:
    """The text of each of the model's files, by name."""
    definition = portable_model(model, set())
    vocab = definition["vocab"]
    match definition["type"]:
        case "Unigram":
            return {"unigram.json": dumps(definition, pretty=True)}
        case "WordPiece":
            by_id = {token_id: token for token, token_id in vocab.items()}
            # A blank line holds the place of an unused id.
            lines = [by_id.get(token_id, "") for token_id in range(max(by_id, default=-1) + 1)]
            _check_writable(lines, "\r\n", "vocab.txt")
            return {"vocab.txt": "".join(f"{line}\n" for line in lines)}
        case "BPE":
            merges = definition["merges"]
            _check_writable([token for pair in merges for token in pair], " \r\n", "merges.txt")
            lines = ["#version: 0.2", *map(" ".join, merges)]
            return {"vocab.json": dumps(vocab, pretty=False), "merges.txt": "\n".join(lines) + "\n"}
    return {"vocab.json": dumps(vocab, pretty=False)}


def _check_writable(tokens: list[str], separators: str, name: str) -> None:
    for token in tokens:
        if any(separator in token for separator in separators):
            raise TokenizerError(f"{name} can't hold the token {token!r}; save a tokenizer.json")
