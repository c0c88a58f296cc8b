"""Operations from ids to text, and look-ups in the vocabulary."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pytok_port.port.operations.group import Group
from pytok_port.text.utf8 import checked_str

if TYPE_CHECKING:
    from pytok_port.engine.streaming import Advance


class DecodingOperations(Group):
    def decode(self, key: bytes, batch: list[bytes], skip_special: bool) -> list[str]:
        """The text of each list of packed ids."""
        decode = self._engine(key).pipeline.detokenizer.decode
        return [decode(ids, skip_special=skip_special) for ids in batch]

    def token_bytes(self, key: bytes, ids: bytes) -> list[bytes | None]:
        """The bytes that each id stands for in the middle of a text."""
        from pytok_port.engine.calls import token_bytes

        return token_bytes.of_ids(self._engine(key), ids)

    def decode_stream(
        self, key: bytes, state: bytes, skip_special: bool, final: bool
    ) -> Advance[str]:
        """Advance a decode stream, whose state the client keeps."""
        from pytok_port.engine.streaming import decode

        return decode.advance(self._engine(key).pipeline.detokenizer, state, skip_special, final)

    def decode_step(
        self, key: bytes, state: bytes, token_id: int, skip_special: bool
    ) -> tuple[str, bytes]:
        """The text that one id adds to a stream that has no end, and its next state."""
        from pytok_port.engine.streaming import decode_step

        detokenizer = self._engine(key).pipeline.detokenizer
        return decode_step.step(detokenizer, state, token_id, skip_special)

    def decode_steps(self, key: bytes, steps: list[list[Any]]) -> list[tuple[str, bytes]]:
        """`decode_step` for each `[state, id, skip_special]`."""
        from pytok_port.engine.streaming import decode_step

        detokenizer = self._engine(key).pipeline.detokenizer
        return [decode_step.step(detokenizer, *arguments) for arguments in steps]

    def token_to_id(self, key: bytes, token: bytes) -> int | None:
        return self._engine(key).pipeline.token_to_id(checked_str(token))

    def id_to_token(self, key: bytes, token_id: int) -> str | None:
        return self._engine(key).pipeline.detokenizer.token_of(token_id)

    def vocab(self, key: bytes, with_added: bool) -> dict[str, int]:
        return self._engine(key).pipeline.vocab(with_added_tokens=with_added)

    def vocab_size(self, key: bytes, with_added: bool) -> int:
        return self._engine(key).pipeline.vocab_size(with_added_tokens=with_added)

    def unknown_id(self, key: bytes) -> int | None:
        """The id of the model's unknown token."""
        return self._engine(key).pipeline.model.unknown_id()
