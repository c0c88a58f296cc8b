"""Finding out whether `kernels.stages.word_masks` can split by a pattern, and with which rules.

The masks compute one *model pattern*, which has a few options and knows characters only by their
*character role*. How a real pattern is written doesn't matter: its automaton is asked for the
options, and each of its classes of characters gets the first role with which both patterns provably
give the same matches. For o200k's pattern:

    a-z       LETTER
    A-Z       CAPITAL   as LETTER, "aB" would be one match
    '         ENDING    as SYMBOL, "it's" would be two
    U+0301    MARK      as LETTER, it would not go on a run of symbols

A class that fits no role is `UNSURE`, and the automaton matches the text around it.
"""

import string
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from pytok_port.patterns.automaton import DEAD, START, Automaton, build_automaton
from pytok_port.patterns.syntax import parse


class Role(IntEnum):
    """What a character is to the masks, numbered as in the kernels' layouts.pxd."""

    LETTER = 0
    DIGIT = 1
    SYMBOL = 2
    # A symbol such that the automaton checks each match that starts with it.
    APOSTROPHE = 3
    SPACE = 4
    NEWLINE = 5
    OTHER_BLANK = 6
    UNSURE = 7
    # A letter that starts a word after a letter of another role.
    CAPITAL = 8
    # A symbol that is unsure after a line break.
    SLASH = 9
    # A letter after which a capital is unsure, and one that is also unsure itself after a symbol.
    CASELESS = 10
    MARK = 11
    # An apostrophe such that the automaton also checks a word before it. Masks have none of it.
    ENDING = 12


class Options(NamedTuple):
    # The most digits that a match has, or 0 if there is no bound.
    most_digits: int
    # Whether line breaks end a match, and any other whitespace may lead a word.
    minds_lines: bool
    # Whether a run of symbols takes the line breaks after it.
    takes_newlines: bool
    # Whether a symbol at a match's start takes the word after it: always, or only within ASCII.
    symbol_leads: bool
    leads_in_ascii_only: bool

    def model(self) -> str:
        """The pattern that the masks compute, in the characters of `_STAND_INS`."""
        word, digits = "(?:[AÉ]*[aé]+|[AÉ]+)", f"1{{1,{self.most_digits or ''}}}"
        blanks = r"\s+(?!\S)|\s+"
        led = "[!¡]" + word if self.symbol_leads else "!(?:A*a+|A+)"
        first = f"{led}|" * (self.symbol_leads or self.leads_in_ascii_only)
        if not self.minds_lines:
            return f"{first} ?{word}| ?{digits}| ?[!¡]+|{blanks}"
        symbols = " ?[!¡]+" + r"\n*" * self.takes_newlines
        return rf"{first}[ \t]?{word}|{digits}|{symbols}|\s*\n+|{blanks}"


class Rules(NamedTuple):
    options: Options
    # The role of each of the automaton's classes: for its ASCII characters, and for its others.
    ascii_roles: bytes
    wide_roles: bytes
    has_endings: bool


# The roles to try in order, each with its character in the model. Masks take whitespace and
# apostrophes to be one byte long, so a character beyond ASCII can't have those roles.
_STAND_INS = {
    False: {
        Role.LETTER: "a",
        Role.CAPITAL: "A",
        Role.SPACE: " ",
        Role.NEWLINE: "\n",
        Role.OTHER_BLANK: "\t",
        Role.DIGIT: "1",
        **dict.fromkeys([Role.SYMBOL, Role.SLASH, Role.APOSTROPHE, Role.ENDING], "!"),
    },
    True: {
        Role.LETTER: "é",
        Role.CAPITAL: "É",
        Role.SYMBOL: "¡",
        Role.DIGIT: "1",
        **dict.fromkeys([Role.CASELESS, Role.MARK], "é"),
    },
}
_LETTERS = (Role.LETTER, Role.CAPITAL, Role.CASELESS, Role.MARK)
_SYMBOLS = (Role.SYMBOL, Role.SLASH, Role.APOSTROPHE, Role.ENDING)
_BLANKS = (Role.SPACE, Role.NEWLINE, Role.OTHER_BLANK)
# The neighbours at which the masks stop, and at which they have the automaton check a word.
_UNSURE_PAIRS = {
    (Role.CASELESS, Role.CAPITAL),
    (Role.MARK, Role.CAPITAL),
    (Role.NEWLINE, Role.SLASH),
    *((symbol, Role.MARK) for symbol in _SYMBOLS),
    *((letter, Role.ENDING) for letter in _LETTERS),
}
# These characters must have their natural roles, which the roles of all the others then go by.
_ANCHORS = {"a": Role.LETTER, " ": Role.SPACE, "\n": Role.NEWLINE, ".": Role.SYMBOL}
_MOST_DIGITS = 8

# Both automata's states, whether their last matches end at the same place, and the last role.
_Place = tuple[int, int, bool, Role]
# A class of the real automaton, that of its stand-in in the model, and its role.
_Input = tuple[int, int, Role]


class _Proof:
    """Runs both automata side by side on all texts of the classes that have a role so far."""

    def __init__(self, real: Automaton, model: Automaton) -> None:
        self._real, self._model = real, model
        self._inputs: list[_Input] = []
        self._places: set[_Place] = {(START, START, True, Role.UNSURE)}

    def admits(self, kind: int, stand_in: str, role: Role) -> bool:
        """Give a class a role, unless the two patterns could then end a match apart."""
        new = kind, self._model.class_of[ord(stand_in)], role
        inputs, places = [*self._inputs, new], set(self._places)
        pending = [(place, new) for place in places]
        while pending:
            (real, model, agree, last), (kind, model_kind, role) = pending.pop()
            is_checked = model == START and role in (Role.APOSTROPHE, Role.ENDING)
            if is_checked or (last, role) in _UNSURE_PAIRS:
                continue
            agree = self._agree(real, kind, model, model_kind, agree)
            real, model = self._real.moves[real][kind], self._model.moves[model][model_kind]
            if model == DEAD:
                # The masks look no further, so the real pattern must be done too.
                if not agree or real != DEAD:
                    return False
            elif (place := (real, model, agree, role)) not in places:
                # The automaton takes any whitespace at a text's end.
                if role not in _BLANKS and not self._agree(real, -1, model, -1, agree):
                    return False
                places.add(place)
                pending += [(place, each) for each in inputs]
        self._inputs, self._places = inputs, places
        return True

    def _agree(self, real: int, kind: int, model: int, model_kind: int, so_far: bool) -> bool:
        ends = self._real.accepts[real][kind], self._model.accepts[model][model_kind]
        return all(ends) if any(ends) else so_far


@cache
def _model_automaton(options: Options) -> Automaton | None:
    return build_automaton(parse(options.model()))


def _match_length(automaton: Automaton, text: str) -> int:
    state, length = START, 0
    for position, kind in enumerate([*(automaton.class_of[ord(char)] for char in text), -1]):
        length = position if automaton.accepts[state][kind] else length
        state = automaton.moves[state][kind]
    return length


def _guessed_options(automaton: Automaton) -> Options:
    """A wrong guess is harmless, as the proof then finds too few roles."""
    digits = _match_length(automaton, "1" * (_MOST_DIGITS + 1))
    minds_lines, takes_newlines, leads, leads_wide = (
        _match_length(automaton, text) == 2 for text in ("\ta", ".\n", ".a", ".é")
    )
    bound = digits if digits <= _MOST_DIGITS else 0
    return Options(
        bound, minds_lines, takes_newlines and minds_lines, leads_wide, leads > leads_wide
    )


def derive(automaton: Automaton) -> Rules | None:
    """The rules with which the masks give this automaton's matches, if there are useful ones."""
    options = _guessed_options(automaton)
    model = _model_automaton(options) if _match_length(automaton, "ab.") == 2 else None
    if model is None:
        return None
    proof, class_of = _Proof(automaton, model), automaton.class_of
    count = len(automaton.moves[0]) - 1

    def role_of(kind: int, *, is_wide: bool) -> Role:
        for role, stand_in in _STAND_INS[is_wide].items():
            # Masks count digits by their bytes.
            is_miscounted = role == Role.DIGIT and is_wide and options.most_digits
            if not is_miscounted and proof.admits(kind, stand_in, role):
                return role
        return Role.UNSURE

    ascii_roles, wide_roles = [Role.UNSURE] * count, [Role.UNSURE] * count
    for char, role in _ANCHORS.items():
        if not proof.admits(kind := class_of[ord(char)], _STAND_INS[False][role], role):
            return None
        ascii_roles[kind] = role
    # Of two classes that can't both have their roles, the first wins, so letters go first.
    for kind in dict.fromkeys(class_of[c] for c in (*string.ascii_letters.encode(), *range(0x80))):
        if ascii_roles[kind] == Role.UNSURE:
            ascii_roles[kind] = role_of(kind, is_wide=False)
    for kind in range(count):
        if class_of.find(kind, 0x80) >= 0:
            wide_roles[kind] = role_of(kind, is_wide=True)
    merged = bytes(Role.APOSTROPHE if role == Role.ENDING else role for role in ascii_roles)
    return Rules(options, merged, bytes(wide_roles), Role.ENDING in ascii_roles)
