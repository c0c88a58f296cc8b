"""Which control tokens a text may hold, as `components.guard.Guard` defines it."""

import cython
from cython.cimports.pytok_port.kernels.native import Token, bytes_of, isize, p_Token, p_u32, u32


@cython.cclass
class Guard:
    def __init__(self, is_control: bytes, unknown_id: int, trusted: bytes) -> None:
        self._is_control, self._unknown_id, self._trusted = is_control, unknown_id, trusted
        self._admitted = 0
        self.looks_inside: cython.bint = len(trusted) > 0
        self.has_refused: cython.bint = False

    @cython.cfunc
    @cython.exceptval(check=False)
    def admits(self, token_id: u32, last_origin: u32) -> cython.bint:
        if not self._controls(token_id):
            return True
        trusted = cython.cast(p_Token, bytes_of(self._trusted))
        # A binary search for the first trusted token that starts after the origin.
        low: isize = 0
        high: isize = len(self._trusted) // cython.sizeof(Token)
        while low < high:
            middle = (low + high) // 2
            if trusted[middle].start <= last_origin:
                low = middle + 1
            else:
                high = middle
        if low and last_origin < trusted[low - 1].stop and trusted[low - 1].id == token_id:
            return True
        self.has_refused = True
        return False

    @cython.cfunc
    @cython.exceptval(check=False)
    def note_found(self, token_id: u32) -> cython.void:
        self._admitted += token_id != self._unknown_id and self._controls(token_id)

    def was_bypassed(self, packed: bytes) -> bool:
        numbers = cython.cast(p_u32, bytes_of(packed))
        found: isize = 0
        for index in range(len(packed) // 4):
            found += self._controls(numbers[index]) and numbers[index] != self._unknown_id
        return found > self._admitted

    @cython.cfunc
    @cython.exceptval(check=False)
    def _controls(self, token_id: u32) -> cython.bint:
        return token_id < len(self._is_control) and bytes_of(self._is_control)[token_id] == 1
