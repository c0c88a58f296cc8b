"""Any source to an engine: tells what a name stands for, and reads as much as that takes."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from pytok_port import formats
from pytok_port.engine import Engine
from pytok_port.engine.fields import read_component
from pytok_port.errors import IncompleteError, NotFoundError, TokenizerError
from pytok_port.formats import folder as folder_format
from pytok_port.formats import tiktoken
from pytok_port.formats.tiktoken.encodings import infer_encoding
from pytok_port.limits import DEFAULT_LIMITS, Limits
from pytok_port.sources import names
from pytok_port.sources.disk import DiskFolder
from pytok_port.sources.file import PathLike, Source
from pytok_port.sources.folder import LazyFolder


@dataclass(frozen=True, kw_only=True)
class Options:
    """Those of `Tokenizer.load`. The command line also keeps stored truncation and padding."""

    revision: str = "main"
    filename: str | None = None
    subfolder: str | None = None
    timeout: float | None = None
    form: str | None = None
    ranks: tiktoken.Options = field(default_factory=tiktoken.Options)
    limits: Limits = DEFAULT_LIMITS
    keeps_settings: bool = False


def load(source: PathLike, options: Options) -> Engine:
    if not isinstance(source, str | os.PathLike) or source == "":
        raise TokenizerError(f"expected a path or a model's name, got {source!r:.80}")
    if not isinstance(source, str) or os.path.lexists(source):
        return _from_disk(source, options)
    # Only a repository has files to choose from, whatever its name ends in.
    kind = "hub" if options.filename and names.may_be_repository(source) else kind_of(source)
    if kind == "path":
        return _from_disk(source, options)
    if kind == "openai" or (
        source == "gpt2" and options.form == "tiktoken" and not options.filename
    ):
        return _from_openai(source, options)
    try:
        return _from_hub(source, options)
    except NotFoundError as error:
        # The caller may have mistyped a path.
        raise error._reworded(f"{error} (nor is {source} a file or folder here)") from None


def kind_of(name: str) -> Literal["path", "openai", "hub"]:
    """What a name is if nothing on disk has it.

    "gpt2" is an encoding too, but its repository has the same ids and also a config.

    >>> [kind_of(name) for name in ("gpt-4o", "gpt2", "./gpt2")]
    ['openai', 'hub', 'path']
    """
    if names.has_file_extension(name):
        return "path"
    encoding = None if "/" in name or name == "gpt2" else infer_encoding(name)
    if encoding and (name == encoding or encoding not in name):
        return "openai"
    return "hub" if names.may_be_repository(name) else "path"


def read(folder: LazyFolder, only: str | None, options: Options) -> Engine:
    """The tokenizer of a folder, or of its one file `only`."""
    while True:
        try:
            if only is None:
                return _read_folder(folder, options)
            if not (source := folder.read([only]).get(only)):
                raise NotFoundError(f"{folder.name} has no {only}", path=only)
            return _read_file(source, options)
        except IncompleteError as error:
            if error.needed <= folder.start_size:
                raise
            folder.start_size = error.needed


def _read_file(source: Source, options: Options) -> Engine:
    engine = formats.load(source, options.form, options.ranks, options.limits)
    return engine if options.keeps_settings else replace(engine, truncation=None, padding=None)


def _read_folder(folder: LazyFolder, options: Options) -> Engine:
    describes_file = options.ranks.pattern is not None or options.ranks.special_tokens is not None
    if describes_file or options.form not in (None, "huggingface_json", "gguf"):
        raise TokenizerError(
            f"{folder.name} is a folder, and format and the tiktoken options describe one file; "
            "name it with filename"
        )
    engine = folder_format.read(folder, options.limits)
    if options.keeps_settings and (source := folder.files.get("tokenizer.json")):
        document = source.json()
        settings = {
            name: read_component(name, document.get(name), options.limits)
            for name in ("truncation", "padding")
        }
        return replace(engine, **settings)
    return engine


def _from_disk(path: PathLike, options: Options) -> Engine:
    if Path(path).is_dir() and (options.subfolder or options.filename):
        path = Path(path, options.subfolder or "", options.filename or "")
    return read(DiskFolder(path, options.limits), None if Path(path).is_dir() else "", options)


def _from_openai(name: str, options: Options) -> Engine:
    from pytok_port.sources import openai  # noqa: PLC0415 - a worker never needs the network

    encoding = str(infer_encoding(name))
    ranks = options.ranks._replace(encoding=options.ranks.encoding or encoding)
    checked = replace(options, form="tiktoken", ranks=ranks)
    return openai.load(
        encoding, lambda source: _read_file(source, checked), options.limits, options.timeout
    )


def _from_hub(repo: str, options: Options) -> Engine:
    from pytok_port.sources import hub  # noqa: PLC0415 - a worker never needs the network

    limits, subfolder = options.limits, (options.subfolder or "").strip("/")
    only = options.filename or ("tekken.json" if options.form == "tekken" else None)
    if only is None and options.form in ("tiktoken", "sentencepiece_model"):
        usual = hub.usual_files(options.form, options.ranks.encoding)
        return hub.load_first(
            repo,
            options.revision,
            [f"{subfolder}/{name}".lstrip("/") for name in usual],
            lambda path: _read_file(Source.read(path, limits), options),
            limits=limits,
            timeout=options.timeout,
        )
    with hub.using(repo):
        from pytok_port.sources.hub import folder, model  # noqa: PLC0415 - they need the extra

        return model.Model(
            folder.Place(repo, options.revision, subfolder, only),
            lambda files: read(files, only, options),
            limits,
            needs_config=not options.keeps_settings,
        ).load(options.timeout)
