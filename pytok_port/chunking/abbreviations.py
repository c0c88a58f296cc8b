"""Abbreviations, whose full stop need not end a sentence. `stop` is that full stop's index."""

import re

from pytok_port.unicode import tables

# A lone letter of these scripts can be a whole word, so it is not taken for an initial.
CJK_LETTERS = (
    tables.chars("p:han")
    | tables.chars("p:hiragana")
    | tables.chars("p:katakana")
    | tables.chars("p:hangul")
)
_LETTERS = tables.chars("p:l")
_MARKS = tables.chars("p:m")
_LONGEST = 12

# The last alternative is the number of a list item.
_NEVER_LAST = re.compile(
    r"(?:\b(?a:[eE]\.g|[iI]\.e|[cC]f|vs|viz|Mrs?|Ms|Dr|Prof|z\. ?B|d\. ?h|bzw)|^[ \t]*\d\d?)\Z",
    re.MULTILINE,
)
_MONTHS = "Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec"
_RANKS = (
    "Adm Brig Capt Cdr Cmdr Col Comdr Cpl Cpt Det Ens Gen Insp Lieut Lt Maj Pfc Pte Pvt Sgt Spc "
    "Supt"
)
_TITLES = (
    "Amb Assoc Asst Atty Br Cllr Drs Esq Fr Gov Hon Jr Messrs Mlle Mme Mmes Msgr Mx Pres Profs Rep "
    "Reps Rev Revd Rt Sec Sen Sens Sr St Ste"
)
_OTHERS = "Mt No Nr Fig Figs fig figs Eq eq Vol vol p pp al ca approx Inc Ltd Co Corp"
_SELDOM_LAST = frozenset(
    f"{_MONTHS} {_RANKS} {_MONTHS.upper()} {_RANKS.upper()} {_TITLES} {_OTHERS}".split()
)
# These are also whole words, so only a number after one makes it part of a date.
_IN_DATES = re.compile("May|Mon|Tues?|Wed|Thu(?:rs?)?|Fri|Sat|Sun")
_LAST_WORD = re.compile(r"(?<![\w'’])(?:[A-Za-z]+|(?P<dotted>[a-z]\.[a-z]))\Z")
# Hindi is often written with full stops, and most of its sentences end in one of these syllables.
_HINDI_VERBS = ("है", "हैं", "हो", "हूँ", "हूं", "था", "थी", "थीं", "थे")


def never_last(text: str, stop: int) -> bool:
    """Whether the word before the full stop never ends a sentence, as with "e.g." and "Mrs."."""
    return bool(_NEVER_LAST.search(text, max(stop - _LONGEST, 0), stop))


def seldom_last(text: str, stop: int, next_char: str) -> bool:
    """Whether it is an abbreviation or an initial that may still end one, as "Inc." may."""
    word = _LAST_WORD.search(text, max(stop - _LONGEST, 0), stop)
    if word and (word["dotted"] or word[0] in _SELDOM_LAST):
        return True
    if word and next_char.isdigit() and _IN_DATES.fullmatch(word[0]):
        return True
    return _is_initial(text, stop)


def _is_initial(text: str, stop: int) -> bool:
    """Whether a lone letter, with any combining marks, is a capital or of a script with no case."""
    start = stop - 1
    while start > 0 and text[start] in _MARKS:
        start -= 1
    if start < 0 or (letter := text[start]).islower():
        return False
    if letter not in _LETTERS or letter in CJK_LETTERS or text[start:stop] in _HINDI_VERBS:
        return False
    before = text[start - 1] if start else " "
    return before in CJK_LETTERS or not (before.isalnum() or before in _MARKS or before in "_'’°")
