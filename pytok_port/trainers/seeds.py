"""The seed pieces: the substrings that Unigram training starts from."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator

from pytok_port.trainers.progress import Progress

_END = "\0"


def repeats(words: Iterable[str], longest: int, report: Progress) -> Iterator[tuple[str, int]]:
    """Each substring that the words continue in more than one way, with how often it occurs.

    These are the inner nodes of the words' suffix tree, found a length at a time: a longer
    substring can repeat only where its start does.

    >>> sorted(repeats(["abc", "abd", "bc"], 4, lambda *_: None))
    [('ab', 2)]
    """
    text = _END.join(words) + _END
    starts = array("I", [at for at, char in enumerate(text) if char != _END])
    shorter: Counter[str] = Counter()
    for length in range(2, longest + 2):
        report("seed", length - 1, longest)
        counts = Counter(text[at : at + length] for at in starts)
        if length > 2:
            endings = Counter(found[:-1] for found in counts)
            yield from ((stem, shorter[stem]) for stem, ways in endings.items() if ways > 1)
        shorter = Counter({found: n for found, n in counts.items() if n > 1 and found[-1] != _END})
        starts = array("I", [at for at in starts if text[at : at + length] in shorter])
        if not starts:
            break
    report("seed", longest, longest)
