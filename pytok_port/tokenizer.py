"""The public tokenizer. It documents each call, and hands the work to an `Engine`."""

import warnings
from array import array
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, AnyStr, overload

from pytok_port import _batches, chunking, formats, kernels, trainers
from pytok_port.components.added_tokens import AddedTokens, read_added_tokens, read_new_tokens
from pytok_port.components.definition import Definition
from pytok_port.components.models import read_model
from pytok_port.encoding import Encoding, from_packed
from pytok_port.engine import Engine, footprint
from pytok_port.engine.calls import abridging, arrays, token_bytes
from pytok_port.engine.calls import words as split_text
from pytok_port.engine.config import Config, Side
from pytok_port.engine.fields import COMPONENT_READERS, field_definition, read_component
from pytok_port.engine.guarded import SpecialTokens
from pytok_port.errors import TokenizerError
from pytok_port.formats import loading, mistakes, model_files, tiktoken, tokenizer_json
from pytok_port.formats.folder import saving
from pytok_port.limits import DEFAULT_LIMITS, Limits
from pytok_port.sources import hub
from pytok_port.sources.file import PathLike, Source, write_atomically
from pytok_port.text.utf8 import Text, checked_str, pack_ids, to_utf8
from pytok_port.trainers.progress import Progress

Input = Text | tuple[Text, Text]
_FIELDS = ("model", "added_tokens", *COMPONENT_READERS)


class Tokenizer:
    """An immutable tokenizer, safe to share between threads and to pickle.

    Components are given as tokenizer.json writes them. Text is `str` or UTF-8 `bytes`. Any method
    raises `TokenizerError` for input that it can't use, and `LimitError` for input or a result
    beyond the tokenizer's `Limits`.

    >>> model = {"type": "WordPiece", "vocab": {"[UNK]": 0, "un": 1, "##do": 2}}
    >>> tokenizer = Tokenizer(model, pre_tokenizer={"type": "Whitespace"})
    >>> encoding = tokenizer.encode("undo it")
    >>> encoding.tokens, encoding.offsets
    (['un', '##do', '[UNK]'], [(0, 2), (2, 4), (5, 7)])

    The examples of the methods use `bert`, which is
    `Tokenizer.from_pretrained("google-bert/bert-base-uncased")`.
    """

    def __init__(
        self, model: Definition, *, limits: Limits = DEFAULT_LIMITS, **fields: Any
    ) -> None:
        """`fields` are the other top-level fields of tokenizer.json, such as `normalizer`."""
        _check_names(fields)
        kernels.warn_if_missing()
        self._engine = tokenizer_json.build({"model": model, **fields}, limits)
        mistakes.warn_of_ignored_keys(self._engine, {"model": model, **fields})

    def __setattr__(self, name: str, value: object) -> None:
        mistakes.warn_of_assignment(name)
        super().__setattr__(name, value)

    @classmethod
    def _of(cls, engine: Engine) -> "Tokenizer":
        kernels.warn_if_missing()
        tokenizer = cls.__new__(cls)
        tokenizer._engine = engine
        return tokenizer

    @classmethod
    def load(
        cls,
        source: PathLike,
        *,
        revision: str = "main",
        filename: str | None = None,
        subfolder: str | None = None,
        timeout: float | None = None,
        format: str | None = None,  # noqa: A002 - as in the Elixir client
        tiktoken_encoding: str | None = None,
        tiktoken_pattern: str | None = None,
        tiktoken_special_tokens: dict[str, int] | None = None,
        limits: Limits = DEFAULT_LIMITS,
    ) -> "Tokenizer":
        """Load a model's tokenizer as it is published, with its `config`.

        The source is a file of any format, a model's folder, a repository on the Hugging Face Hub,
        or an OpenAI model or encoding such as "gpt-4o". What exists on disk comes first, and a
        `Path` is never a name. Of a GGUF file only the metadata is read. Truncation and padding are
        off, whatever the files say.

        `subfolder` says where in a repository or folder the model is, and `filename` picks one file
        of it. The other options are those of `from_pretrained` and `from_file`. A path that can't
        be read raises `OSError`, and any other failure `TokenizerError`.

        >>> Tokenizer.load("openai-community/gpt2").config["special_tokens"]["eos"]
        ('<|endoftext|>', 50256)
        """
        options = loading.Options(
            revision=revision,
            filename=filename,
            subfolder=subfolder,
            timeout=timeout,
            form=format,
            ranks=tiktoken.Options(tiktoken_encoding, tiktoken_pattern, tiktoken_special_tokens),
            limits=limits,
        )
        engine = loading.load(source, options)
        for warning in engine.config.load_warnings if engine.config else ():
            warnings.warn(warning, stacklevel=2)
        return cls._of(engine)

    @classmethod
    def from_file(
        cls,
        path: PathLike,
        *,
        format: str | None = None,  # noqa: A002 - as in the Elixir client
        tiktoken_encoding: str | None = None,
        tiktoken_pattern: str | None = None,
        tiktoken_special_tokens: dict[str, int] | None = None,
        limits: Limits = DEFAULT_LIMITS,
    ) -> "Tokenizer":
        """Load a tokenizer.json, a .tiktoken file or a SentencePiece .model file.

        `format` is "huggingface_json", "tiktoken", "sentencepiece_model", "gguf" or "tekken". By
        default the file's content decides, whatever its name.

        The tiktoken files of OpenAI, Llama 3, Llama 4, Qwen and Whisper are known by their content
        too. `tiktoken_encoding`, such as "o200k_harmony" or "llama3", says which one the file must
        be. Any other needs `tiktoken_pattern`, in tiktoken's syntax, and may have
        `tiktoken_special_tokens`, such as `{"<|end|>": 1000}`. Those two also replace a known
        encoding's own.

        A file that can't be read raises `OSError`. One that is no tokenizer, or not the one named,
        raises `TokenizerError`, which names the file and the bad field or line.
        """
        options = tiktoken.Options(tiktoken_encoding, tiktoken_pattern, tiktoken_special_tokens)
        return cls._of(formats.load(Source.read(path, limits), format, options, limits))

    @classmethod
    def from_buffer(
        cls,
        data: Text,
        *,
        format: str | None = None,  # noqa: A002
        tiktoken_encoding: str | None = None,
        tiktoken_pattern: str | None = None,
        tiktoken_special_tokens: dict[str, int] | None = None,
        limits: Limits = DEFAULT_LIMITS,
    ) -> "Tokenizer":
        """Load the contents of a file, with the options of `from_file`.

        >>> Tokenizer.from_buffer('{"model": {"type": "WordLevel", "vocab": {"a": 0}}}')
        <Tokenizer: WordLevel with 1 tokens>
        """
        source = Source.of(data if isinstance(data, bytes) else to_utf8(data), None, limits)
        options = tiktoken.Options(tiktoken_encoding, tiktoken_pattern, tiktoken_special_tokens)
        return cls._of(formats.load(source, format, options, limits))

    @classmethod
    def from_pretrained(
        cls,
        name: str,
        *,
        revision: str = "main",
        filename: str | None = None,
        timeout: float | None = None,
        **options: Any,
    ) -> "Tokenizer":
        """Load `filename`, or else the format's usual file, from the Hugging Face Hub.

        `revision` is a branch, tag or commit, and the `options` are those of `from_file`. It needs
        the package `huggingface_hub`, whose cache and settings it uses.

        The network gets `timeout` seconds: by default 600, or 30 if there is a cached copy. If it
        fails, that copy is used. Without one, `TokenizerError` names the cause, such as a bad
        revision or a gated repository. A file over `max_file_bytes` raises `LimitError`.

        >>> Tokenizer.from_pretrained("openai-community/gpt2")
        <Tokenizer: BPE with 50257 tokens>
        """
        form, encoding = options.get("format"), options.get("tiktoken_encoding")
        return hub.load_first(
            name,
            revision,
            [filename] if filename else hub.usual_files(form, encoding),
            lambda path: cls.from_file(path, **options),
            limits=options.get("limits", DEFAULT_LIMITS),
            timeout=timeout,
        )

    def __getstate__(self) -> Definition:
        """The kernels can't be pickled, but the definition that they come from can."""
        engine = self._engine
        fields = {name: field_definition(engine, name) for name in _FIELDS}
        config = engine.config and (
            engine.config.definition | {"generation_config": engine.config.generation_config}
        )
        return {"fields": fields, "limits": engine.limits, "config": config}

    def __setstate__(self, state: Definition) -> None:
        engine = tokenizer_json.build(state["fields"], state["limits"], keep_ids=True)
        # Pickles of format version 1 have no config.
        config = state.get("config")
        self._engine = replace(engine, config=config and Config(**config))

    def __repr__(self) -> str:
        kind = self._engine.pipeline.model.definition["type"]
        settings = [name for name in ("truncation", "padding") if getattr(self._engine, name)]
        shown = "".join(f", {name} on" for name in settings)
        return f"<Tokenizer: {kind} with {self.get_vocab_size()} tokens{shown}>"

    @property
    def config(self) -> dict[str, Any]:
        """What the model's files say about the tokenizer, which is nothing unless they were loaded.

        "special_tokens" has `(token, id)` for those of "bos", "eos", "pad", "unk", "sep", "cls" and
        "mask" that the model has. "max_length" is the most tokens that it takes, or None.
        "chat_templates" lists their names. Copies keep the config, with the ids that they have.
        """
        config = self._engine.config or Config()
        return {
            "special_tokens": config.special_tokens(self._engine.pipeline),
            "max_length": config.max_length,
            "chat_templates": sorted(config.chat_templates),
        }

    def encode(
        self,
        text: Text,
        pair: Text | None = None,
        *,
        add_special_tokens: bool = True,
        special_tokens: SpecialTokens = "match",
    ) -> Encoding:
        """Encode a text, or a pair such as a question and its context.

        The tokenizer's truncation and padding apply. With `add_special_tokens`, the post-processor
        adds the tokens that the model expects around its input. Text that isn't valid Unicode
        raises `TokenizerError`.

        `special_tokens` says what becomes of a special token that occurs in the text itself.
        "match" makes it that token. "text" encodes it as ordinary text, so that no special id but
        the unknown one comes from a user. "error" raises `TokenizerError` with its position. Every
        method that encodes, counts or chunks takes this option.

        >>> bert.encode("[SEP]", special_tokens="text").tokens
        ['[CLS]', '[', 'sep', ']', '[SEP]']
        >>> bert.encode("Where to?", "Oban").tokens
        ['[CLS]', 'where', 'to', '?', '[SEP]', 'ob', '##an', '[SEP]']
        >>> bert.encode("Where to?", add_special_tokens=False).ids
        [2073, 2000, 1029]
        """
        item = text if pair is None else (text, pair)
        engine = self._engine.guarding(special_tokens)
        return _batches.encode(engine, [item], None, add_special_tokens)[0]

    def encode_batch(
        self,
        inputs: Iterable[Input],
        *,
        add_special_tokens: bool = True,
        special_tokens: SpecialTokens = "match",
    ) -> list[Encoding]:
        """Encode each text or pair as `encode` does, and pad them together if the tokenizer pads.

        A batch of long texts uses all cores, unless `TOKENIZERS_PARALLELISM` is "false".

        >>> [each.attention_mask for each in bert.replace(padding={}).encode_batch(["a", "a b"])]
        [[1, 1, 1, 0], [1, 1, 1, 1]]
        """
        if isinstance(inputs, str | bytes):
            raise TokenizerError("expected a list of inputs, got one text")
        return _batches.encode(self._engine.guarding(special_tokens), inputs, 0, add_special_tokens)

    def encode_ids(
        self,
        text: Text,
        pair: Text | None = None,
        *,
        add_special_tokens: bool = True,
        special_tokens: SpecialTokens = "match",
    ) -> "array[int]":
        """The ids of `encode` as packed unsigned 32-bit numbers. This is the fastest call.

        >>> bert.encode_ids("Where to?")
        array('I', [101, 2073, 2000, 1029, 102])
        """
        if pair is None and special_tokens == "match":
            ids = self._engine.quick_ids(text, add_special_tokens)
            if ids is not None:
                return ids
        engine = self._engine.guarding(special_tokens)
        texts = [engine.checked(text)] if pair is None else engine.checked_input((text, pair))
        return engine.padded_ids(engine.ids(texts, add_special_tokens))

    def encode_arrays(
        self,
        inputs: Iterable[Input | Encoding],
        *,
        dtype: arrays.DType = "int64",
        max_length: int | None = None,
        pad_to: int | None = None,
        pad_to_multiple_of: int | None = None,
        padding_side: Side | None = None,
        pad_token: str | None = None,
        add_special_tokens: bool = True,
        special_tokens: SpecialTokens = "match",
    ) -> "dict[str, memoryview[int]]":
        """A model's "input_ids", "attention_mask" and "token_type_ids" for a batch.

        Each is a 2-D buffer with a row for each text, pair or encoding, which `numpy.asarray` wraps
        without a copy. `dtype` is "int64", "int32" or "uint32".

        Rows are truncated to `max_length`, and keep their special tokens. It defaults to the
        model's, else to that of the tokenizer's truncation, or to `pad_to` if that is less. They
        are padded to `pad_to` or else the longest, rounded up to `pad_to_multiple_of`. Rounding
        stops at the model's own limit.

        An `Encoding`, such as a chat's, keeps its tokens and gets new padding. It is never
        truncated, so one that is too long raises `TokenizerError`.

        `pad_token` and `padding_side`, "left" or "right", default to the model's, else to those of
        the tokenizer's padding. With no pad token, as for GPT-2, it raises `TokenizerError`.

        >>> batch = bert.encode_arrays(["Where to?", "Oban"], pad_token="[PAD]")
        >>> batch["input_ids"].tolist()
        [[101, 2073, 2000, 1029, 102], [101, 27885, 2319, 102, 0]]
        """
        options = arrays.Options(
            dtype=dtype,
            max_length=max_length,
            pad_to=pad_to,
            pad_to_multiple_of=pad_to_multiple_of,
            padding_side=padding_side,
            pad_token=pad_token,
            add_special_tokens=add_special_tokens,
        )
        if isinstance(inputs, str | bytes | Encoding):
            what = "encoding" if isinstance(inputs, Encoding) else "text"
            raise TokenizerError(f"expected a list of inputs, got one {what}")
        items = (
            arrays.Encoded(item.ids, item.type_ids, item.attention_mask)
            if isinstance(item, Encoding)
            else item
            for item in inputs
        )
        return arrays.encode(self._engine.guarding(special_tokens), items, options)

    def encode_words(
        self,
        words: Iterable[Text],
        pair: Iterable[Text] | None = None,
        *,
        add_special_tokens: bool = True,
        special_tokens: SpecialTokens = "match",
    ) -> Encoding:
        """As `encode`, for text that is split into words: Hugging Face's `is_pretokenized`.

        `word_ids` are indices into the list, and `offsets` are within each token's word, as are
        `char_offsets`. Each word is encoded alone, so a byte-level tokenizer needs
        `add_prefix_space` to see the spaces between them.

        >>> encoding = bert.encode_words(["To", "Oban"])
        >>> encoding.word_ids, encoding.offsets
        ([None, 0, 1, 1, None], [(0, 0), (0, 2), (0, 2), (2, 4), (0, 0)])
        """
        engine = self._engine.guarding(special_tokens)
        given = [words] if pair is None else [words, pair]
        sequences = [split_text.checked(engine, each) for each in given]
        packed = split_text.encode(engine, sequences, add_special_tokens)
        gaps = engine.layouts[len(sequences), add_special_tokens].gaps
        encoding = from_packed(packed, gaps, list(map(tuple, sequences)), engine.limits)
        if (padding := engine.padding) is None:
            return encoding
        return encoding.pad(
            engine.pad_target(len(encoding)),
            direction="left" if padding.on_left else "right",
            pad_id=padding.id,
            pad_type_id=padding.type_id,
            pad_token=padding.token,
        )

    def truncate(
        self,
        text: AnyStr,
        *,
        max_tokens: int | None = None,
        keep: abridging.Keep = "start",
        marker: str | None = None,
        add_special_tokens: bool = True,
        special_tokens: SpecialTokens = "match",
    ) -> AnyStr:
        """As much of a text's "start", "end" or "both" as has a `count` of at most `max_tokens`.

        `marker` stands where text is left out, and counts. Only "both" has one by default.

        It cuts between graphemes. `max_tokens` defaults to the model's `max_length`, and one too
        small for the special tokens raises `TokenizerError`. The text is read and checked only a
        little beyond the cut, and `special_tokens="error"` concerns only what is kept.

        >>> bert.truncate("One, two, three", max_tokens=5, keep="end")
        ' two, three'
        >>> bert.truncate("One, two, three", max_tokens=5, keep="both", marker=" … ")
        'One …  three'
        """
        return abridging.truncate(
            self._engine, text, max_tokens, keep, marker, add_special_tokens, special_tokens
        )

    def count(
        self,
        text: Input,
        *,
        add_special_tokens: bool = True,
        special_tokens: SpecialTokens = "match",
    ) -> int:
        """The number of tokens of a text or a pair, as if there were no truncation or padding.

        A list of two texts is a pair too. `count_batch` counts each of a list.

        >>> bert.count("Where to?"), bert.count("Where to?", add_special_tokens=False)
        (5, 3)
        """
        engine = self._engine.guarding(special_tokens)
        return engine.count(engine.checked_input(text), add_special_tokens)

    def count_batch(
        self,
        inputs: Iterable[Input],
        *,
        add_special_tokens: bool = True,
        special_tokens: SpecialTokens = "match",
    ) -> list[int]:
        """The `count` of each text or pair.

        >>> bert.count_batch(["a b", "c", ("a b", "c")])
        [4, 3, 6]
        """
        if isinstance(inputs, str | bytes):
            raise TokenizerError("expected a list of inputs, got one text")
        engine = self._engine.guarding(special_tokens)
        return list(engine.each(lambda texts: engine.count(texts, add_special_tokens), inputs, 0))

    @overload
    def chunk(
        self,
        text: Text,
        max_tokens: int | None = None,
        overlap: int = 0,
        format: chunking.Format | None = None,
        prefix: Text = "",
        *,
        add_special_tokens: bool = True,
        special_tokens: SpecialTokens = "match",
    ) -> list[chunking.Chunk]: ...

    @overload
    def chunk(
        self,
        text: list[str] | list[bytes],
        max_tokens: int | None = None,
        overlap: int = 0,
        format: chunking.Format | None = None,
        prefix: Text = "",
        *,
        add_special_tokens: bool = True,
        special_tokens: SpecialTokens = "match",
    ) -> list[list[chunking.Chunk]]: ...

    def chunk(
        self,
        text: Text | list[str] | list[bytes],
        max_tokens: int | None = None,
        overlap: int = 0,
        format: chunking.Format | None = None,  # noqa: A002
        prefix: Text = "",
        *,
        add_special_tokens: bool = True,
        special_tokens: SpecialTokens = "match",
    ) -> list[chunking.Chunk] | list[list[chunking.Chunk]]:
        """Cut `text` at natural places into chunks whose `count` is at most `max_tokens`.

        `max_tokens` defaults to the model's `max_length`. A list of texts gives a list for each.
        Each chunk starts with up to `overlap` tokens of the one before. Without overlap, the chunks
        join into the text. `prefix` is text that you will put before each chunk, so it counts in
        the budget and in the chunk's `tokens`.

        By default it cuts at a paragraph, else at a line or sentence, else at a word. With the
        `format` "markdown", "prose" or "code" it follows that structure, as docs/chunking.md
        describes, and a chunk of Markdown has its `headings`.

        A budget too small for the special tokens, the prefix and one character raises
        `TokenizerError`. A tokenizer that truncates below `max_tokens` warns, once.

        >>> [chunk.text for chunk in bert.chunk("One, two. Three, four.", max_tokens=7)]
        ['One, two. ', 'Three, four.']
        >>> guide = "# Oban\\nA port.\\n## Ferry\\nAt dawn."
        >>> [chunk.headings for chunk in bert.chunk(guide, max_tokens=10, format="markdown")]
        [['Oban'], ['Oban', 'Ferry']]
        """
        return chunking.chunk(
            self._engine,
            text,
            max_tokens,
            overlap,
            format,
            prefix,
            add_special_tokens,
            special_tokens,
        )

    def decode(self, ids: Iterable[int], *, skip_special_tokens: bool = True) -> str:
        """Turn ids into text. Those that have no token are left out.

        Special tokens are left out too, unless `skip_special_tokens` is false. An id that isn't an
        unsigned 32-bit integer raises `TokenizerError`.

        >>> bert.decode([101, 2073, 2000, 1029, 102])
        'where to?'
        """
        return self.decode_batch([ids], skip_special_tokens=skip_special_tokens)[0]

    def decode_batch(
        self, batch: Iterable[Iterable[int]], *, skip_special_tokens: bool = True
    ) -> list[str]:
        """Decode each list of ids as `decode` does."""
        engine = self._engine
        texts, size = [], 0
        for packed in map(pack_ids, batch):
            footprint.check(engine.limits, engine.decoded_size(packed), "the text")
            text = engine.pipeline.detokenizer.decode(packed, skip_special=skip_special_tokens)
            size += footprint.TEXT + len(text)
            footprint.check(engine.limits, size, "the results")
            texts.append(text)
        return texts

    def token_bytes(self, ids: Iterable[int]) -> list[bytes | None]:
        """The bytes that each id stands for in the middle of a text, or None if it has no token.

        They may be part of a character. A word's marker becomes a space, WordPiece's "##" goes,
        and a special token is its own text. Joined, a byte-level tokenizer's give the normalized
        text exactly. SentencePiece's and WordPiece's give it as `decode` does, but with the space
        before the first word, and none added before a special token. An id that isn't an unsigned
        32-bit integer raises `TokenizerError`.

        >>> bert.token_bytes([101, 27885, 2319, 99999])
        [b'[CLS]', b' ob', b'an', None]
        """
        return token_bytes.of_ids(self._engine, pack_ids(ids))

    def token_to_id(self, token: str) -> int | None:
        """The id of a token, written as in the vocabulary, or None.

        >>> bert.token_to_id("##an"), bert.token_to_id("Oban")
        (2319, None)
        """
        return self._engine.pipeline.token_to_id(checked_str(token))

    def id_to_token(self, number: int) -> str | None:
        """The token that has this id, written as in the vocabulary, or None."""
        return self._engine.pipeline.detokenizer.token_of(number)

    def get_vocab(self, *, with_added_tokens: bool = True) -> dict[str, int]:
        """A new dict of each token's id, with the added tokens unless told otherwise."""
        return self._engine.pipeline.vocab(with_added_tokens=with_added_tokens)

    def get_vocab_size(self, *, with_added_tokens: bool = True) -> int:
        """The length of `get_vocab`. If some ids are unused, the highest id may exceed it."""
        return self._engine.pipeline.vocab_size(with_added_tokens=with_added_tokens)

    def compiled_stages(self) -> dict[str, bool]:
        """For each stage, whether it runs in the compiled kernels."""
        return self._engine.pipeline.compiled_stages()

    def definition(self, name: str) -> Any:
        """A copy of a top-level field of tokenizer.json, such as "model" or "truncation".

        >>> bert.definition("pre_tokenizer")
        {'type': 'BertPreTokenizer'}
        """
        _check_names([name])
        return deepcopy(field_definition(self._engine, name))

    def replace(self, **fields: Any) -> "Tokenizer":
        """A copy with other top-level fields of tokenizer.json. None removes a component.

        An unknown or ill-formed field raises `TokenizerError`.

        >>> bert.replace(truncation={"max_length": 3}).encode("Where to?").tokens
        ['[CLS]', 'where', '[SEP]']
        """
        _check_names(fields)
        engine, limits = self._engine, self._engine.limits
        outer: dict[str, Any] = {}
        inner: dict[str, Any] = {}
        for name, definition in fields.items():
            component: Any
            if name == "model":
                component = read_model(definition, limits)
            elif name == "added_tokens":
                vocabulary = inner.get("model", engine.pipeline.model).vocabulary
                given = AddedTokens(read_added_tokens(definition))
                component = given.apart_from(vocabulary, aliases=False).check(limits)
            else:
                component = read_component(name, definition, limits)
            (outer if hasattr(engine, name) else inner)[name] = component
        pipeline = replace(engine.pipeline, **inner) if inner else engine.pipeline
        engine = replace(engine, pipeline=pipeline, **outer)
        mistakes.warn_of_ignored_keys(engine, fields)
        return self._of(engine)

    def add_tokens(
        self, tokens: Iterable[str | Definition], *, special: bool = False
    ) -> "Tokenizer":
        """A copy with more added tokens, which are never split.

        Each is a string or an entry of tokenizer.json's `added_tokens`. One that the vocabulary
        lacks gets the next free id. `decode` can skip the `special` ones.

        >>> bert.add_tokens(["oban"]).encode("Oban").ids
        [101, 30522, 102]
        """
        tokens = tokens if isinstance(tokens, str) else list(tokens)
        new = read_new_tokens(tokens, special=special)
        mistakes.warn_of_ignored_keys(self._engine, {"added_tokens": tokens})
        pipeline = self._engine.pipeline.with_tokens(new, self._engine.limits)
        return self._of(replace(self._engine, pipeline=pipeline))

    def train(
        self, texts: Iterable[Text], *, progress: Progress | None = None, **options: Any
    ) -> "Tokenizer":
        """A copy with a model of the same kind, trained on `texts`.

        docs/training.md lists the `options`. `progress` is called with the name of a phase, the
        work done and its total. An unknown option or an empty corpus raises `TokenizerError`.

        >>> model = {"type": "BPE", "vocab": {}, "merges": []}
        >>> Tokenizer(model).train(["abab", "abc"], vocab_size=4).encode("abc").tokens
        ['ab', 'c']
        """
        return self._of(trainers.train(self._engine, texts, options, progress))

    def train_from_files(
        self, paths: Iterable[PathLike], *, progress: Progress | None = None, **options: Any
    ) -> "Tokenizer":
        """As `train`, on the lines of UTF-8 files. One that can't be read raises `OSError`."""
        files = trainers.Files(paths, self._engine.limits)
        return self._of(trainers.train(self._engine, files, options, progress))

    def to_json(self, *, pretty: bool = False) -> str:
        """A tokenizer.json, indented if `pretty`. Warns if that would tokenize differently."""
        text, losses = tokenizer_json.write(self._engine, pretty=pretty)
        for loss in losses:
            warnings.warn(loss, stacklevel=2)
        return text

    def save(self, path: PathLike, *, pretty: bool = False) -> None:
        """Write `to_json` to a file. A reader sees the old file or the new one, never a part."""
        write_atomically(path, self.to_json(pretty=pretty))

    def save_folder(self, folder: PathLike) -> None:
        """Write a folder that `load` and transformers read with the same results, or else warn.

        It makes the folder if need be, replaces the tokenizer's files there, and removes chat
        templates that this tokenizer lacks. Other files, such as weights, stay. A folder that
        can't be written raises `OSError`.
        """
        for loss in saving.save(self._engine, folder):
            warnings.warn(loss, stacklevel=2)

    def save_model(self, folder: PathLike, *, prefix: str | None = None) -> list[Path]:
        """Write the model's own files, such as vocab.json and merges.txt, and give their paths.

        Their names start with `prefix` and a hyphen, if there is one. A token that such a file
        can't hold, such as one with a line break, raises `TokenizerError`.
        """
        files = model_files.write(self._engine.pipeline.model)
        paths = [Path(folder, f"{prefix}-{name}" if prefix else name) for name in files]
        for path, text in zip(paths, files.values(), strict=True):
            write_atomically(path, text)
        return paths


def _check_names(names: Iterable[str]) -> None:
    for name in names:
        if name not in _FIELDS:
            raise TokenizerError(f"unknown field {name!r}: expected one of {', '.join(_FIELDS)}")
