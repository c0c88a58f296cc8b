"""A model's tokens and their ids, held flat so that 250,000 of them cost no Python objects."""

from array import array
from collections.abc import Collection, Iterable

from pytok_port import kernels
from pytok_port._lazy import cached_property
from pytok_port.components.definition import checked
from pytok_port.errors import TokenizerError
from pytok_port.limits import Limits, check_limit
from pytok_port.table_cache import UNSHARED, Tables

# A model's large items are bytes, or a view of a file that is mapped.
Packed = bytes | memoryview

# Never part of UTF-8, so it can end each token.
END = b"\xff"


class Vocabulary:
    """`tables` are those of the model, whose other tables depend on the vocabulary too."""

    def __init__(
        self, tokens: Packed, ids: Packed, limits: Limits, tables: Tables = UNSHARED
    ) -> None:
        self._tokens = tokens
        self.ids = memoryview(ids).cast("I")
        self.tables = tables
        self.highest_id: int = tables.fact("highest id", self._checked_highest_id)
        check_limit(limits, "max_token_id", self.highest_id, "the highest token id")

    def _checked_highest_id(self) -> int:
        if self.tokens.count(END) != len(self.ids):
            raise TokenizerError("the vocabulary's tokens and ids differ in number")
        return max(self.ids, default=-1)

    @property
    def tokens(self) -> bytes:
        """Each token with an `END` after it. If they are mapped, this is a copy."""
        return bytes(self._tokens)

    @staticmethod
    def of(tokens: Collection[str], ids: Iterable[int], limits: Limits) -> "Vocabulary":
        joined = END.join(map(str.encode, tokens)) + END if tokens else b""
        return Vocabulary(joined, array("I", ids).tobytes(), limits)

    @staticmethod
    def numbering(tokens: Collection[str]) -> "Vocabulary":
        return Vocabulary.of(tokens, range(len(tokens)), Limits(max_token_id=len(tokens)))

    @staticmethod
    def read(entries: dict[str, int], path: str, limits: Limits) -> "Vocabulary":
        try:
            return Vocabulary.of(entries, list(entries.values()), limits)
        except (TypeError, OverflowError, UnicodeEncodeError):
            for token, token_id in entries.items():
                checked(token_id, int, f"{path}[{checked(token, str, path)!r}]")
            raise

    def __len__(self) -> int:
        return len(self.ids)

    def entries(self) -> Iterable[tuple[str, int]]:
        return zip(map(bytes.decode, self.tokens.split(END)), self.ids, strict=False)

    @cached_property
    def id_by_token(self) -> dict[str, int]:
        """For the plain path. Of equal tokens, the last wins."""
        return dict(self.entries())

    @cached_property
    def token_by_id(self) -> dict[int, str]:
        return {token_id: token for token, token_id in self.entries()}

    @cached_property
    def kernel(self) -> "kernels.Vocabulary":
        arguments = memoryview(self._tokens), self.ids, self.highest_id + 1
        table = self.tables.get("vocabulary", lambda: kernels.build_vocabulary(*arguments))
        return kernels.Vocabulary(table)

    def id_of(self, token: str) -> int | None:
        return self.kernel.id_of(token.encode()) if kernels.ENABLED else self.id_by_token.get(token)

    def token_of(self, token_id: int) -> str | None:
        if not 0 <= token_id <= self.highest_id:
            return None
        return self.kernel.token_of(token_id) if kernels.ENABLED else self.token_by_id.get(token_id)

    def shares_ids(self) -> bool:
        return self.kernel.shares_ids() if kernels.ENABLED else len(self.token_by_id) < len(self)

    def byte_ids(self) -> list[int | None]:
        """The id of each byte's fallback token, such as <0x0A>."""
        return [self.id_of(f"<0x{byte:02X}>") for byte in range(256)]

    def texts_before(self, marker: str) -> set[str]:
        """For each `marker` inside a token, the token's text from the marker before it."""
        mark = marker.encode()
        # Most tokens start with the marker. Setting those aside leaves few to look at.
        *pieces, _ = (END + self.tokens).replace(END + mark, END + b"\xfe").split(mark)
        texts = (piece.rpartition(END)[2].removeprefix(b"\xfe").decode() for piece in pieces)
        return {text or marker for text in texts}
