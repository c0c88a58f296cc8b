"""A parser for Oniguruma's Ruby syntax. What it can't translate, it refuses by name."""

import re
from typing import Literal, NoReturn

from pytok_port.errors import TokenizerError
from pytok_port.patterns import classes
from pytok_port.patterns.tree import Backreference, Concat, Either, Group, Node, Repeat
from pytok_port.unicode import tables
from pytok_port.unicode.charset import ANY, CODE_POINTS, CharSet

_MAX_DEPTH = 32
_MAX_REPEAT = 100_000
_NEWLINE = CharSet.of("\n")
_TEXT_START = Group("(?<!", ANY)
_TEXT_END = Group("(?!", ANY)
_LINE_START = Either((_TEXT_START, Concat((Group("(?<=", _NEWLINE), Group("(?=", ANY)))))
_LINE_END = Group("(?!", ~_NEWLINE)
_ANCHORS = {
    "A": _TEXT_START,
    "z": _TEXT_END,
    "Z": Group("(?=", Concat((Repeat(_NEWLINE, 0, 1), _TEXT_END))),
}
_CONTROLS = dict(zip("tnrfvae", "\t\n\r\f\v\a\x1b", strict=True))
_QUANTIFIERS = {"*": (0, None), "+": (1, None), "?": (0, 1)}


def parse(source: str) -> Node:
    parser = _Parser(source)
    tree = parser.alternatives("")
    if not parser.done():
        parser.fail("unmatched )")
    if parser.highest_reference > len(parser.groups):
        parser.fail(f"no group {parser.highest_reference} to refer back to")
    return tree


def _word_boundary() -> Node:
    word = tables.chars("escape:w")
    ending = Concat((Group("(?<=", word), Group("(?!", word)))
    return Either((ending, Concat((Group("(?<!", word), Group("(?=", word)))))


class _Parser:
    def __init__(self, source: str) -> None:
        self.source = source
        self.position = 0
        self.depth = 0
        self.groups: list[str | None] = []
        self.highest_reference = 0

    def fail(self, problem: str) -> NoReturn:
        raise TokenizerError(f"{problem} at position {self.position} of the pattern")

    def done(self) -> bool:
        return self.position == len(self.source)

    def take(self, expected: str) -> re.Match[str] | None:
        match = re.compile(expected, re.ASCII | re.DOTALL).match(self.source, self.position)
        if match:
            self.position = match.end()
        return match

    def next_char(self) -> str:
        if self.done():
            self.fail("unexpected end")
        self.position += 1
        return self.source[self.position - 1]

    def descend(self, levels: int = 1) -> None:
        self.depth += levels
        if self.depth > _MAX_DEPTH:
            self.fail(f"nesting deeper than {_MAX_DEPTH}")

    def alternatives(self, flags: str) -> Node:
        self.descend()
        options = [self.sequence(flags)]
        while self.take(r"\|"):
            options.append(self.sequence(flags))
        self.descend(-1)
        return options[0] if len(options) == 1 else Either(tuple(options))

    def sequence(self, flags: str) -> Node:
        items: list[Node] = []
        while self.skip_comments(flags) not in ("", "|", ")"):
            if switch := self.take(r"\(\?([imx]*)-?([imx]*)\)"):
                # The switch opens a group that runs to the end of the enclosing one.
                items.append(self.alternatives(_switched(flags, switch)))
            else:
                items.append(self.quantified(self.atom(flags), flags))
        return items[0] if len(items) == 1 else Concat(tuple(items))

    def skip_comments(self, flags: str) -> str:
        """Move to the next character that counts, and return it."""
        self.take(r"(?:\(\?#[^)]*\)|\s|#[^\n]*)*" if "x" in flags else r"(?:\(\?#[^)]*\))*")
        return self.source[self.position : self.position + 1]

    def quantified(self, item: Node, flags: str) -> Node:
        depth = self.depth
        while self.skip_comments(flags):
            mode: Literal["greedy", "lazy", "possessive"] = "greedy"
            if sign := self.take(r"([*+?])([?+]?)"):
                least, most = _QUANTIFIERS[sign[1]]
                mode = "lazy" if sign[2] == "?" else "possessive" if sign[2] else mode
            elif span := self.take(r"\{(?=,?\d)(\d{0,9})(,?)(\d{0,9})\}"):
                least = int(span[1] or 0)
                most = int(span[3]) if span[3] else None if span[2] else least
                # After {n} a ? means optional, and after any interval a + repeats again.
                mode = "lazy" if span[2] and self.take(r"\?") else mode
            else:
                break
            if max(least, most or 0) > _MAX_REPEAT or (most is not None and most < least):
                self.fail("unsupported repeat count")
            self.descend()
            item = Repeat(item, least, most, mode)
        self.depth = depth
        return item

    def atom(self, flags: str) -> Node:
        match char := self.next_char():
            case "(":
                return self.group(flags)
            case "[":
                return self.brackets(flags)
            case ".":
                return ANY if "m" in flags else ~_NEWLINE
            case "^" | "$":
                return _LINE_START if char == "^" else _LINE_END
            case "*" | "+" | "?":
                self.fail("nothing to repeat")
        found = self.escape(flags) if char == "\\" else char
        if not isinstance(found, str):
            return found
        return classes.char_in_any_case(found) if "i" in flags else CharSet.of(found)

    def group(self, flags: str) -> Node:
        opener = None
        if switch := self.take(r"\?([imx]*)-?([imx]*):"):
            flags = _switched(flags, switch)
        elif kind := self.take(r"\?(?:<?[=!]|>)"):
            opener = "(" + kind[0]
        elif capture := self.take(r"\?[<'](\w+)[>']|(?!\?)"):
            self.groups.append(capture[1])
            opener = "("
        else:
            self.fail(f"unsupported group ({self.source[self.position : self.position + 2]}")
        item = self.alternatives(flags)
        if not self.take(r"\)"):
            self.fail("missing )")
        return Group(opener, item) if opener else item

    def escape(self, flags: str) -> Node | str:
        if anchor := self.take("[AzZ]"):
            return _ANCHORS[anchor[0]]
        if boundary := self.take("[bB]"):
            return _word_boundary() if boundary[0] == "b" else Group("(?!", _word_boundary())
        if reference := self.take(r"([1-9])(?!\d)|k[<'](\w{1,64})[>']"):
            name = reference[1] or reference[2]
            if not (int(name) if name.isdigit() else name in self.groups):
                self.fail(f"no group {name} to refer back to")
            number = int(name) if name.isdigit() else self.groups.index(name) + 1
            self.highest_reference = max(self.highest_reference, number)
            return Backreference(number, "i" in flags)
        return self.escaped_chars(in_brackets=False)

    def escaped_chars(self, *, in_brackets: bool) -> CharSet | str:
        if found := self.take(r"([pP])\{([^}]*)\}"):
            chars = classes.named("p", found[2])
            if chars is None:
                self.fail(f"unsupported property \\{found[0]}")
            return ~chars if found[1] == "P" else chars
        if found := self.take(r"(?i:x\{([\da-f]{1,8})\}|x([0-7][\da-f])|u([\da-f]{4}))"):
            code = int(found[1] or found[2] or found[3], 16)
            if code >= CODE_POINTS:
                self.fail(f"no such character as \\{found[0]}")
            return chr(code)
        if found := self.take(r"0[0-7]{0,2}|1[0-7]{2}"):
            return chr(int(found[0], 8))
        char = self.next_char()
        if char in _CONTROLS or char == "b":
            return _CONTROLS.get(char, "\b")
        if not (char.isascii() and char.isalnum()):
            return char
        chars = classes.shorthand(char, in_brackets=in_brackets)
        if chars is None:
            self.fail(f"unsupported escape \\{char}")
        return chars

    def brackets(self, flags: str) -> CharSet:
        self.descend()
        negated = self.take(r"\^")
        chars = self.members(CharSet.of("]" if self.take(r"\]") else ""))
        while self.take("&&"):
            chars &= self.members(CharSet())
        self.next_char()
        self.descend(-1)
        chars = classes.in_any_case(chars) if "i" in flags else chars
        return ~chars if negated else chars

    def members(self, chars: CharSet) -> CharSet:
        ranges = list(chars.ranges())
        while not self.source.startswith(("]", "&&"), self.position):
            first = last = self.member()
            if isinstance(first, CharSet):
                ranges += first.ranges()
                continue
            if self.take(r"-(?![\]\[]|&&)"):
                last = self.member()
            if not isinstance(last, str) or last < first:
                self.fail("bad range in a character class")
            ranges.append((ord(first), ord(last) + 1))
        return CharSet.of_ranges(ranges)

    def member(self) -> CharSet | str:
        if posix := self.take(r"\[:(\^?[a-z]+):\]"):
            chars = classes.named("posix", posix[1])
            if chars is None:
                self.fail(f"unsupported class {posix[0]}")
            return chars
        char = self.next_char()
        if char == "[":
            return self.brackets("")
        return self.escaped_chars(in_brackets=True) if char == "\\" else char


def _switched(flags: str, switch: re.Match[str]) -> str:
    return "".join(set(flags + switch[1]) - set(switch[2]))
