"""Streams for Python callers."""

import codecs
from array import array
from collections.abc import Callable, Iterable
from typing import Generic

from pytok_port.engine.guarded import SpecialTokens
from pytok_port.engine.streaming import HEADER_SIZE, Advance, T, decode, encode
from pytok_port.errors import TokenizerError
from pytok_port.text.utf8 import Text, pack_ids, to_utf8
from pytok_port.tokenizer import Tokenizer


class _Stream(Generic[T]):
    def __init__(self, advance: Callable[[bytes, bool], Advance[T]], nothing: T) -> None:
        self._advance = advance
        self._nothing = nothing
        self._state = bytearray(HEADER_SIZE)
        self._wait_for = 0

    def _push(self, data: bytes, *, final: bool, may_wait: bool = True) -> T:
        if not self._state:
            raise TokenizerError("stream already finalized")
        if may_wait and not final and len(self._state) + len(data) < self._wait_for:
            self._state += data
            return self._nothing
        output, state, self._wait_for = self._advance(bytes(self._state) + data, final)
        self._state = bytearray(b"" if final else state)
        return output


class EncodeStream(_Stream[bytes]):
    """Text in pieces, cut anywhere. All the ids together are those of `Tokenizer.encode`.

    With truncation, left padding or dropout, they all come at the end. With
    `special_tokens="error"`, the error may come at a later call than the token, and then stays.

    >>> stream = EncodeStream(bert)
    >>> stream.feed("Whe") + stream.feed("re to?") + stream.finalize()
    [101, 2073, 2000, 1029, 102]
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        *,
        add_special_tokens: bool = True,
        special_tokens: SpecialTokens = "match",
    ) -> None:
        engine = tokenizer._engine.guarding(special_tokens)

        def advance(state: bytes, final: bool) -> Advance[bytes]:
            return encode.advance(engine, state, add_special_tokens, final)

        super().__init__(advance, b"")
        self._unfinished = b""

    def feed(self, piece: Text) -> list[int]:
        """Add text, and give the ids that no later text can change.

        Bytes may end inside a character. Those that can't be UTF-8 raise `TokenizerError`, and
        leave the stream as it was.
        """
        data = piece if isinstance(piece, bytes) else to_utf8(piece)
        recent = self._unfinished + data
        try:
            used = codecs.utf_8_decode(recent, "strict", False)[1]
        except UnicodeDecodeError:
            # Advancing refuses it, with its position, before it can spoil the state.
            used = -1
        ids = array("I", self._push(data, final=False, may_wait=used >= 0))
        self._unfinished = recent[used:]
        return ids.tolist()

    def finalize(self) -> list[int]:
        """End the stream and give the remaining ids. Any later call raises `TokenizerError`."""
        return array("I", self._push(b"", final=True)).tolist()


class DecodeStream(_Stream[str]):
    """Ids in pieces. All the text together is that of `Tokenizer.decode`.

    >>> stream = DecodeStream(bert)
    >>> stream.feed([27885]) + stream.feed([2319, 1029]) + stream.finalize()
    'oban?'
    """

    def __init__(self, tokenizer: Tokenizer, *, skip_special_tokens: bool = True) -> None:
        def advance(state: bytes, final: bool) -> Advance[str]:
            detokenizer = tokenizer._engine.pipeline.detokenizer
            return decode.advance(detokenizer, state, skip_special_tokens, final)

        super().__init__(advance, "")

    def feed(self, ids: Iterable[int]) -> str:
        """Add ids, and give the text that no later id can change, which may be none."""
        return self._push(pack_ids(ids), final=False)

    def finalize(self) -> str:
        """End the stream and give the remaining text. Any later call raises `TokenizerError`."""
        return self._push(b"", final=True)
