"""The patterns that `kernels.word_masks` can split by, and the rules that each follows.

A pattern counts only if it is written just so. Any other runs on its automaton alone.
"""

from enum import IntEnum
from typing import NamedTuple

from pytok_port.patterns.automaton import Automaton
from pytok_port.patterns.syntax import parse
from pytok_port.unicode.charset import CharSet


class Role(IntEnum):
    """What a character is to the rules, numbered as in the kernels' layouts.pxd."""

    LETTER = 0
    DIGIT = 1
    SYMBOL = 2
    APOSTROPHE = 3
    SPACE = 4
    NEWLINE = 5
    OTHER_BLANK = 6
    UNSURE = 7


class Rules(NamedTuple):
    """`kernels.word_masks.MaskedSplit` describes the options."""

    # A character has the role of the first of these classes that it is in, or else `UNSURE`.
    classes: dict[Role, str]
    most_digits: int = 0
    symbol_leads: bool = False
    leads_in_ascii_only: bool = False
    minds_lines: bool = False

    def roles(self, automaton: Automaton) -> bytes:
        """The role of each of the automaton's kinds of character."""
        sets = {role: parse(source) for role, source in self.classes.items()}

        def role_of(char: str) -> Role:
            found = (r for r, chars in sets.items() if isinstance(chars, CharSet) and char in chars)
            return next(found, Role.UNSURE)

        kinds = range(len(automaton.moves[0]) - 1)
        return bytes(role_of(chr(automaton.class_of.index(kind))) for kind in kinds)


GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_QWEN_PATTERN = _LLAMA3_PATTERN.replace("{1,3}", "")
_DEEPSEEK_PATTERN = (
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+"""
    "|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*"
    "|\\s*[\r\n]+|\\s+(?!\\S)|\\s+"
)

_BLANKS = {Role.SPACE: "[ ]", Role.NEWLINE: r"[\r\n]", Role.OTHER_BLANK: r"\s"}
_WITH_CONTRACTIONS = _BLANKS | {
    Role.APOSTROPHE: "[']",
    Role.LETTER: r"\p{L}",
    Role.DIGIT: r"\p{N}",
    Role.SYMBOL: r"\S",
}
_WITHOUT_DIGITS = _BLANKS | {Role.LETTER: r"[\p{L}\p{M}]", Role.SYMBOL: r"[\p{P}\p{S}]"}

RULES = {
    GPT2_PATTERN: Rules(_WITH_CONTRACTIONS),
    _LLAMA3_PATTERN: Rules(_WITH_CONTRACTIONS, 3, symbol_leads=True, minds_lines=True),
    _QWEN_PATTERN: Rules(_WITH_CONTRACTIONS, 1, symbol_leads=True, minds_lines=True),
    _DEEPSEEK_PATTERN: Rules(_WITHOUT_DIGITS, leads_in_ascii_only=True, minds_lines=True),
}
