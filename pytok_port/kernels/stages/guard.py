"""Deciding which matches of control tokens are real, as `components.guard.Guard` defines it.

    is_control   one byte for each id, which is 1 for a control token
    trusted      id │ start │ stop, of 32 bits each, for each control token that is real

Invariant: `trusted` is in the order of the text and its spans don't overlap, so a binary search
finds the one that holds a position. Positions are bytes of the caller's text.
"""

import cython
from cython.cimports.pytok_port.kernels.layouts import Token, p_Token
from cython.cimports.pytok_port.kernels.native import bytes_of, i64, isize, p_u8, p_u32, u32


@cython.final
@cython.cclass
class Guard:
    """A guard counts what it admits, so it serves only one text, and one thread."""

    # Whether the search goes on inside a refused match, as a trusted token may start there.
    looks_inside: cython.bint
    _has_refused: cython.bint
    _admitted: isize
    _unknown_id: i64
    # These point into the two bytes objects in `_borrowed`.
    _is_control: p_u8
    _trusted: p_Token
    _id_count: isize
    _trusted_count: isize
    _borrowed: tuple[bytes, bytes]

    def __init__(self, is_control: bytes, unknown_id: int, trusted: bytes) -> None:
        self._borrowed, self._unknown_id = (is_control, trusted), unknown_id
        self._is_control, self._id_count = bytes_of(is_control), len(is_control)
        self._trusted = cython.cast(p_Token, bytes_of(trusted))
        self._trusted_count = len(trusted) // cython.sizeof(Token)
        self.looks_inside = len(trusted) > 0

    @property
    def has_refused(self) -> bool:
        return bool(self._has_refused)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def admits(self, token_id: u32, last_origin: u32) -> cython.bint:
        """Whether a match is a token, given where its last character is in the caller's text."""
        if not self._controls(token_id):
            return True
        trusted = self._trusted
        # Search for the first trusted token that starts after the origin.
        low: isize = 0
        high = self._trusted_count
        while low < high:
            middle = (low + high) // 2
            if trusted[middle].start <= last_origin:
                low = middle + 1
            else:
                high = middle
        if low and last_origin < trusted[low - 1].stop and trusted[low - 1].id == token_id:
            return True
        self._has_refused = True
        return False

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def note_found(self, token_id: u32) -> cython.void:
        self._admitted += token_id != self._unknown_id and self._controls(token_id)

    def was_bypassed(self, packed: bytes) -> bool:
        """Whether these ids have more control tokens than were admitted, so the model made one."""
        numbers = cython.cast(p_u32, bytes_of(packed))
        found: isize = 0
        for index in range(len(packed) // 4):
            found += self._controls(numbers[index]) and numbers[index] != self._unknown_id
        return found > self._admitted

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _controls(self, token_id: u32) -> cython.bint:
        return token_id < self._id_count and self._is_control[token_id] == 1
