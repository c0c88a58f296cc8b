"""Write pytok_port/unicode/tables.txt by asking the reference about every code point.

The reference mixes several Unicode versions and Python's own differs by release, so no
installed database gives its results. Run this again only when the reference changes.
"""

import sys
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path

import regex
from regex import _regex
from tokenizers import Regex, normalizers, pre_tokenizers

TARGET = Path(__file__).parent.parent / "pytok_port/unicode/tables.txt"
CHARS = [chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code <= 0xDFFF]
EVERYTHING = "".join(CHARS)
HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)
POSIX_CLASSES = (
    "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit"
)
BINARY_PROPERTIES = """Any Assigned Alphabetic Cased Dash Default_Ignorable_Code_Point Diacritic
    Emoji Emoji_Component Emoji_Modifier Emoji_Modifier_Base Emoji_Presentation
    Extended_Pictographic Hex_Digit ID_Continue ID_Start Ideographic Lowercase Math Quotation_Mark
    Regional_Indicator Sentence_Terminal Terminal_Punctuation Unified_Ideograph Uppercase
    Variation_Selector White_Space XID_Continue XID_Start"""
GRAPHEME_CLASSES = {
    "control": r"[\p{GCB=Control}\r\n]",
    "extend": r"\p{GCB=Extend}",
    "spacing_mark": r"\p{GCB=SpacingMark}",
    "prepend": r"\p{GCB=Prepend}",
    "regional": r"\p{GCB=Regional_Indicator}",
    "pictographic": r"\p{Extended_Pictographic}",
    "consonant": r"\p{InCB=Consonant}",
    "linker": r"\p{InCB=Linker}",
    "conjunct_extend": r"\p{InCB=Extend}",
    **{name.lower(): rf"\p{{GCB={name}}}" for name in ("L", "V", "T", "LV", "LVT")},
}
SENTENCE_CLASSES = {
    "full_stop": r"\p{SB=ATerm}",
    "terminal": r"[\p{SB=ATerm}\p{SB=STerm}]",
    "close": r"\p{SB=Close}",
    "continue": r"\p{SB=SContinue}",
}


def ranges(chars: Iterable[str]) -> str:
    codes = sorted(map(ord, chars))
    runs = [
        [code for _, code in run] for _, run in groupby(enumerate(codes), lambda p: p[1] - p[0])
    ]
    return " ".join(f"{run[0]:X}-{run[-1]:X}" for run in runs)


def mapping(pairs: Iterable[tuple[str, str]]) -> str:
    def hexes(text: str) -> str:
        return ",".join(f"{ord(char):X}" for char in text)

    return " ".join(f"{hexes(key)}={hexes(value)}" for key, value in pairs)


def changed_by(normalize: Callable[[str], str]) -> dict[str, str]:
    return {char: result for char in CHARS if (result := normalize(char)) != char}


def matched_by(pattern: str, text: str = EVERYTHING) -> str:
    splitter = pre_tokenizers.Split(Regex(pattern), "removed", invert=True)
    return "".join(piece for piece, _ in splitter.pre_tokenize_str(text))


def splitting(splitter: pre_tokenizers.PreTokenizer, neighbour: str, pieces: int) -> set[str]:
    split = splitter.pre_tokenize_str
    return {char for char in CHARS if len(split(neighbour + char + neighbour)) == pieces}


def pattern_classes() -> Iterator[tuple[str, str]]:
    """Oniguruma's properties. A name whose table came earlier is written as `@that name`."""
    known = _regex.get_properties()  # type: ignore[attr-defined]
    names = [*known["GC"][1], *known["SCRIPT"][1], *f"{POSIX_CLASSES} {BINARY_PROPERTIES}".split()]
    patterns = {f"p:{name.lower().replace('_', '')}": rf"\p{{{name}}}" for name in names}
    patterns |= {f"posix:{name}": f"[[:{name}:]]" for name in POSIX_CLASSES.split()}
    patterns |= {"escape:w": r"\w", "escape:[w]": r"[\w]"}
    first_with: dict[str, str] = {}
    for name, pattern in patterns.items():
        try:
            others = normalizers.Replace(Regex(f"(?:(?!{pattern})(?m:.)){{1,999}}"), "")
        except Exception:  # noqa: BLE001, S112 - all that it raises for an unknown property
            continue
        table = ranges(others.normalize_str(EVERYTHING))
        yield name, f"@{first_with[table]}" if table in first_with else table
        first_with.setdefault(table, name)


def case_groups() -> Iterator[tuple[str, str]]:
    cased = "".join(regex.findall(r"[\p{Cased}\p{CWCF}]", EVERYTHING))
    spaced = " ".join(cased)
    groups = {matched_by(rf"(?i)\x{{{ord(char):X}}}", spaced) for char in cased}
    yield (
        "case_groups",
        mapping((group[0], group[1:]) for group in sorted(groups) if len(group) > 1),
    )


def component_classes() -> Iterator[tuple[str, str]]:
    def bert(**on: bool) -> dict[str, str]:
        steps = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")
        options = dict.fromkeys(steps, False) | on
        return changed_by(normalizers.BertNormalizer(**options).normalize_str)

    whitespace = splitting(pre_tokenizers.WhitespaceSplit(), "a", 2)
    nfd = changed_by(normalizers.NFD().normalize_str)
    yield "whitespace", ranges(whitespace)
    yield "word", ranges(splitting(pre_tokenizers.Whitespace(), "a", 1))
    yield "numeric", ranges(splitting(pre_tokenizers.Digits(), "a", 3))
    yield "punctuation", ranges(splitting(pre_tokenizers.Punctuation(), "a", 3))
    yield "marks", ranges(changed_by(normalizers.StripAccents().normalize_str))
    yield "bert_dropped", ranges(char for char, kept in bert(clean_text=True).items() if not kept)
    yield "bert_chinese", ranges(bert(handle_chinese_chars=True))
    yield "bert_accents", ranges(bert(strip_accents=True).keys() - nfd.keys())
    yield "lowercase", mapping(changed_by(normalizers.Lowercase().normalize_str).items())
    yield "nmt", mapping(changed_by(normalizers.Nmt().normalize_str).items())


def normal_forms() -> Iterator[tuple[str, str]]:
    nfd, nfc = normalizers.NFD().normalize_str, normalizers.NFC().normalize_str
    canonical = {c: d for c, d in changed_by(nfd).items() if ord(c) not in HANGUL_SYLLABLES}
    compatible = changed_by(normalizers.NFKD().normalize_str)
    yield "canonical", mapping(canonical.items())
    yield "compatible", mapping((c, d) for c, d in compatible.items() if d != nfd(c))

    def reorders(char: str) -> bool:
        lowest, highest = "\u0334", "\u0345"
        return any(nfd(pair) != pair for pair in (char + lowest, highest + char))

    marks = [c for c in CHARS if unicodedata.combining(c) and c not in canonical and reorders(c)]
    yield "combining_class", mapping((char, chr(unicodedata.combining(char))) for char in marks)

    def parts(char: str) -> str:
        return "".join(chr(int(code, 16)) for code in unicodedata.decomposition(char).split())

    yield "composition", mapping((parts(char), char) for char in canonical if nfc(char) == char)


def scripts() -> Iterator[tuple[str, str]]:
    splitter = pre_tokenizers.UnicodeScripts()
    neutral = splitting(splitter, "a", 1) & splitting(splitter, "\u03b1", 1)
    yield "script_neutral", ranges(neutral)
    members: dict[str, list[str]] = defaultdict(list)
    for run, _ in splitter.pre_tokenize_str("".join(c for c in CHARS if c not in neutral)):
        alike = (c for c in members if len(splitter.pre_tokenize_str(c + run[0])) == 1)
        members[next(alike, run[0])].extend(run)
    for first, chars in members.items():
        yield f"script:{ord(first):X}", ranges(chars)


def segment_classes() -> Iterator[tuple[str, str]]:
    """The reference exposes no segmenter, so these come from `regex` at the same Unicode, 17."""
    if regex.match(r"\p{Cn}", "\U00010940") or not regex.match(r"\p{Cn}", "\U00011df0"):
        sys.exit("the grapheme and sentence tables need a release of regex that is at Unicode 17")
    for segment, classes in (("grapheme", GRAPHEME_CLASSES), ("sentence", SENTENCE_CLASSES)):
        for name, pattern in classes.items():
            yield f"{segment}:{name}", ranges(regex.findall(pattern, EVERYTHING))


if __name__ == "__main__":
    sections = (
        segment_classes,
        component_classes,
        normal_forms,
        scripts,
        case_groups,
        pattern_classes,
    )
    rows = [f"{name}\t{table}\n" for section in sections for name, table in section()]
    TARGET.write_text("".join(rows), encoding="ascii")
