"""Which control tokens one text may hold as tokens. The others in it stay ordinary text."""

from array import array
from bisect import bisect_right


class Guard:
    """Decides which matches of control tokens are real, for one call of an encoder.

    `is_control` has a byte for each id, which is 1 for a control token. `trusted` holds three
    packed numbers for each control token that is real: its id, and its start and stop in the
    caller's text, in the text's order. The model may always give `unknown_id`, which is -1 if it
    has none.
    """

    def __init__(self, is_control: bytes, unknown_id: int, trusted: bytes) -> None:
        self._is_control = is_control
        self._unknown_id = unknown_id
        numbers = array("I", trusted)
        self._ids, self._starts, self._stops = numbers[::3], numbers[1::3], numbers[2::3]
        self._admitted = 0
        # After a special token that it keeps as text, the reference searches on from that token's
        # end. A trusted token could start inside the refused one, so if there are any, the search
        # must also look inside.
        self.looks_inside = bool(trusted)
        self.has_refused = False

    def admits(self, token_id: int, last_origin: int) -> bool:
        """Whether a match is a token, given where its last character is in the caller's text."""
        if not self._controls(token_id):
            return True
        index = bisect_right(self._starts, last_origin) - 1
        real = index >= 0 and last_origin < self._stops[index] and self._ids[index] == token_id
        self.has_refused |= not real
        return real

    def note_found(self, token_id: int) -> None:
        self._admitted += self._counts(token_id)

    def was_bypassed(self, packed: bytes) -> bool:
        """Whether these ids have more control tokens than were admitted, so the model made one."""
        return sum(map(self._counts, array("I", packed))) > self._admitted

    def _controls(self, token_id: int) -> bool:
        return token_id < len(self._is_control) and self._is_control[token_id] == 1

    def _counts(self, token_id: int) -> bool:
        return token_id != self._unknown_id and self._controls(token_id)
