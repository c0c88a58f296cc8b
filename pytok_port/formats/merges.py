"""Merges for the formats that rank tokens and list no pairs."""

from collections.abc import Container, Iterable


def merges_of(tokens: Iterable[str], known: Container[str]) -> list[list[str]]:
    """Every way to make each token from two known ones, in the tokens' order.

    A token is only ever built by one of its ways, so listing them all changes nothing.

    >>> merges_of(["ab", "abc"], {"a", "b", "c", "ab"})
    [['a', 'b'], ['ab', 'c']]
    """
    return [
        [token[:cut], token[cut:]]
        for token in tokens
        for cut in range(len(token) - 1, 0, -1)
        if token[:cut] in known and token[cut:] in known
    ]
