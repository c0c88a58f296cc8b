"""Where a chunk takes a sentence to end."""

import pytest
import regex

from pytok_port.chunking import sentences
from pytok_port.unicode import tables


def one_token_short(tokenizer, text, form):
    return [chunk.text for chunk in tokenizer.chunk(text, tokenizer.count(text) - 1, format=form)]


def sure_ends(text):
    return [stop for _, stop, doubt in sentences.ends(text) if not doubt and stop < len(text)]


@pytest.mark.parametrize("form", [None, "prose", "markdown"])
@pytest.mark.parametrize(
    "text",
    [
        "Er sagte: „Das Boot ist fort.“ |Es war heute wieder sehr spät.",
        "Il dit : « Il est parti. » |Le bateau était encore en retard.",
        "【船开走了。】|今天它又很晚才到港口。",
        "船开走了。|“今天它又很晚才到港口。”",
        "船开走了。|-R 今天它又很晚才到港口。",
        "船は朝に出た．|今日もまた港に遅れて着いた．",
        "船早上就开走了!|今天它又很晚才到港口。",
        "船早上就开走了.|「今天它又很晚才到港口」",
        "नाव सुबह चली गई॥ |आज वह फिर से देर से आई॥",
        "नाव चली गई है. |आज वह फिर से देर से आई.",
        "کشتی صبح چلی گئی۔ |آج وہ پھر دیر سے آئی۔",
        "We left. |It sails on Mar. 4 from the old pier.",
        "We left in May. |It sails on May. 4 from the old pier.",
        "We left. |It sails with Capt. Lee from the old pier.",
        "We left. |It sails with Lt. Col. Lee from the old pier.",
        "We left. |It sails with É. Roy from the old pier.",
        "We left. |It sails with E\u0301. Roy from the old pier.",
        "We left. |It sails with “Ж. Рой” from the old pier.",
        "We left. |It sails with जे. राय from the old pier.",
        "It was 9 °C. |It sails from the old pier at dawn.",
    ],
)
def test_a_text_is_cut_between_its_sentences(bert, gpt2, text, form):
    parts = text.split("|")
    assert one_token_short(bert, "".join(parts), form) == parts
    found = one_token_short(gpt2, "".join(parts), form)
    assert list(map(str.strip, found)) == list(map(str.strip, parts))


def test_an_early_sentence_end_is_taken_only_if_it_adds_no_chunk(bert):
    def first(words):
        return bert.chunk("Go. " + "a " * words, 12)[0].text

    assert (first(10), first(11)) == ("Go. ", "Go. " + "a " * 8)


def test_every_terminator_and_closing_mark_of_unicode_ends_a_sentence():
    assigned = "".join(
        chr(code) for span in tables.chars("punctuation").ranges() for code in range(*span)
    )
    for mark in regex.findall(r"[\p{SB=STerm}\p{SB=ATerm}]", assigned):
        assert sure_ends(f"Go{mark} It") == [4], mark
    for mark in regex.findall(r"(?!\p{Ps})\p{SB=Close}", assigned):
        assert sure_ends(f"Go.{mark} It") == [5], mark
    assert sure_ends("Go\U00011047 It\U0001f600 It") == [4]


@pytest.mark.parametrize(
    "text",
    ["3.14", "３．１４", "a.B", "a?B", "1.项目", "गई॥१", "好！，他", "「出た。」と", "Go.\u00a0It"],
)
def test_a_mark_inside_a_sentence_ends_none(text):
    assert sure_ends(text) == []


def test_no_month_ends_a_sentence_before_its_day():
    months = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
    assert [month for month in months if sure_ends(f"On {month}. 4")] == []
