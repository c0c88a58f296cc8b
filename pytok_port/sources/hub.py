"""Downloading from the Hugging Face Hub, for Python callers. The Elixir client has its own."""

from pytok_port.errors import TokenizerError


def usual_files(form: str | None, tiktoken_encoding: str | None) -> list[str]:
    if form == "sentencepiece_model":
        return ["tokenizer.model", "spiece.model", "sentencepiece.bpe.model"]
    if form == "tiktoken" and not tiktoken_encoding:
        raise TokenizerError("a tiktoken file on the Hub needs a filename or a tiktoken_encoding")
    return [f"{tiktoken_encoding}.tiktoken" if form == "tiktoken" else "tokenizer.json"]


def download(name: str, revision: str, files: list[str]) -> str:
    """The path of the first of the files that the repository has."""
    try:
        from huggingface_hub import hf_hub_download  # noqa: PLC0415 - an extra
    except ImportError:
        raise TokenizerError("loading from the Hub needs: pip install huggingface_hub") from None
    for file in files:
        try:
            return hf_hub_download(name, file, revision=revision)
        except (OSError, ValueError) as error:
            cause = " ".join(str(error).split())[:300]
    raise TokenizerError(f"the Hub gave no {' or '.join(files)} for {name}: {cause}")
