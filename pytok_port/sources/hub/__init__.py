"""Loading from the Hugging Face Hub, for Python callers. The Elixir client has its own.

The modules in this folder need `huggingface_hub`, so they are imported at their first use.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TypeVar

from pytok_port.errors import LimitError, TokenizerError, UnavailableError
from pytok_port.limits import Limits

_Loaded = TypeVar("_Loaded")


@contextmanager
def using(repo: str) -> Iterator[None]:
    """Checks that the library is there and takes this name, and adds the name to errors."""
    if not find_spec("huggingface_hub"):
        raise UnavailableError("loading from the Hub needs: pip install huggingface_hub")
    from huggingface_hub import errors, utils  # noqa: PLC0415

    try:
        utils.validate_repo_id(repo)  # type: ignore[attr-defined]
        yield
    except errors.HFValidationError as error:
        raise TokenizerError(str(error), repo=repo) from None
    except TokenizerError as error:
        if not isinstance(error, LimitError):
            error._note(repo=repo)
        raise


def usual_files(form: str | None, tiktoken_encoding: str | None) -> list[str]:
    if form == "sentencepiece_model":
        return ["tokenizer.model", "spiece.model", "sentencepiece.bpe.model"]
    if form == "tiktoken" and not tiktoken_encoding:
        raise TokenizerError("a tiktoken file on the Hub needs a filename or a tiktoken_encoding")
    return [f"{tiktoken_encoding}.tiktoken" if form == "tiktoken" else "tokenizer.json"]


def load_first(
    repo: str,
    revision: str,
    files: list[str],
    load: Callable[[str], _Loaded],
    *,
    limits: Limits,
    timeout: float | None,
) -> _Loaded:
    """Call `load` with the path of the first of the files that the repository has."""
    with using(repo):
        from pytok_port.sources.hub import lone_file  # noqa: PLC0415

        return lone_file.load(repo, revision, files, load, limits, timeout)
