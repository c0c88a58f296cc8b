"""What a client can ask for. Each public method is an operation, and takes its arguments.

A worker's start waits for the imports at the top, so they are only those that encoding and
decoding need. Any other operation imports its own modules when it is first called.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pytok_port import kernels
from pytok_port._version import __version__
from pytok_port.components.added_tokens import read_new_tokens
from pytok_port.components.definition import Definition
from pytok_port.components.models import Model, read_model, write_model
from pytok_port.components.models.unigram import Unigram
from pytok_port.engine import Engine
from pytok_port.engine.calls.rows import Rows
from pytok_port.engine.config import Config
from pytok_port.engine.fields import read_component
from pytok_port.engine.guarded import SpecialTokens
from pytok_port.engine.layout import PackedStretch
from pytok_port.errors import TokenizerError
from pytok_port.port import memory
from pytok_port.port.cache import Cache
from pytok_port.text.packed_tokens import narrow
from pytok_port.text.utf8 import checked_str

if TYPE_CHECKING:
    from pytok_port.chat import Conversation
    from pytok_port.chat.replies.parser import Finish
    from pytok_port.chat.replies.planning import Replies
    from pytok_port.chunking import Format, Span
    from pytok_port.classic.naive import NaiveTokenizer
    from pytok_port.engine.calls.truncating import Keep
    from pytok_port.engine.streaming import Advance
    from pytok_port.formats.folder.saving import Plan
    from pytok_port.port.sent_folder import Files, Lists
    from pytok_port.sources.file import Source

PROTOCOL_VERSION = 1

_SAMPLE = "A café, 12 cups: 茶.\n".encode()

# A file's name, if it has one, and its bytes.
File = list[Any]
# A text, or a list of two.
Input = bytes | list[bytes]
# The token of each role, and the source of each chat template by its name.
Tokens = dict[str, str]
Templates = dict[str, bytes]


class Operations:
    """`key` names a tokenizer, as docs/protocol.md describes."""

    def __init__(self, cache: Cache, report_progress: Callable[[list[Any]], None]) -> None:
        self._cache = cache
        self._engine = cache.engine
        self._limits = cache.limits
        self._report_progress = report_progress

    def encode(
        self,
        key: bytes,
        inputs: list[Input],
        add_special: bool,
        special_tokens: SpecialTokens = "match",
        first_index: int | None = None,
    ) -> list[list[PackedStretch]]:
        engine = self._engine(key).guarding(special_tokens)
        return list(
            engine.each(lambda texts: engine.encode(texts, add_special), inputs, first_index)
        )

    def encode_compact(
        self,
        key: bytes,
        inputs: list[Input],
        add_special: bool,
        special_tokens: SpecialTokens = "match",
        first_index: int | None = None,
    ) -> list[list[PackedStretch]]:
        encodings = self.encode(key, inputs, add_special, special_tokens, first_index)
        for stretches in encodings:
            for position, (run, label, window) in enumerate(stretches):
                if not label.special:
                    stretches[position] = (narrow(run), label, window)
        return encodings

    def ids(
        self,
        key: bytes,
        inputs: list[Input],
        add_special: bool,
        special_tokens: SpecialTokens = "match",
        first_index: int | None = None,
    ) -> list[bytes]:
        engine = self._engine(key).guarding(special_tokens)
        found = engine.each(lambda texts: engine.ids(texts, add_special), inputs, first_index)
        return [ids.tobytes() for ids in found]

    def rows(
        self,
        key: bytes,
        inputs: list[Input],
        add_special: bool,
        special_tokens: SpecialTokens = "match",
        first_index: int | None = None,
    ) -> list[bytes]:
        engine = self._engine(key).guarding(special_tokens)
        rows = Rows(engine, engine.truncation, add_special)
        return list(engine.each(rows.packed, inputs, first_index))

    def encode_words(
        self,
        key: bytes,
        inputs: list[list[list[bytes]]],
        add_special: bool,
        special_tokens: SpecialTokens = "match",
    ) -> list[list[PackedStretch]]:
        from pytok_port.engine.calls import words

        return words.encode_batch(self._engine(key).guarding(special_tokens), inputs, add_special)

    def truncate(
        self,
        key: bytes,
        sample: bytes,
        left_out: int,
        max_tokens: int,
        keep: Keep,
        add_special: bool,
        special_tokens: SpecialTokens = "match",
    ) -> bytes | None:
        from pytok_port.engine.calls import truncating

        return truncating.fit(
            self._engine(key), sample, left_out, max_tokens, keep, add_special, special_tokens
        )

    def abridge(
        self,
        key: bytes,
        start: bytes | None,
        end: bytes | None,
        left_out: int,
        max_tokens: int,
        marker: bytes | None,
        add_special: bool,
        special_tokens: SpecialTokens = "match",
    ) -> bytes | None:
        from pytok_port.engine.calls import abridging

        chosen = abridging.MARKER if marker is None else marker
        return abridging.fit(
            self._engine(key), start, end, left_out, max_tokens, chosen, add_special, special_tokens
        )

    def token_bytes(self, key: bytes, ids: bytes) -> list[bytes | None]:
        from pytok_port.engine.calls import token_bytes

        return token_bytes.of_ids(self._engine(key), ids)

    def count(
        self,
        key: bytes,
        inputs: list[Input],
        add_special: bool,
        special_tokens: SpecialTokens = "match",
        first_index: int | None = None,
    ) -> list[int]:
        engine = self._engine(key).guarding(special_tokens)
        return list(
            engine.each(lambda texts: engine.count(texts, add_special), inputs, first_index)
        )

    def decode(self, key: bytes, batch: list[bytes], skip_special: bool) -> list[str]:
        decode = self._engine(key).pipeline.detokenizer.decode
        return [decode(ids, skip_special=skip_special) for ids in batch]

    def chunk(
        self,
        key: bytes,
        text: bytes,
        max_tokens: int,
        overlap: int,
        add_special: bool,
        special_tokens: SpecialTokens = "match",
    ) -> list[tuple[int, int, int]]:
        from pytok_port import chunking

        engine = self._engine(key)
        splitter = chunking.Splitter(engine, max_tokens, overlap, add_special, special_tokens)
        return [span[:3] for span in splitter.spans(engine.checked(text))]

    def chunk_texts(
        self,
        key: bytes,
        texts: list[bytes],
        max_tokens: int,
        overlap: int,
        form: Format | None,
        prefix: bytes,
        add_special: bool,
        special_tokens: SpecialTokens = "match",
        first_index: int | None = None,
    ) -> list[list[Span]]:
        from pytok_port import chunking

        engine = self._engine(key)
        splitter = chunking.Splitter(
            engine, max_tokens, overlap, add_special, special_tokens, form, engine.checked(prefix)
        )
        return list(engine.each(lambda one: list(splitter.spans(one[0])), texts, first_index))

    def chat_render(
        self,
        key: bytes,
        tokens: Tokens,
        templates: Templates,
        messages: object,
        options: Definition,
        reports: bool = False,
    ) -> object:
        chat = self._conversation(key, tokens, templates, messages, options, reports)
        return _reported(chat.render(), chat, reports)

    def chat_encode(
        self,
        key: bytes,
        tokens: Tokens,
        templates: Templates,
        messages: object,
        options: Definition,
        masked: bool,
        reports: bool = False,
    ) -> object:
        chat = self._conversation(key, tokens, templates, messages, options, reports)
        return _reported(chat.encode(masked=masked)[1:], chat, reports)

    def chat_count(
        self,
        key: bytes,
        tokens: Tokens,
        templates: Templates,
        messages: object,
        options: Definition,
        reports: bool = False,
    ) -> object:
        chat = self._conversation(key, tokens, templates, messages, options, reports)
        return _reported(chat.count(), chat, reports)

    def chat_fit(
        self,
        key: bytes,
        tokens: Tokens,
        templates: Templates,
        messages: object,
        options: Definition,
        max_tokens: int,
        reports: bool = False,
        plan: Definition | None = None,
        indices: list[int] | None = None,
    ) -> object:
        from pytok_port.chat.history import fitting

        chat = self._conversation(key, tokens, templates, messages, options, reports, indices)
        try:
            fit = chat.fit(fitting.Plan(max_tokens, **(plan or {})))
        except fitting.NeedsEarlierError as needed:
            return _reported(needed.index, chat, reports)
        return _reported(fit[:2] if plan is None else fit, chat, reports)

    def stop_ids(
        self,
        key: bytes,
        tokens: Tokens,
        templates: Templates,
        generation_config: str | None,
        options: Definition,
    ) -> list[int]:
        return self._replies(key, tokens, templates, generation_config, options).stop_ids()

    def reply_start(
        self,
        key: bytes,
        tokens: Tokens,
        templates: Templates,
        generation_config: str | None,
        options: Definition,
        stop: list[str],
        prompt: bytes | None,
        by_ids: bool,
    ) -> object:
        replies = self._replies(key, tokens, templates, generation_config, options)
        packed, parser = replies.start(stop, prompt, by_ids=by_ids)
        return packed, parser.state(), parser.anchor()

    def reply_step(
        self, key: bytes, plan: bytes, state: bytes, data: bytes, by_ids: bool
    ) -> object:
        from pytok_port.port import replying

        return replying.step(self._engine(key), plan, state, data, by_ids=by_ids)

    def reply_finish(
        self, key: bytes, plan: bytes, state: bytes, data: bytes, by_ids: bool, said: Finish | None
    ) -> object:
        from pytok_port.port import replying

        return replying.finish(self._engine(key), plan, state, data, said, by_ids=by_ids)

    def encode_stream(
        self,
        key: bytes,
        state: bytes,
        add_special: bool,
        final: bool,
        special_tokens: SpecialTokens = "match",
    ) -> Advance[bytes]:
        from pytok_port.engine.streaming import encode

        return encode.advance(self._engine(key).guarding(special_tokens), state, add_special, final)

    def decode_stream(
        self, key: bytes, state: bytes, skip_special: bool, final: bool
    ) -> Advance[str]:
        from pytok_port.engine.streaming import decode

        return decode.advance(self._engine(key).pipeline.detokenizer, state, skip_special, final)

    def decode_step(
        self, key: bytes, state: bytes, token_id: int, skip_special: bool
    ) -> tuple[str, bytes]:
        from pytok_port.engine.streaming import decode_step

        detokenizer = self._engine(key).pipeline.detokenizer
        return decode_step.step(detokenizer, state, token_id, skip_special)

    def decode_steps(self, key: bytes, steps: list[list[Any]]) -> list[tuple[str, bytes]]:
        from pytok_port.engine.streaming import decode_step

        detokenizer = self._engine(key).pipeline.detokenizer
        return [decode_step.step(detokenizer, *arguments) for arguments in steps]

    def token_to_id(self, key: bytes, token: bytes) -> int | None:
        return self._engine(key).pipeline.token_to_id(checked_str(token))

    def id_to_token(self, key: bytes, token_id: int) -> str | None:
        return self._engine(key).pipeline.detokenizer.token_of(token_id)

    def vocab(self, key: bytes, with_added: bool) -> dict[str, int]:
        return self._engine(key).pipeline.vocab(with_added_tokens=with_added)

    def vocab_size(self, key: bytes, with_added: bool) -> int:
        return self._engine(key).pipeline.vocab_size(with_added_tokens=with_added)

    def unknown_id(self, key: bytes) -> int | None:
        return self._engine(key).pipeline.model.unknown_id()

    def stages(self, key: bytes) -> dict[str, bool]:
        return self._engine(key).pipeline.compiled_stages()

    def info(self) -> Definition:
        return {
            "version": __version__,
            "protocol": PROTOCOL_VERSION,
            "python": sys.version.split()[0],
            "kernels": kernels.ENABLED,
            "memory_cap": memory.current_cap(),
            "notice": kernels.missing_notice(),
        }

    def put(self, part: bytes) -> bytes:
        return self._cache.put(part)

    def preload(self, key: bytes) -> None:
        engine = self._engine(key).whole
        # The first use builds the tables, even if a model with no unknown token refuses the text.
        with suppress(TokenizerError):
            engine.encode([_SAMPLE], add_special_tokens=True)
            engine.ids([_SAMPLE], add_special_tokens=True)
        engine.pipeline.detokenizer.decode(bytes(4), skip_special=True)
        self._cache.preload(key)

    def load(
        self,
        file: File,
        form: str | None,
        tiktoken_encoding: str | None,
        tiktoken_pattern: str | None = None,
        tiktoken_special_tokens: dict[str, int] | None = None,
    ) -> Definition:
        from pytok_port import formats
        from pytok_port.formats import tiktoken

        options = tiktoken.Options(tiktoken_encoding, tiktoken_pattern, tiktoken_special_tokens)
        return self._export(formats.load(self._source(file), form, options, self._limits))

    def load_folder(
        self,
        name: str,
        files: Files,
        lists: Lists,
        only: str | None,
        form: str | None,
        tiktoken_options: list[Any],
    ) -> Definition:
        from pytok_port.formats import loading, tiktoken
        from pytok_port.port import sent_folder

        folder = sent_folder.SentFolder(name, files, lists, self._limits)
        ranks = tiktoken.Options(*tiktoken_options)
        options = loading.Options(form=form, ranks=ranks, limits=self._limits)
        try:
            return self._export(loading.read(folder, only, options))
        except sent_folder.NeedsError as error:
            return {"needs": error.needs}

    def repo_listing(self, answer: bytes) -> tuple[str | None, list[str] | None]:
        from pytok_port.sources.listing import read_listing

        return read_listing(answer)

    def save_folder(
        self, key: bytes, config: Definition, generation_config: str | None = None
    ) -> Plan:
        from pytok_port.formats.folder import saving

        whole = Config(**config, generation_config=generation_config)
        return saving.plan(replace(self._engine(key), config=whole))

    def build(self, document: Definition) -> Definition:
        from pytok_port.formats import tokenizer_json

        return self._export(tokenizer_json.build(document, self._limits))

    def save(self, key: bytes, pretty: bool) -> tuple[str, list[str]]:
        from pytok_port.formats import tokenizer_json

        return tokenizer_json.write(self._engine(key), pretty=pretty)

    def add_tokens(self, key: bytes, tokens: list[Any], special: bool) -> object:
        new = read_new_tokens(tokens, special=special)
        pipeline = self._engine(key).pipeline.with_tokens(new, self._limits)
        return self._cache.export("added_tokens", pipeline.added_tokens)

    def model(self, options: Definition, files: list[File]) -> Definition:
        definition = self.read_model(options, files) if files else options
        model = read_model(definition, self._limits)
        return {"model": self._cache.export("model", model), "model_info": _model_info(model)}

    def read_model(self, options: Definition, files: list[File]) -> Definition:
        from pytok_port.formats import model_files

        return model_files.read(options, list(map(self._source, files)), self._limits)

    def model_definition(self, key: bytes) -> Definition:
        return write_model(self._engine(key).pipeline.model)

    def model_files(self, key: bytes) -> list[tuple[str, str]]:
        from pytok_port.formats import model_files

        return list(model_files.write(self._engine(key).pipeline.model).items())

    def check(self, role: str, definition: Definition) -> None:
        read_component(role, definition, self._limits)

    def normalize(self, normalizer: Definition, text: bytes) -> str:
        stage = read_component("normalizer", normalizer, self._limits)
        return str(stage.normalize(checked_str(text)))

    def pre_tokenize(self, pre_tokenizer: Definition, text: bytes) -> object:
        stage = read_component("pre_tokenizer", pre_tokenizer, self._limits)
        return stage.pre_tokenize(checked_str(text))

    def decode_tokens(self, decoder: Definition, tokens: list[bytes]) -> str:
        stage = read_component("decoder", decoder, self._limits)
        return str(stage.decode(list(map(checked_str, tokens))))

    def train(self, key: bytes, paths: list[str], options: Definition) -> Definition:
        from pytok_port import trainers

        def report(phase: str, done: int, total: int | None) -> None:
            self._report_progress([phase, done, total])

        files = trainers.Files(paths, self._limits)
        return self._export(trainers.train(self._engine(key), files, options, report))

    def bpe_options(self, options: Definition, files: dict[str, File]) -> Definition:
        from pytok_port.classic import bpe_options

        sources: Definition = {name: self._source(file) for name, file in files.items()}
        return self._export(
            bpe_options.build_engine(bpe_options.BpeOptions(**options, **sources), self._limits)
        )

    def gpt2_vocab(self, file: File) -> dict[str, int]:
        from pytok_port.classic import gpt2_vocab

        return gpt2_vocab.read_values(self._source(file), self._limits)

    def naive_train(self, fields: Definition, path: str, corpus_name: str) -> object:
        from pytok_port.classic import naive

        trained, metrics = naive.NaiveTokenizer(**fields).train(path, corpus_name)
        return self._export_naive(trained), metrics

    def naive_load(self, file: File) -> Definition:
        from pytok_port.classic import naive

        return self._export_naive(naive.read(self._source(file), self._limits))

    def naive_save(self, fields: Definition) -> str:
        from pytok_port.classic import naive

        return naive.write(naive.NaiveTokenizer(**fields))

    def _conversation(
        self,
        key: bytes,
        tokens: Tokens,
        templates: Templates,
        messages: object,
        options: Definition,
        reports: bool,
        indices: list[int] | None = None,
    ) -> Conversation:
        from pytok_port import chat

        if not reports:
            # A client that can't be told of losses gets the prompts that it has always got.
            options = {"adapt": False, "on_loss": "ignore"} | options
        config = _chat_config(tokens, templates)
        return chat.Conversation(self._engine(key), config, messages, options, indices)

    def _replies(
        self,
        key: bytes,
        tokens: Tokens,
        templates: Templates,
        generation_config: str | None,
        options: Definition,
    ) -> Replies:
        from pytok_port.chat.replies import planning

        config = replace(_chat_config(tokens, templates), generation_config=generation_config)
        return planning.Replies(self._engine(key), config, options)

    def _source(self, file: File) -> Source:
        from pytok_port.sources.file import Source

        name, data = file
        return Source.of(data, name, self._limits)

    def _export(self, engine: Engine) -> Definition:
        exported = self._cache.export_engine(engine)
        exported["model_info"] = _model_info(engine.pipeline.model)
        if config := engine.config:
            ids = {token: engine.pipeline.token_to_id(token) for token in config.tokens.values()}
            known = {token: found for token, found in ids.items() if found is not None}
            exported["config"] = config.definition | {"ids": known}
            if config.generation_config:
                exported["generation_config"] = config.generation_config
            if config.load_warnings:
                exported["warnings"] = config.load_warnings
        return exported

    def _export_naive(self, tokenizer: NaiveTokenizer) -> Definition:
        from pytok_port.classic import naive

        trained = tokenizer.unknown_token_id is not None
        engine = self._export(naive.engine_of(tokenizer, self._limits)) if trained else None
        names = ("string_to_id", "unknown_token_id", "corpus")
        return {name: getattr(tokenizer, name) for name in names} | {"tokenizer": engine}


def _chat_config(tokens: Tokens, templates: Templates) -> Config:
    sources = {name: checked_str(source) for name, source in templates.items()}
    return Config(tokens=tokens, chat_templates=sources)


def _reported(value: object, chat: Conversation, reports: bool) -> object:
    return (value, chat.notices()) if reports else value


def _model_info(model: Model) -> Definition:
    options = {name: value for name, value in model.definition.items() if name != "sentencepiece"}
    lowest = {"min_score": model.min_score} if isinstance(model, Unigram) else {}
    return options | lowest | {"vocab_size": len(model.vocabulary)}
