"""The public tokenizer: a thin, documented face on an `Engine`."""

import warnings
from array import array
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytok_port import chunking, formats, kernels, trainers
from pytok_port.components.added_tokens import AddedTokens, read_added_tokens, read_new_tokens
from pytok_port.components.definition import Definition
from pytok_port.components.models import read_model
from pytok_port.encoding import Encoding, from_packed
from pytok_port.engine import Engine
from pytok_port.errors import TokenizerError
from pytok_port.formats import model_files, tokenizer_json
from pytok_port.limits import DEFAULT_LIMITS, Limits
from pytok_port.sources import hub
from pytok_port.sources.file import PathLike, Source, write_atomically
from pytok_port.text.utf8 import Text, checked_str, pack_ids, to_utf8
from pytok_port.trainers.progress import Progress

Input = Text | tuple[Text, Text]
_FIELDS = ("model", "added_tokens", *tokenizer_json.COMPONENT_READERS)


class Tokenizer:
    """An immutable tokenizer, safe to share between threads.

    Components are given as tokenizer.json writes them. Text is `str` or UTF-8 `bytes`.

    >>> model = {"type": "WordPiece", "vocab": {"[UNK]": 0, "un": 1, "##do": 2}}
    >>> tokenizer = Tokenizer(model, pre_tokenizer={"type": "Whitespace"})
    >>> encoding = tokenizer.encode("undo it")
    >>> encoding.tokens, encoding.offsets
    (['un', '##do', '[UNK]'], [(0, 2), (2, 4), (5, 7)])
    """

    def __init__(
        self, model: Definition, *, limits: Limits = DEFAULT_LIMITS, **fields: Any
    ) -> None:
        """`fields` are the other top-level fields of tokenizer.json, such as `normalizer`."""
        _check_names(fields)
        kernels.warn_if_missing()
        self._engine = tokenizer_json.build({"model": model, **fields}, limits)

    @classmethod
    def _of(cls, engine: Engine) -> "Tokenizer":
        kernels.warn_if_missing()
        tokenizer = cls.__new__(cls)
        tokenizer._engine = engine
        return tokenizer

    @classmethod
    def from_file(
        cls,
        path: PathLike,
        *,
        format: str | None = None,  # noqa: A002 - as in the Elixir client
        tiktoken_encoding: str | None = None,
        limits: Limits = DEFAULT_LIMITS,
    ) -> "Tokenizer":
        """Load "huggingface_json", "tiktoken" or "sentencepiece_model", by default by extension."""
        return cls._of(formats.load(Source.read(path, limits), format, tiktoken_encoding, limits))

    @classmethod
    def from_buffer(
        cls,
        data: Text,
        *,
        format: str | None = None,  # noqa: A002
        tiktoken_encoding: str | None = None,
        limits: Limits = DEFAULT_LIMITS,
    ) -> "Tokenizer":
        source = Source.of(data if isinstance(data, bytes) else to_utf8(data), None, limits)
        return cls._of(formats.load(source, format, tiktoken_encoding, limits))

    @classmethod
    def from_pretrained(
        cls, name: str, *, revision: str = "main", filename: str | None = None, **options: Any
    ) -> "Tokenizer":
        """Load `filename`, or else the format's usual file, from the Hugging Face Hub.

        The `options` are those of `from_file`.
        """
        usual = hub.usual_files(options.get("format"), options.get("tiktoken_encoding"))
        return cls.from_file(
            hub.download(name, revision, [filename] if filename else usual), **options
        )

    def __getstate__(self) -> Definition:
        """The kernels can't be pickled, but the definition that they come from can."""
        engine = self._engine
        fields = {name: tokenizer_json.field_definition(engine, name) for name in _FIELDS}
        return {"fields": fields, "limits": engine.limits}

    def __setstate__(self, state: Definition) -> None:
        self._engine = tokenizer_json.build(state["fields"], state["limits"], keep_ids=True)

    def __repr__(self) -> str:
        kind = self._engine.pipeline.model.definition["type"]
        return f"<Tokenizer: {kind} with {self.get_vocab_size()} tokens>"

    def encode(
        self, text: Text, pair: Text | None = None, *, add_special_tokens: bool = True
    ) -> Encoding:
        item = text if pair is None else (text, pair)
        return self.encode_batch([item], add_special_tokens=add_special_tokens)[0]

    def encode_batch(
        self, inputs: Iterable[Input], *, add_special_tokens: bool = True
    ) -> list[Encoding]:
        engine = self._engine
        if isinstance(inputs, str | bytes):
            raise TokenizerError("expected a list of inputs, got one text")
        checked = map(engine.checked_input, inputs)
        encodings = [from_packed(engine.encode(texts, add_special_tokens)) for texts in checked]
        if (padding := engine.padding) is None:
            return encodings
        length = engine.pad_target(max(map(len, encodings), default=0))
        return [
            encoding.pad(
                length,
                direction="left" if padding.on_left else "right",
                pad_id=padding.id,
                pad_type_id=padding.type_id,
                pad_token=padding.token,
            )
            for encoding in encodings
        ]

    def encode_ids(
        self, text: Text, pair: Text | None = None, *, add_special_tokens: bool = True
    ) -> "array[int]":
        """The ids of `encode` as packed unsigned 32-bit numbers. This is the fastest call."""
        engine = self._engine
        texts = [engine.checked(text)] if pair is None else engine.checked_input((text, pair))
        return engine.padded_ids(engine.ids(texts, add_special_tokens))

    def count(self, text: Input, *, add_special_tokens: bool = True) -> int:
        """The number of tokens, as if there were no truncation or padding."""
        return self._engine.count(self._engine.checked_input(text), add_special_tokens)

    def chunk(
        self, text: Text, *, max_tokens: int, overlap: int = 0, add_special_tokens: bool = True
    ) -> list[chunking.Chunk]:
        """Cut `text` at natural places into chunks whose `count` is at most `max_tokens`."""
        data = self._engine.checked(text)
        spans = chunking.chunk(self._engine, data, max_tokens, overlap, add_special_tokens)
        return [chunking.Chunk(data[a:b].decode(), a, b, tokens) for a, b, tokens in spans]

    def decode(self, ids: Iterable[int], *, skip_special_tokens: bool = True) -> str:
        """Ids that have no token are left out."""
        detokenizer = self._engine.pipeline.detokenizer
        return detokenizer.decode(pack_ids(ids), skip_special=skip_special_tokens)

    def decode_batch(
        self, batch: Iterable[Iterable[int]], *, skip_special_tokens: bool = True
    ) -> list[str]:
        return [self.decode(ids, skip_special_tokens=skip_special_tokens) for ids in batch]

    def token_to_id(self, token: str) -> int | None:
        return self._engine.pipeline.token_to_id(checked_str(token))

    def id_to_token(self, number: int) -> str | None:
        return self._engine.pipeline.detokenizer.token_of(number)

    def get_vocab(self, *, with_added_tokens: bool = True) -> dict[str, int]:
        return self._engine.pipeline.vocab(with_added_tokens=with_added_tokens)

    def get_vocab_size(self, *, with_added_tokens: bool = True) -> int:
        return self._engine.pipeline.vocab_size(with_added_tokens=with_added_tokens)

    def compiled_stages(self) -> dict[str, bool]:
        """For each stage, whether it runs in the compiled kernels."""
        return self._engine.pipeline.compiled_stages()

    def definition(self, name: str) -> Any:
        """A top-level field of tokenizer.json, such as "model" or "truncation"."""
        _check_names([name])
        return deepcopy(tokenizer_json.field_definition(self._engine, name))

    def replace(self, **fields: Any) -> "Tokenizer":
        """A copy with other top-level fields, as in `replace(truncation={"max_length": 128})`."""
        _check_names(fields)
        engine, limits = self._engine, self._engine.limits
        outer: dict[str, Any] = {}
        inner: dict[str, Any] = {}
        for name, definition in fields.items():
            component: Any
            if name == "model":
                component = read_model(definition, limits)
            elif name == "added_tokens":
                component = AddedTokens(read_added_tokens(definition)).check(limits)
            else:
                component = tokenizer_json.read_component(name, definition, limits)
            (outer if hasattr(engine, name) else inner)[name] = component
        pipeline = replace(engine.pipeline, **inner) if inner else engine.pipeline
        return self._of(replace(engine, pipeline=pipeline, **outer))

    def add_tokens(
        self, tokens: Iterable[str | Definition], *, special: bool = False
    ) -> "Tokenizer":
        """A copy with more added tokens, each a string or an entry of `added_tokens`."""
        new = read_new_tokens(tokens, special=special)
        pipeline = self._engine.pipeline.with_tokens(new, self._engine.limits)
        return self._of(replace(self._engine, pipeline=pipeline))

    def train(
        self, texts: Iterable[Text], *, progress: Progress | None = None, **options: Any
    ) -> "Tokenizer":
        """A copy with a model of the same kind, trained on `texts`. See docs/training.md."""
        return self._of(trainers.train(self._engine, texts, options, progress))

    def train_from_files(
        self, paths: Iterable[PathLike], *, progress: Progress | None = None, **options: Any
    ) -> "Tokenizer":
        """As `train`, on the lines of UTF-8 files."""
        files = trainers.Files(paths, self._engine.limits)
        return self._of(trainers.train(self._engine, files, options, progress))

    def to_json(self, *, pretty: bool = False) -> str:
        """The text of a tokenizer.json. Warns if that would tokenize differently."""
        text, losses = tokenizer_json.write(self._engine, pretty=pretty)
        for loss in losses:
            warnings.warn(loss, stacklevel=2)
        return text

    def save(self, path: PathLike, *, pretty: bool = False) -> None:
        write_atomically(path, self.to_json(pretty=pretty))

    def save_model(self, folder: PathLike, *, prefix: str | None = None) -> list[Path]:
        """Write the model's own files, such as vocab.json and merges.txt."""
        files = model_files.write(self._engine.pipeline.model)
        paths = [Path(folder, f"{prefix}-{name}" if prefix else name) for name in files]
        for path, text in zip(paths, files.values(), strict=True):
            write_atomically(path, text)
        return paths


def _check_names(names: Iterable[str]) -> None:
    for name in names:
        if name not in _FIELDS:
            raise TokenizerError(f"unknown field {name!r}: expected one of {', '.join(_FIELDS)}")
