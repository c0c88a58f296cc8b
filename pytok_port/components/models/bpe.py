"""Byte-pair encoding: start from characters, and apply the lowest-ranked merge until none fits."""

import heapq
import random
import re
from array import array
from collections.abc import Set
from functools import partial
from itertools import accumulate, chain
from typing import Any, Self, cast

from pytok_port import kernels
from pytok_port._lazy import cached_property
from pytok_port.components.definition import Definition, Fields, checked, refuse
from pytok_port.components.models.base import MARKER, Model, RunningScore, Token
from pytok_port.components.models.vocabulary import Packed, Vocabulary
from pytok_port.errors import TokenizerError
from pytok_port.limits import Limits
from pytok_port.text.byte_alphabet import ALPHABET

# An id, and how many bytes of the word it stands for.
_Symbol = tuple[int, int]
_KERNEL_MERGE_LIMIT = 2**22 - 1
# These are the byte characters that UTF-8 can need. Some vocabularies lack the others.
_IN_UTF8 = ALPHABET[:0xC0] + ALPHABET[0xC2:0xF5]


class BPE(Model):
    """`table` holds three ids for each merge, in order of rank: left, right and result."""

    kernel_reads_bytes = True
    kernel_id_limit = 2**21 - 2

    def __init__(self, fields: Fields, vocabulary: Vocabulary, table: Packed) -> None:
        super().__init__(fields, vocabulary, table)
        self.dropout = fields.optional("dropout", float) or 0.0
        if not 0 <= self.dropout <= 1:
            fields.refuse("dropout", "a number from 0 to 1")
        self.unk_token = fields.optional("unk_token", str)
        self.prefix = fields.optional("continuing_subword_prefix", str) or ""
        self.suffix = fields.optional("end_of_word_suffix", str) or ""
        self.fuse_unk = fields.get("fuse_unk", bool, default=False)
        fallback = fields.get("byte_fallback", bool, default=False)
        self.byte_ids: list[int | None] = vocabulary.byte_ids() if fallback else [None] * 256
        # As in the reference, dropout turns this off.
        self.whole_words = fields.get("ignore_merges", bool, default=False) and not self.dropout
        if len(table) // 12 > _KERNEL_MERGE_LIMIT:
            raise TokenizerError(f"{fields.path}.merges: more than {_KERNEL_MERGE_LIMIT} merges")

    @classmethod
    def read_tables(cls, fields: Fields, limits: Limits) -> tuple[Vocabulary, bytes]:
        vocabulary, _ = super().read_tables(fields, limits)
        merges = fields.get("merges", list)
        skip = len((fields.optional("continuing_subword_prefix", str) or "").encode())
        table = vocabulary.kernel.resolve_merges(merges, skip) if kernels.ENABLED else None
        if table is None:
            # The kernel gives up at the first oddity, and this path can tell what it was.
            path = f"{fields.path}.merges"
            rows = (
                resolve_merge(m, vocabulary, skip, f"{path}[{i}]") for i, m in enumerate(merges)
            )
            table = array("I", [token_id for row in rows for token_id in row]).tobytes()
        return vocabulary, table

    def write_tables(self) -> Definition:
        name = {token_id: token for token, token_id in self.vocabulary.entries()}
        rows = memoryview(self.table).cast("I")
        merges = [[name[a], name[b]] for a, b in zip(rows[::3], rows[1::3], strict=True)]
        return {**super().write_tables(), "merges": merges}

    def without(self, ids: Set[int]) -> Self:
        reduced = super().without(ids)
        rows = memoryview(self.table).cast("I")
        merges = zip(rows[::3], rows[1::3], rows[2::3], strict=True)
        reduced.table = array("I", chain.from_iterable(filter(ids.isdisjoint, merges))).tobytes()
        reduced.byte_ids = [None if token_id in ids else token_id for token_id in self.byte_ids]
        return reduced

    @property
    def repeatable(self) -> bool:
        return not self.dropout

    def find_joiners(self) -> set[str] | None:
        vocabulary = self.vocabulary
        # A dropped character would make neighbours of others, and shift the offsets after it.
        drops = self.unk_token is None and None in self.byte_ids
        by_position = self.prefix or self.suffix or self.whole_words or self.dropout
        if drops or by_position or vocabulary.id_of(MARKER) is None or vocabulary.shares_ids():
            return None
        before = vocabulary.texts_before(MARKER)
        # An unknown character may stand as a byte token or the unknown token, in any merge.
        stand_in = re.compile(rf"(<0x..>|{re.escape((self.unk_token or '<0x00>')[-5:])})\Z")
        if MARKER in (self.unk_token or "") or any(map(stand_in.search, before)):
            return None
        return {text[-1] for text in before}

    @cached_property
    def _tokens_are_texts(self) -> bool:
        """If every character is itself or bytes that never merge, a token is its own text."""
        if self.joiners is None or None in self.byte_ids:
            return False
        rows, bytes_ids = memoryview(self.table).cast("I"), set(self.byte_ids)
        return bool(
            self.vocabulary.tables.fact("bytes never merge", partial(bytes_ids.isdisjoint, rows))
        )

    def can_read_spaces(self) -> bool:
        return self._tokens_are_texts

    def kernel_cut(self) -> "kernels.PreTokenizerStep | None":
        return self.kernel_cut_anywhere(None) if self._tokens_are_texts else super().kernel_cut()

    def kernel_byte_cut(self) -> "kernels.PreTokenizerStep | None":
        vocabulary = self.vocabulary
        by_position = self.prefix or self.suffix or self.dropout
        if by_position or vocabulary.shares_ids() or None in map(vocabulary.id_of, _IN_UTF8):
            return None
        build = partial(kernels.build_ties, cast("kernels.BPE", self.kernel))
        return kernels.CutBeyondAscii(vocabulary.tables.get("ties", build))

    @cached_property
    def _merges(self) -> dict[tuple[int, int], tuple[int, int]]:
        rows = memoryview(self.table).cast("I")
        pairs = zip(rows[::3], rows[1::3], strict=True)
        return dict(zip(pairs, enumerate(rows[2::3]), strict=True))

    def tokenize(self, word: str, running_score: RunningScore) -> list[Token]:  # noqa: ARG002
        if self.whole_words and word in self.vocabulary.id_by_token:
            return [(self.vocabulary.id_by_token[word], 0, len(word.encode()))]
        symbols = self._merged(self._symbols(word))
        bounds = list(accumulate((size for _, size in symbols), initial=0))
        return [(token_id, bounds[i], bounds[i + 1]) for i, (token_id, _) in enumerate(symbols)]

    def _symbols(self, word: str) -> list[_Symbol]:
        symbols: list[_Symbol] = []
        unknown: list[_Symbol] = []
        for index, char in enumerate(word):
            name = (self.prefix if index else "") + char + self.suffix * (index == len(word) - 1)
            size = len(char.encode())
            if name in self.vocabulary.id_by_token:
                symbols += (*unknown, (self.vocabulary.id_by_token[name], size))
                unknown = []
            elif None not in (fallback := [self.byte_ids[byte] for byte in name.encode()]):
                # As in the reference, fallback bytes go before the unknown token of earlier text.
                symbols += [(token_id, 1) for token_id in fallback if token_id is not None]
            elif unknown and self.fuse_unk:
                unknown = [(unknown[0][0], unknown[0][1] + size)]
            elif self.unk_token is not None:
                symbols += unknown
                unknown = [(self.require_unknown(), size)]
        return symbols + unknown

    def _merged(self, symbols: list[_Symbol]) -> list[_Symbol]:
        """With the merges "a a" and then "aa a", "aaaaa" becomes aa aa a, and then aa aaa."""
        end = len(symbols)
        after, before = list(range(1, end + 1)), list(range(-1, end))
        queue: list[tuple[int, int, int]] = []
        skipped: list[tuple[int, int, int]] = []

        def merge_at(left: int) -> tuple[int, int] | None:
            alive = left >= 0 and after[left] < end and symbols[left][1]
            return self._merges.get((symbols[left][0], symbols[after[left]][0])) if alive else None

        def offer(left: int) -> None:
            if merge := merge_at(left):
                heapq.heappush(queue, (merge[0], left, merge[1]))

        for index in range(end):
            offer(index)
        while queue:
            _, left, result = entry = heapq.heappop(queue)
            if self.dropout and random.random() < self.dropout:  # noqa: S311
                skipped.append(entry)
                continue
            while skipped:
                heapq.heappush(queue, skipped.pop())
            if (merge := merge_at(left)) and merge[1] == result:
                right = after[left]
                symbols[left] = (result, symbols[left][1] + symbols[right][1])
                symbols[right] = (0, 0)
                after[left] = after[right]
                before[after[right]] = left
                offer(before[left])
                offer(left)
        return [symbol for symbol in symbols if symbol[1]]

    def build_kernel(self) -> "kernels.Model":
        tables = self.vocabulary.tables
        ranks = tables.get("ranks", partial(kernels.build_ranks, memoryview(self.table)))
        alphabet_ids = list(map(self.vocabulary.id_of, ALPHABET))
        byte_pairs = tables.get(
            "byte pairs", partial(kernels.build_byte_pairs, ranks, alphabet_ids)
        )
        build_char_ids = partial(kernels.build_char_ids, self.vocabulary.kernel, self.reads_spaces)
        build_filter = partial(kernels.build_token_filter, self.vocabulary.kernel, self.whole_words)
        return kernels.BPE(
            *self.kernel_arguments(),
            merger=kernels.Merger(ranks, byte_pairs, alphabet_ids, self.dropout),
            char_ids=self.kernel_table("chars", build_char_ids),
            token_filter=tables.get("token filter", build_filter),
            prefix=self.prefix.encode(),
            suffix=self.suffix.encode(),
            byte_ids=self.byte_ids,
            alphabet_ids=alphabet_ids,
            drops_unknown=self.unk_token is None,
            fuse_unk=self.fuse_unk,
            whole_words=self.whole_words,
        )


def resolve_merge(merge: Any, vocabulary: Vocabulary, skip: int, path: str) -> list[int]:
    """The ids of a merge's two tokens and its result, which lacks the right one's prefix."""
    if isinstance(merge, str) and merge.startswith("#version"):
        return []
    pair = merge.split(" ") if isinstance(merge, str) else merge
    if not isinstance(pair, list | tuple) or len(pair) != 2:
        refuse(path, "two tokens", merge)
    left, right = (checked(token, str, path) for token in pair)
    tokens = (left, right, left + right.encode()[skip:].decode(errors="replace"))
    ids = [token_id for token in tokens if (token_id := vocabulary.id_of(token)) is not None]
    if len(ids) < len(tokens):
        lacking = " and ".join(
            repr(t) for t in dict.fromkeys(tokens) if vocabulary.id_of(t) is None
        )
        raise TokenizerError(f"{path}: the vocabulary lacks {lacking}, to merge {left!r} {right!r}")
    return ids
