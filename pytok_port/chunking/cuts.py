"""The places where a text's structure allows a cut, each with a rank. A lower rank is better."""

from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Container, Iterator

# A section's rank is its heading's level.
SECTIONS = range(1, 7)
# A block's rank is this plus its depth in lists and quotes.
BLOCK = 10
SENTENCE = 50
# A cut between a heading and its first block. It leaves the heading at the end of a chunk, so it is
# taken only to keep that block in one piece.
AFTER_HEADING = 60
# A sentence's end that is in doubt, as after an abbreviation.
DOUBTFUL = 70
# The rank of a table's row. A line of code ranks after it, by its indentation.
LINE = 100
# The start of a line that belongs with the one before, such as the code under a comment.
ATTACHED = 1000
ANY_RANK = range(ATTACHED + 1)


class Cuts:
    """Byte positions by rank. Those of one rank must be added from left to right."""

    def __init__(self) -> None:
        self._by_rank: defaultdict[int, array[int]] = defaultdict(lambda: array("q"))
        # This rank exists even in a text with no sentence's end, so that `units_around` gives it.
        # The chunker drops overlap to keep a unit of this rank or a worse one whole.
        self._by_rank[SENTENCE] = array("q")

    def add(self, position: int, rank: int) -> None:
        self._by_rank[rank].append(position)

    def units_around(self, position: int, end: int) -> Iterator[tuple[int, int, int]]:
        """For each rank from the best, that rank and the unit that holds `position`.

        A unit runs between the nearest cuts of that rank or a better one, so the units get ever
        smaller: say a section, a list, an item and a sentence. `end` is the text's length.
        """
        left, right = 0, end
        for rank, positions in sorted(self._by_rank.items()):
            index = bisect_right(positions, position)
            if index:
                left = max(left, positions[index - 1])
            if index < len(positions):
                right = min(right, positions[index])
            yield rank, left, right

    def between(self, low: int, high: int, ranks: Container[int] = ANY_RANK) -> list[int]:
        """The cuts from `low` to `high` that have one of these ranks, from left to right."""
        found: list[int] = []
        for rank, positions in self._by_rank.items():
            if rank in ranks:
                found += positions[bisect_right(positions, low - 1) : bisect_right(positions, high)]
        return sorted(found)
