"""Merges for the formats that rank tokens and list no pairs."""

from collections.abc import Container, Iterable


def merges_of(tokens: Iterable[str], known: Container[str]) -> list[list[str]]:
    """Every way to make each token from two known ones, in the tokens' order.

    Merging by rank always reaches a token by the same pair, so the other pairs never apply.

    >>> merges_of(["ab", "abc"], {"a", "b", "c", "ab"})
    [['a', 'b'], ['ab', 'c']]
    """
    return [
        [token[:split], token[split:]]
        for token in tokens
        for split in range(len(token) - 1, 0, -1)
        if token[:split] in known and token[split:] in known
    ]
