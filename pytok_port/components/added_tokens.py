"""Added tokens: their ids, and finding them in text before the model sees it."""

import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, count, islice, repeat
from types import NoneType
from typing import Any, NamedTuple

from pytok_port import kernels
from pytok_port._lazy import cached_property
from pytok_port.components.definition import U32_MAX, Definition, Fields, checked, refuse
from pytok_port.components.guard import Guard
from pytok_port.components.models.vocabulary import END, Vocabulary
from pytok_port.components.normalizers import Normalizer
from pytok_port.limits import Limits, check_limit
from pytok_port.text.aligned import Aligned
from pytok_port.unicode import tables


class AddedToken(NamedTuple):
    id: int
    content: str
    single_word: bool
    lstrip: bool
    rstrip: bool
    normalized: bool
    special: bool
    # Only a .model file sets this. It is the text to search for in place of the normalized content,
    # or "" if the token is never found in text.
    sentencepiece: str | None

    @staticmethod
    def read(data: object, path: str) -> "AddedToken":
        fields = Fields(data, path)
        special = fields.get("special", bool, default=False)
        return AddedToken(
            id=fields.get("id", int, 0),
            content=fields.get("content", str),
            single_word=fields.get("single_word", bool, default=False),
            lstrip=fields.get("lstrip", bool, default=False),
            rstrip=fields.get("rstrip", bool, default=False),
            normalized=fields.get("normalized", bool, default=not special),
            special=special,
            sentencepiece=fields.optional("sentencepiece", str),
        )


# As `AddedToken._make`, with no Python call for each token.
_token_of_row = partial(tuple.__new__, AddedToken)


def read_new_tokens(items: Iterable[object], *, special: bool) -> list[AddedToken]:
    """Tokens to add, each a string or an entry of `added_tokens`."""
    if isinstance(items, str):
        refuse("tokens", "a list", items)
    entries = (item if isinstance(item, dict) else {"content": item} for item in items)
    return read_added_tokens([{"special": special} | entry for entry in entries], "tokens")


def read_added_tokens(data: object, path: str = "added_tokens") -> list[AddedToken]:
    items = checked(data, list, path)
    try:
        return _read_by_column(items)
    except (TypeError, ValueError):
        # Reading one token at a time is slow, but its error names the token and the field.
        return [AddedToken.read(item, f"{path}[{index}]") for index, item in enumerate(items)]


def _read_by_column(items: list[Any]) -> list[AddedToken]:
    """As `AddedToken.read` on each item. Anything amiss raises `TypeError` or `ValueError`."""

    def column(name: str, kind: type, defaults: Iterable[object]) -> list[Any]:
        values = list(map(dict.get, items, repeat(name)))
        kinds = set(map(type, values))
        if not kinds <= {kind, NoneType}:
            raise TypeError(name)
        if NoneType not in kinds:
            return values
        if kind not in kinds:
            return list(islice(defaults, len(values)))
        pairs = zip(values, defaults, strict=False)
        return [default if value is None else value for value, default in pairs]

    ids = column("id", int, repeat(0))
    contents = column("content", str, repeat(None))
    flags = [column(name, bool, repeat(False)) for name in ("single_word", "lstrip", "rstrip")]
    special = column("special", bool, repeat(False))
    normalized = column("normalized", bool, (not flag for flag in special))
    searched = column("sentencepiece", str, repeat(None))
    if min(ids) < 0 or max(ids) > U32_MAX:
        raise ValueError("id")
    # Joining fails if a content is missing, and encoding if a text has a lone surrogate.
    "".join([*contents, *filter(None, searched)]).encode()
    rows = zip(ids, contents, *flags, normalized, special, searched, strict=True)
    return list(map(_token_of_row, rows))


class AddedTokens:
    """A tokenizer's added tokens, each with its final id."""

    def __init__(self, tokens: Iterable[AddedToken] = ()) -> None:
        self.by_content = {token.content: token for token in tokens}
        self.by_id = {token.id: token for token in reversed(self.by_content.values())}

    @cached_property
    def special_ids(self) -> frozenset[int]:
        return frozenset(token.id for token in self.by_content.values() if token.special)

    @property
    def definition(self) -> list[Definition]:
        tokens = sorted(self.by_content.values(), key=lambda token: token.id)
        entries = [dict(zip(AddedToken._fields, token, strict=True)) for token in tokens]
        for entry in entries:
            if entry["sentencepiece"] is None:
                del entry["sentencepiece"]
        return entries

    def check(self, limits: Limits) -> "AddedTokens":
        check_limit(limits, "max_token_id", max(self.by_id, default=0), "an added token's id")
        return self

    def extended(self, tokens: Iterable[AddedToken], vocabulary: Vocabulary) -> "AddedTokens":
        """Add tokens. As in the reference, those that the vocabulary lacks are numbered in turn.

        The reference starts at the vocabulary's size, which is in use if its ids have a hole. A
        token then keeps the id that it came with if that is free, or else takes the next that is.
        """
        result = dict(self.by_content)
        taken = set(self.by_id)

        def is_free(token_id: int) -> bool:
            if token_id in taken:
                return False
            return token_id > vocabulary.highest_id or vocabulary.token_of(token_id) is None

        next_id = max(len(vocabulary), max(taken, default=-1) + 1)
        for token in tokens:
            if not token.content:
                continue
            earlier = result.get(token.content)
            token_id = earlier.id if earlier else vocabulary.id_of(token.content)
            if token_id is None and is_free(next_id):
                token_id = next_id
                next_id += 1
            elif token_id is None and token.id and is_free(token.id):
                token_id = token.id
            elif token_id is None:
                token_id = next(filter(is_free, count(next_id)))
                next_id = token_id + 1
            taken.add(token_id)
            special = token.special or bool(earlier and earlier.special)
            is_settled = token_id == token.id and special == token.special
            result[token.content] = (
                token if is_settled else token._replace(id=token_id, special=special)
            )
        return AddedTokens(result.values())

    def apart_from(self, vocabulary: Vocabulary, *, aliases: bool = True) -> "AddedTokens":
        """These tokens, with a new id for each whose id belongs to another token of the model.

        With `aliases`, two added tokens may share an id, as two of OpenAI's o200k_harmony do.
        """

        def clashes(token: AddedToken) -> bool:
            if not aliases and self.by_id[token.id] is not token:
                return True
            owner = vocabulary.token_of(token.id)
            return (
                owner not in (None, token.content) and vocabulary.id_of(token.content) != token.id
            )

        suspects: Iterable[AddedToken] = self.by_content.values()
        if aliases:
            # Nearly every token has a free id or the model's own, which is quick to rule out.
            owner_of = vocabulary.kernel.token_of if kernels.ENABLED else vocabulary.token_of
            suspects = [t for t in suspects if owner_of(t.id) not in (None, t.content)]
        if not (clashing := list(filter(clashes, suspects))):
            return self
        kept = AddedTokens(token for token in self.by_content.values() if not clashes(token))
        if aliases:
            # `definition` has this order, so a worker that was sent it numbers them the same.
            clashing.sort(key=lambda token: token.id)
        return kept.extended(clashing, vocabulary)

    def finders(self, normalizer: Normalizer | None) -> tuple["Finder", "Finder"]:
        """One for the tokens to find in raw text, and one for those in normalized text."""
        tokens = self.by_content.values()
        # Most tokens, and nearly all special ones, are searched for in raw text as they are
        # written.
        unusual = [t for t in tokens if t.normalized or t.sentencepiece is not None]
        if not unusual and "" not in self.by_content:
            return Finder(self.by_content), Finder({})
        raw: dict[str, AddedToken] = {}
        normalized: dict[str, AddedToken] = {}
        contents = [t.content for t in unusual if t.normalized and t.sentencepiece is None]
        forms = iter(normalizer.normalize_all(contents) if normalizer else contents)
        for token in tokens:
            text = token.sentencepiece
            if text is None:
                text = next(forms) if token.normalized else token.content
            if text:
                (normalized if token.normalized else raw).setdefault(text, token)
        return Finder(raw), Finder(normalized)


@dataclass(frozen=True)
class Finder:
    """Finds the leftmost token, and of those the longest."""

    tokens: dict[str, AddedToken]

    @cached_property
    def _starts(self) -> re.Pattern[str]:
        return re.compile("|".join({re.escape(text[0]) for text in self.tokens}) or "(?!)")

    @cached_property
    def _lengths(self) -> list[int]:
        return sorted(set(map(len, self.tokens)), reverse=True)

    @cached_property
    def _prefixes(self) -> set[str]:
        return {text[:stop] for text in self.tokens for stop in range(1, len(text))}

    @property
    def longest(self) -> int:
        return self._lengths[0] if self.tokens else 0

    def _longest_at(self, text: str, start: int) -> str:
        candidates = (text[start : start + length] for length in self._lengths)
        return next((found for found in candidates if found in self.tokens), "")

    def _occurrences(
        self, source: Aligned, guard: Guard | None
    ) -> Iterator[tuple[int, int, AddedToken]]:
        text, position = source.text, 0
        while candidate := self._starts.search(text, position):
            start = candidate.start()
            longest = self._longest_at(text, start)
            found = self._admitted(longest, source, start, guard) if guard else longest
            passed = "" if guard and guard.looks_inside else longest
            position = start + max(len(found or passed), 1)
            if found:
                yield start, position, self.tokens[found]

    def _admitted(self, longest: str, source: Aligned, start: int, guard: Guard) -> str:
        """The longest match at `start` that the guard admits, or "" if there is none."""
        shortest = 1 if guard.looks_inside else max(len(longest), 1)
        for length in range(len(longest), shortest - 1, -1):
            token, origin = self.tokens.get(longest[:length]), source.origins[start + length - 1]
            if token and guard.admits(token.id, max(origin, ~origin)):
                return longest[:length]
        return ""

    def split(
        self, source: Aligned, guard: Guard | None = None
    ) -> Iterator[tuple[Aligned, int | None]]:
        """Split at the tokens. Each segment comes with its id, or None if it is ordinary text."""
        text, spaces, word = source.text, tables.whitespace(), tables.chars("word")
        done = 0
        # A run of whitespace may hold many tokens, and is read to its end only for the first.
        spaces_end = 0
        for found_at, found_until, token in self._occurrences(source, guard):
            start, stop = found_at, found_until
            neighbours = text[max(start - 1, 0) : start] + text[stop : stop + 1]
            if token.single_word and any(char in word for char in neighbours):
                continue
            if token.lstrip:
                start = done + len(text[done:start].rstrip(spaces))
            if token.rstrip:
                stop = max(stop, spaces_end)
                while stop < len(text) and text[stop] in spaces:
                    stop += 1
                spaces_end = stop
            if done < start:
                yield source.slice(done, start), None
            if start < stop:
                if guard:
                    guard.note_found(token.id)
                yield source.slice(start, stop), token.id
            done = stop
        if done < len(text):
            yield source.slice(done, len(text)), None

    def may_touch(self, text: str, start: int, stop: int) -> bool:
        """Whether a token could overlap `text[start:stop]`, whatever text is still to come."""
        for candidate in self._starts.finditer(text, max(start - self.longest, 0), stop):
            at = candidate.start()
            found = self._longest_at(text, at)
            if (found and at + len(found) > start) or text[
                at : at + self.longest
            ] in self._prefixes:
                return True
        return False

    @cached_property
    def strips(self) -> bool:
        return any(token.lstrip or token.rstrip for token in self.tokens.values())

    @cached_property
    def _joined(self) -> bytes:
        return b"".join(text.encode() + END for text in self.tokens)

    def may_reach(self, left: str, right: str) -> bool:
        """Whether a token could end at or cross the place between two texts."""
        endings = ((left[-1] + right[0]).encode(), left.encode() + END)
        if any(ending in self._joined for ending in endings):
            return True
        return any(left[-length:] in self.tokens for length in self._lengths)

    def kernel(self) -> "kernels.Finder":
        rows = [(t.id, t.single_word, t.lstrip, t.rstrip) for t in self.tokens.values()]
        packed = array("I", chain.from_iterable(rows)).tobytes()
        sets = [kernels.CharSet(tables.chars(name).bounds) for name in ("whitespace", "word")]
        return kernels.Finder(Vocabulary.numbering(self.tokens).kernel, packed, *sets)
