"""Running a decoder on tokens that come a few at a time.

Each step of the decoder becomes one or more passes. A pass gives out what no later input can
change, and keeps the rest in its `Memory`, so no pass sees the same input twice. Up to a step that
joins the tokens, passes hand on whole tokens. After it they hand on pieces of the one text.

For ByteFallback, Fuse and a Replace of "ab" with "X":

    token     ByteFallback holds    Replace holds    given out
    "ca"                            "a"              "c"
    <0x62>    "b"                   "a"
    "d"                                              "Xd"
"""

import codecs
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pytok_port.components import decoders
from pytok_port.components.piece_decoder import PieceDecoder, text_of
from pytok_port.patterns.pattern import Pattern
from pytok_port.patterns.reach import consumed_sets
from pytok_port.text.byte_alphabet import from_byte_chars

_REPLACEMENT = "\ufffd"
# A lenient decoder bounds its memory: once a pass holds twice this many characters or tokens, the
# oldest are dropped, this many at a time. 60 has many divisors, so that a pattern which counts
# repeats, such as "a{3}", goes on matching at the same places.
_DROPPED_AT_ONCE = 60
# The text before an unfinished character is held until that character is complete. Every token may
# end inside a character, so the text is given out anyway once it is this long.
_MOST_WAITING_CHARS = 256


@dataclass
class Memory:
    """What a pass keeps between inputs. Each pass says what its `count` and `held` mean."""

    count: int = 0
    held: list[str] = field(default_factory=list)
    # The bytes of a character that may yet be completed.
    unfinished: bytes = b""


# A pass takes its memory, its input, and whether that input is the last.
_Pass = Callable[[Memory, list[str], bool], list[str]]


class IncrementalDecoder:
    """A decoder in mid-text, which starts from what `saved` gave, or else at the beginning.

    All its output together is that of `Decoder.decode`, unless it is `lenient`. Then a bad byte
    spoils no other byte, an unfinished character gives no text, and its memory is bounded.
    """

    def __init__(
        self, decoder: decoders.Decoder, saved: list[Any] | None = None, *, lenient: bool = False
    ) -> None:
        self._passes = _plan(decoder.steps(), lenient=lenient)
        if saved is None or len(saved) != len(self._passes):
            saved = [(0, [], b"")] * len(self._passes)
        self.memories = [Memory(count, list(held), rest) for count, held, rest in saved]

    def feed(self, tokens: list[str]) -> str:
        """Add tokens, and give the text that they settle."""
        return self._run(self.memories, tokens, final=False)

    def rest(self) -> str:
        """The text still to come if no token follows. This changes nothing."""
        copies = [Memory(m.count, list(m.held), m.unfinished) for m in self.memories]
        return self._run(copies, [], final=True)

    def saved(self) -> list[Any]:
        return [[memory.count, memory.held, memory.unfinished] for memory in self.memories]

    def resting(self) -> list[Any]:
        """What `saved` gives in the middle of a text, when no pass holds anything back."""
        return [[_resting_count(one), [], b""] for one in self._passes]

    def forget(self) -> None:
        """Drop the oldest input of the passes that could hold any amount. Call `rest` first."""
        for one, memory in zip(self._passes, self.memories, strict=True):
            if isinstance(one, partial) and one.func in _UNBOUNDED:
                excess = max(len(memory.held) // _DROPPED_AT_ONCE - 1, 0)
                del memory.held[: excess * _DROPPED_AT_ONCE]

    def _run(self, memories: list[Memory], items: list[str], *, final: bool) -> str:
        for one, memory in zip(self._passes, memories, strict=True):
            items = one(memory, items, final)
        return "".join(items)


def _resting_count(one: _Pass) -> int:
    if not isinstance(one, partial):
        return 0
    return one.args[0].start if one.func is _strip else int(one.func in (_each_token, _pieces))


def shared_length(one: str, other: str) -> int:
    """The number of characters that two texts start with alike."""
    differences = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _plan(steps: list[decoders.Decoder], *, lenient: bool) -> list[_Pass]:
    passes: list[_Pass] = []
    joined = False
    for index, step in enumerate(steps):
        if isinstance(step, decoders.Fuse):
            joined = True
        elif isinstance(step, decoders.ByteLevel) and (lenient or not joined):
            # In a joined text, one late character outside the alphabet changes all the others.
            passes.append(partial(_byte_level, lenient))
            joined = True
        elif joined:
            passes += _text_passes(step)
        else:
            passes.append(_token_pass(step, steps[index + 1 :], lenient=lenient))
    return passes


def _token_pass(step: decoders.Decoder, later: list[decoders.Decoder], *, lenient: bool) -> _Pass:
    joins_next = not later or isinstance(later[0], decoders.Fuse)
    match step:
        case decoders.BPEDecoder():
            return partial(_word_ends, step, joins_next)
        case decoders.PerToken():
            return partial(_each_token, step)
        case decoders.ByteFallback():
            # If a bad byte spoils no other, and no later step cares where a token ends, then a
            # whole character need not wait for the end of its run of byte tokens.
            ignore_ends = all(isinstance(one, decoders.Fuse | decoders.Strip) for one in later)
            return partial(_byte_runs, lenient, lenient and joins_next and ignore_ends)
        case PieceDecoder():
            return partial(_pieces, step, lenient)
        case decoders.CTC():
            return partial(_without_repeats, step)
    return partial(_hold_tokens, step)


def _text_passes(step: decoders.Decoder) -> list[_Pass]:
    replacements = step.replacements_alone()
    if replacements is not None and all(old for old, _ in replacements):
        return [partial(_replace_literal, old, new) for old, new in replacements]
    match step:
        case decoders.Strip():
            return [partial(_strip, step)]
        case decoders.ByteFallback():
            return [partial(_lone_byte, step)]
        case decoders.Replace() if (consumed := consumed_sets(step.pattern.tree)) is not None:

            def is_barrier(char: str) -> bool:
                return not any(char in chars for chars in consumed)

            return [partial(_replace_pattern, step.pattern, step.content, is_barrier)]
    return [partial(_hold_text, step)]


def _each_token(
    step: decoders.PerToken, memory: Memory, tokens: list[str], _final: bool
) -> list[str]:
    """`count` is 1 once the first token has passed."""
    decoded = []
    for token in tokens:
        decoded.append(step.decode_token(token, first=not memory.count, last=False))
        memory.count = 1
    return decoded


def _word_ends(
    step: decoders.BPEDecoder, joins_next: bool, memory: Memory, tokens: list[str], final: bool
) -> list[str]:
    """`held` is two endings of the latest token: for when another follows, and when none does."""
    decoded = []
    for token in tokens:
        decoded += memory.held[:1]
        inner = step.decode_token(token, first=False, last=False)
        last = step.decode_token(token, first=False, last=True)
        memory.held = [] if inner == last else [inner, last]
        if inner == last:
            decoded.append(inner)
        elif joins_next:
            shared = inner[: shared_length(inner, last)]
            decoded.append(shared)
            memory.held = [text[len(shared) :] for text in memory.held]
    return decoded + memory.held[1:] if final else decoded


def _without_repeats(
    step: decoders.CTC, memory: Memory, tokens: list[str], _final: bool
) -> list[str]:
    """`held` is the token before."""
    decoded = []
    for token in tokens:
        if [token] != memory.held:
            decoded += step.apply([token])
        memory.held = [token]
    return decoded


def _read_utf8(data: bytes, errors: str) -> tuple[str, bytes]:
    """The text of `data`, and the bytes at its end that more bytes could make a character."""
    text, used = codecs.utf_8_decode(data, errors, False)
    # Python also waits after the first two bytes of a surrogate, which nothing can complete.
    if data[used:] >= b"\xed\xa0" and data[used] == b"\xed"[0]:
        return data.decode(errors=errors), b""
    return text, data[used:]


def _byte_level(lenient: bool, memory: Memory, tokens: list[str], final: bool) -> list[str]:
    """`held` is the text that came with an unfinished character, and waits for it."""
    data = memory.unfinished + b"".join(map(from_byte_chars, tokens))
    waiting = "".join(memory.held)
    if final and not lenient:
        return [waiting + data.decode(errors="replace")]
    text, memory.unfinished = _read_utf8(data, "replace")
    text = waiting + text
    waits = memory.unfinished and _REPLACEMENT not in text and len(text) < _MOST_WAITING_CHARS
    memory.held = [text] if waits else []
    return [] if waits else [text]


def _byte_runs(
    lenient: bool, eager: bool, memory: Memory, tokens: list[str], final: bool
) -> list[str]:
    """`held` is the characters of this run of byte tokens. `count` is 1 after a bad byte in it."""
    decoded: list[str] = []

    def end_run(bad_bytes: int) -> None:
        text = "".join(memory.held)
        if bad_bytes and not lenient:
            # One bad byte turns every byte of its run of byte tokens into U+FFFD.
            bad_bytes += len(text.encode())
        elif text:
            decoded.append(text)
        decoded.extend(_REPLACEMENT * bad_bytes)
        memory.held = []

    for token in tokens:
        byte = decoders.byte_of(token)
        if not byte:
            end_run(len(memory.unfinished))
            memory.count, memory.unfinished = 0, b""
            decoded.append(token)
        elif memory.count:
            decoded.append(_REPLACEMENT)
        else:
            text, memory.unfinished = _read_utf8(memory.unfinished + byte, "surrogateescape")
            for char in text:
                if not "\udc80" <= char <= "\udcff":
                    memory.held.append(char)
                elif lenient:
                    end_run(1)
                else:
                    memory.count = 1
                    break
            if memory.count:
                end_run(len(text.encode(errors="surrogateescape") + memory.unfinished))
                memory.unfinished = b""
    if final or eager:
        end_run(0 if lenient else len(memory.unfinished))
    return decoded


def _pieces(
    step: PieceDecoder, lenient: bool, memory: Memory, tokens: list[str], final: bool
) -> list[str]:
    """`count` is 1 after the text's start. `held` is text that a denormalization rule may match."""
    decoded, at_start = step.join(tokens, at_start=not memory.count)
    memory.count = int(not at_start)
    data = memory.unfinished + decoded
    memory.unfinished = b"" if final and not lenient else _read_utf8(data, "replace")[1]
    text, waiting = "".join(memory.held) + text_of(data.removesuffix(memory.unfinished)), ""
    if step.denormalizer and not final:
        text, waiting = step.denormalizer.split_settled(text)
    memory.held = list(waiting)
    return [step.denormalize(text)]


def _hold_tokens(
    step: decoders.Decoder, memory: Memory, tokens: list[str], final: bool
) -> list[str]:
    memory.held += tokens
    return step.apply(memory.held) if final else []


def _hold_text(step: decoders.Decoder, memory: Memory, pieces: list[str], final: bool) -> list[str]:
    memory.held += "".join(pieces)
    return step.apply(["".join(memory.held)]) if final else []


def _replace_literal(
    old: str, new: str, memory: Memory, pieces: list[str], final: bool
) -> list[str]:
    """`held` is the end of the text, if a match may start there."""
    *before, tail = "".join(memory.held + pieces).split(old)
    starts = range(max(len(tail) - len(old) + 1, 0), 0 if final else len(tail))
    held_from = next((start for start in starts if old.startswith(tail[start:])), len(tail))
    memory.held = list(tail[held_from:])
    return [new.join([*before, tail[:held_from]])]


def _replace_pattern(
    pattern: Pattern,
    content: str,
    is_barrier: Callable[[str], bool],
    memory: Memory,
    pieces: list[str],
    final: bool,
) -> list[str]:
    """Replaces up to the last barrier, which is a character that no match can contain.

    `held` is the text from that barrier on, as a pattern may look back at it. `count` is 1 if
    there was one, and so the first character is already out.
    """
    chars = list("".join(pieces))
    stops = (stop for stop in range(len(chars), 0, -1) if is_barrier(chars[stop - 1]))
    stop = len(chars) if final else next(stops, 0)
    if not stop and not final:
        memory.held += chars
        return []
    text = pattern.replace("".join(memory.held + chars[:stop]), content)[memory.count :]
    memory.count, memory.held = 1, chars[stop - 1 :]
    return [text]


def _strip(step: decoders.Strip, memory: Memory, pieces: list[str], _final: bool) -> list[str]:
    """`count` is how much of `start` is used up. `held` is stripped if the text ends here."""
    text = "".join(memory.held + pieces)
    leading = min(step.start - memory.count, len(text) - len(text.lstrip(step.content)))
    text = text[leading:]
    memory.count = step.start if text else memory.count + leading
    held_from = max(len(text) - step.stop, len(text.rstrip(step.content)))
    memory.held = list(text[held_from:])
    return [text[:held_from]]


def _lone_byte(
    step: decoders.ByteFallback, memory: Memory, pieces: list[str], final: bool
) -> list[str]:
    """A joined text is a byte only if all of it is like <0x0A>. `count` is 1 once it can't be."""
    if memory.count:
        return pieces
    text = "".join(memory.held + pieces)
    if final:
        return step.apply([text])
    if decoders.byte_of(text + "<0x00>"[len(text) :]):
        memory.held = list(text)
        return []
    memory.count, memory.held = 1, []
    return [text]


_UNBOUNDED = (_byte_runs, _hold_tokens, _hold_text, _replace_pattern)
