"""The patterns that several formats name without holding them, and the pieces they are made of.

All are in Oniguruma's syntax. Each is a list of alternatives, which split "I'll pay 1234!" so:

    LLAMA3   I | 'll | ␣pay | ␣ | 123 | 4 | !
    QWEN2    I | 'll | ␣pay | ␣ | 1 | 2 | 3 | 4 | !
    O200K    I'll | ␣pay | ␣ | 123 | 4 | !
"""

CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
# The one character, usually a space, that a word may take from before its letters.
LEAD = r"[^\r\n\p{L}\p{N}]?"
LETTERS = rf"{LEAD}\p{{L}}+"
DIGIT, DIGITS = r"\p{N}", r"\p{N}{1,3}"
SIGNS = r" ?[^\s\p{L}\p{N}]+"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"

_UPPER, _LOWER = r"\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}", r"\p{Ll}\p{Lm}\p{Lo}\p{M}"


def by_case(ending: str = "", without: str = "") -> str:
    """Words that end where a capital follows a small letter.

    `ending` is a pattern that follows each word, and `without` narrows both classes of letters.
    """
    upper, lower = f"[{_UPPER}{without}]", f"[{_LOWER}{without}]"
    return f"{LEAD}{upper}*{lower}+{ending}|{LEAD}{upper}+{lower}*{ending}"


LLAMA3 = rf"{CONTRACTION}|{LETTERS}|{DIGITS}|{SIGNS}[\r\n]*|{SPACES}"
QWEN2 = rf"{CONTRACTION}|{LETTERS}|{DIGIT}|{SIGNS}[\r\n]*|{SPACES}"
O200K = rf"{by_case(CONTRACTION + '?')}|{DIGITS}|{SIGNS}[\r\n/]*|{SPACES}"
TEKKEN = rf"{by_case()}|{DIGIT}|{SIGNS}[\r\n/]*|{SPACES}"
