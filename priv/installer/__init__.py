"""Builds the Python side of the Mix app. It needs nothing but the standard library.

A *bundle* is one folder with all that a worker imports: pytok_port, its compiled kernels and its
dependencies. It is built once, kept in the user's cache, and copied into each app's priv folder.
"""

REBUILD = "mix deps.compile tokenizers --force"


class InstallError(Exception):
    """Its message names the cause and the remedy."""


def say(news: str) -> None:
    print(news, flush=True)
