"""Answers the usual requests from frame to frame, with no Python object on the way. They are

    [id, operation, [key, [input, …], flag]]          where each input is a `bin`
    [id, operation, [key, state, id, flag]]           one step of a decode stream
    [id, operation, [key, [[state, id, flag], …]]]    a step of each of several streams
         └─ signature ──┘

The bytes of the signature choose the route. In the first form, the flag does too.

Invariant: a reply has exactly the bytes that `port.protocol.Session.handle` would send. Any other
request is declined with nothing written, and the session then handles the same frame.
"""

from collections.abc import Callable
from typing import Any

import cython
from cython.cimports.libc.string import memcmp
from cython.cimports.pytok_port.kernels.layouts import Reader, p_Reader
from cython.cimports.pytok_port.kernels.native import bytes_of, isize, p_u8, to_bytes

from pytok_port.kernels.base.buffers import Bytes
from pytok_port.kernels.serving.routes import Route
from pytok_port.kernels.serving.wire import (
    put_array_size,
    put_str,
    put_uint,
    take,
    take_array_size,
    take_bin_size,
    take_bool,
    take_str_size,
    take_uint,
    write_big_endian,
)

FRAME_HEADER = cython.declare(cython.const[isize], 4)
# Routes are searched one by one, so there are only a few.
_MOST_ROUTES = cython.declare(cython.const[isize], 64)
# The number of arguments in each of the three forms, with the key.
_INPUTS_ARGUMENTS = cython.declare(cython.const[isize], 3)
_STEP_ARGUMENTS = cython.declare(cython.const[isize], 4)
_STEPS_ARGUMENTS = cython.declare(cython.const[isize], 2)


@cython.final
@cython.cclass
class _KnownRoute:
    signature: Bytes
    flag: cython.bint
    route: Route


@cython.final
@cython.cclass
class Responder:
    """`find_route` takes an operation, a key, the number of arguments and a flag.

    It gives None while the tokenizer is not built, and is then asked again at the next request.

    The responder takes an answered request's id out of `pins`, as the plain path does. After it has
    read `most_bytes`, it declines until `forget` is called, so that the session can trim its cache.
    """

    _find_route: Callable[[bytes, bytes, int, bool], Route | None]
    _pins: dict[int, Any]
    _longest_input: isize
    _longest_reply: isize
    _most_bytes: isize
    _read_bytes: isize
    _routes: list[_KnownRoute]

    def __init__(
        self,
        find_route: Callable[[bytes, bytes, int, bool], Route | None],
        pins: dict[int, Any],
        *,
        longest_input: isize,
        longest_reply: isize,
        most_bytes: isize,
    ) -> None:
        self._find_route, self._pins, self._routes = find_route, pins, []
        self._longest_input, self._longest_reply = longest_input, longest_reply
        self._most_bytes = most_bytes

    @property
    def read_bytes(self) -> int:
        """The size of the requests that were answered since `forget`."""
        return self._read_bytes

    def forget(self) -> None:
        """Drop the routes, which would keep evicted tokenizers alive."""
        self._routes, self._read_bytes = [], 0

    def reply(self, frame: bytes) -> bytes | None:
        """The answer to one request, or None if it is declined."""
        out: Bytes = Bytes()
        if not self.add_reply(bytes_of(frame), len(frame), out):
            return None
        return to_bytes(out.data + FRAME_HEADER, out.size - FRAME_HEADER)

    @cython.cfunc
    @cython.exceptval(-1)
    def add_reply(self, frame: p_u8, size: isize, out: Bytes) -> cython.bint:
        """Add the answer's frame to `out`. If this declines or raises, `out` is as it was."""
        start = out.size
        is_answered: cython.bint = False
        try:
            is_answered = self._read_bytes < self._most_bytes and self._add(frame, size, out)
        except MemoryError:
            # The plain path would run out of memory too, so it is not given the request.
            raise
        except Exception:  # noqa: BLE001, S110 - the plain path reports the same error
            pass
        finally:
            if not is_answered:
                out.size = start
        return is_answered

    @cython.cfunc
    @cython.exceptval(-1)
    def _add(self, frame: p_u8, size: isize, out: Bytes) -> cython.bint:
        whole = cython.declare(Reader)
        whole.at, whole.end = frame, frame + size
        reader = cython.address(whole)
        if take_array_size(reader) != 3:
            return False
        request_id = take_uint(reader)
        signature = whole.at
        take(reader, take_str_size(reader))
        argument_count = take_array_size(reader)
        take(reader, take_bin_size(reader))
        if not whole.at:
            return False
        signature_size = whole.at - signature

        start = out.size
        out.end(FRAME_HEADER)
        out.size += FRAME_HEADER
        put_array_size(out, 3)
        put_uint(out, request_id)
        put_str(out, cython.cast(cython.p_char, b"ok"), 2)
        most_size = start + FRAME_HEADER + self._longest_reply
        is_answered: cython.bint = False
        if argument_count == _INPUTS_ARGUMENTS:
            is_answered = self._add_inputs(signature, signature_size, reader, most_size, out)
        elif argument_count in (_STEP_ARGUMENTS, _STEPS_ARGUMENTS):
            route = self._route(signature, signature_size, False)
            if route is None:
                return False
            if argument_count == _STEP_ARGUMENTS:
                is_answered = route.answer_step(reader, out)
            else:
                is_answered = _add_steps(route, reader, most_size, out)
        if not is_answered or whole.at != whole.end or out.size > most_size:
            return False
        write_big_endian(out.data + start, FRAME_HEADER, out.size - start - FRAME_HEADER)
        self._read_bytes += size
        if self._pins:
            self._pins.pop(request_id, None)
        return True

    @cython.cfunc
    @cython.exceptval(-1)
    def _add_inputs(
        self, signature: p_u8, signature_size: isize, reader: p_Reader, most_size: isize, out: Bytes
    ) -> cython.bint:
        """Add the inputs' answers. The flag comes after the inputs, so they are read twice."""
        count = take_array_size(reader)
        inputs = reader[0]
        for _ in range(count):
            input_size = take_bin_size(reader)
            if not take(reader, input_size) or input_size > self._longest_input:
                return False
        flag = take_bool(reader)
        if reader[0].at != reader[0].end:
            return False
        route = self._route(signature, signature_size, flag)
        if route is None or not count:
            return False
        put_array_size(out, count)
        for _ in range(count):
            input_size = take_bin_size(cython.address(inputs))
            if not route.answer(take(cython.address(inputs), input_size), input_size, out):
                return False
            if out.size > most_size:
                return False
        return True

    @cython.cfunc
    def _route(self, signature: p_u8, size: isize, flag: cython.bint) -> Route | None:
        known: _KnownRoute
        for known in self._routes:
            may_match: cython.bint = known.flag == flag and known.signature.size == size
            if may_match and memcmp(known.signature.data, signature, size) == 0:
                return known.route
        reader = cython.declare(Reader)
        reader.at, reader.end = signature, signature + size
        name_size = take_str_size(cython.address(reader))
        name = to_bytes(take(cython.address(reader), name_size), name_size)
        argument_count = take_array_size(cython.address(reader))
        key_size = take_bin_size(cython.address(reader))
        route = self._find_route(name, to_bytes(reader.at, key_size), argument_count, bool(flag))
        if route is not None:
            known = _KnownRoute()
            known.signature, known.flag, known.route = Bytes(to_bytes(signature, size)), flag, route
            self._routes = [known, *self._routes[: _MOST_ROUTES - 1]]
        return route


@cython.cfunc
@cython.exceptval(-1)
def _add_steps(route: Route, reader: p_Reader, most_size: isize, out: Bytes) -> cython.bint:
    count = take_array_size(reader)
    put_array_size(out, count)
    for _ in range(count):
        if take_array_size(reader) != 3 or not route.answer_step(reader, out):
            return False
        if out.size > most_size:
            return False
    return count > 0
