"""The protocol, with no I/O: frames in, frames out.

1. The worker speaks first, with `[0, "hello", facts]`.
2. A request is `[id, operation, arguments]`. Requests may be pipelined.
3. Each gets one answer, in order: `[id, "ok", value]`, `[id, "error", [cause, message]]`, or
   `[id, "missing", digests]`. Training may send `[id, "progress", …]` before its answer.
4. After "missing", the client `put`s those parts and repeats the request with the same id.
   Until then, the parts that it needs are not evicted.
5. A frame that is no request gets an error with the id 0.
6. With `error_details`, each error has a third element. `failures.py` describes it.
"""

import gc
import sys
import traceback
from collections.abc import Callable
from typing import Any

import msgpack

from pytok_port import kernels
from pytok_port.limits import Limits, check_limit
from pytok_port.port import failures, routes
from pytok_port.port.cache import Cache, MissingPartsError
from pytok_port.port.operations import OPERATION_NAMES, Operations
from pytok_port.table_cache import TableFolder

# Word caches grow with the text that passes, so their sizes are looked at again after this much.
_BYTES_PER_TRIM = 1024 * 1024
# The replies to light requests of fewer bytes than this share one packer.
_SHORT_FRAME = 64 * 1024
_LONGEST_COMPILED_REPLY = 1024**3
# The most bytes that a request's array header and its id take.
_LONGEST_OPENING = 14
# These operations leave little garbage, and add at most an engine to the cache. So the cache is not
# trimmed after each of them, and the garbage collector stays on.
_LIGHT = {
    "encode",
    "encode_compact",
    "ids",
    "rows",
    "encode_words",
    "truncate",
    "abridge",
    "token_bytes",
    "count",
    "decode",
    "encode_stream",
    "decode_stream",
    "decode_step",
    "decode_steps",
    "chat_render",
    "chat_encode",
    "chat_count",
    "chat_fit",
    "stop_ids",
    "reply_start",
    "reply_step",
    "reply_finish",
    "id_to_token",
    "token_to_id",
}


class Session:
    def __init__(
        self,
        send: Callable[[bytes], None],
        limits: Limits,
        cache_bytes: int,
        folder: TableFolder | None = None,
        *,
        error_details: bool = False,
    ) -> None:
        self._send = send
        self._limits = limits
        self._error_details = error_details
        self._cache = Cache(limits, cache_bytes, folder)
        operations = Operations(self._cache, self._report_progress)
        self._operations: dict[str, Callable[..., object]] = {
            name: getattr(operations, name) for name in OPERATION_NAMES
        }
        self._pack = msgpack.Packer().pack
        # A new packer takes up to 1 MB, which may not be left when there is an error to report.
        self._pack_error = msgpack.Packer(unicode_errors="replace").pack
        self._short = False
        self._request_id = 0
        self._untrimmed = 0
        # The responder answers the usual requests with the same bytes as `handle`, and far sooner.
        self.responder = self._compiled_responder() if kernels.ENABLED else None

    def _compiled_responder(self) -> "kernels.Responder":
        return kernels.Responder(
            self._find_route,
            self._cache.pins,
            longest_input=min(self._limits.max_text_bytes, sys.maxsize),
            longest_reply=min(self._limits.max_result_bytes, _LONGEST_COMPILED_REPLY),
            most_bytes=_BYTES_PER_TRIM,
        )

    def _find_route(
        self, operation: bytes, key: bytes, argument_count: int, flag: bool
    ) -> "kernels.Route | None":
        """None until `handle` has built the tokenizer, or has asked for its parts."""
        if routes.ARGUMENT_COUNTS.get(operation) != argument_count:
            return kernels.Route()
        if not self._cache.has_engine(key):
            return None
        return routes.find_route(self._cache.engine(key), operation, flag)

    def greet(self) -> None:
        self._send(msgpack.packb([0, "hello", self._operations["info"]()]))

    def refuse(self, problem: str) -> None:
        self._send(self._error(0, failures.unreadable(problem)))

    def refuse_unread(self, start: bytes) -> None:
        """Answer a request that there is no memory to read, given its first bytes."""
        unpacker = msgpack.Unpacker(read_size=_LONGEST_OPENING)
        unpacker.feed(start[:_LONGEST_OPENING])
        try:
            unpacker.read_array_header()
            request_id = unpacker.unpack()
        except (ValueError, msgpack.UnpackException):
            request_id = 0
        self._send(self._error(request_id, failures.out_of_memory()))

    def handle(self, frame: bytes) -> None:
        try:
            request_id, name, arguments = msgpack.unpackb(frame, strict_map_key=False)
        except MemoryError:
            self.refuse_unread(frame)
            return
        except (ValueError, TypeError, msgpack.UnpackException):
            request_id = name = arguments = None
        if type(request_id) is not int or type(name) is not str or type(arguments) is not list:
            self.refuse("expected [id, operation, arguments] in msgpack, with text as bin")
            return
        self._request_id = request_id
        self._untrimmed += len(frame)
        if self._cache.pins:
            self._cache.pins.pop(request_id, None)
        self._short = name in _LIGHT and len(frame) < _SHORT_FRAME
        if name in _LIGHT:
            built = self._cache.pipelines_built
            self._send(self._answer(name, arguments))
            if self._cache.pipelines_built > built and kernels.ENABLED:
                kernels.give_back_memory()
            passed = self._untrimmed + (self.responder.read_bytes if self.responder else 0)
            if passed < _BYTES_PER_TRIM and not self._cache.crowded():
                return
        else:
            # Loading makes a million containers and no cycles. Collecting would double its time.
            gc.disable()
            self._send(self._answer(name, arguments))
            gc.enable()
        self._untrimmed = 0
        if self.responder:
            self.responder.forget()
        self._cache.trim()
        if name not in _LIGHT and kernels.ENABLED:
            kernels.give_back_memory()

    def _answer(self, name: str, arguments: list[Any]) -> bytes:
        try:
            value = self._operations[name](*arguments)
            # A new packer costs as much as a short encode, so short requests share one. Long ones
            # don't, as a packer's buffer never shrinks.
            pack = self._pack if self._short else msgpack.packb
            reply: bytes = pack((self._request_id, "ok", value))
            # The other operations give a tokenizer's own data, which `max_file_bytes` bounds.
            if len(reply) > self._limits.max_result_bytes and name in _LIGHT:
                check_limit(self._limits, "max_result_bytes", len(reply), "the answer's size")
        except MissingPartsError as error:
            self._cache.pin(self._request_id, error.needed)
            reply = self._pack_error((self._request_id, "missing", error.missing))
        except Exception as error:  # noqa: BLE001 - one request's failure must not end the others
            # The request's data may fill the memory that is needed to answer.
            value = None
            traceback.clear_frames(error.__traceback__)
            failure = failures.describe(error, name, self._operations.get(name), arguments)
            reply = self._error(self._request_id, failure)
        return reply

    def _error(self, request_id: int, failure: failures.Failure) -> bytes:
        payload = failure if self._error_details else failure[:2]
        reply: bytes = self._pack_error((request_id, "error", payload))
        return reply

    def _report_progress(self, progress: list[Any]) -> None:
        self._send(msgpack.packb((self._request_id, "progress", progress)))
