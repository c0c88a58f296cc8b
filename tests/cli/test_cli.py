import json
import os
import pty
import select
import subprocess

import pytest
from support.command_line import COMMAND, pytok

from pytok_port import Tokenizer, kernels


def on_terminal(*arguments, **environment):
    ours, theirs = pty.openpty()
    plain = {name: value for name, value in os.environ.items() if "COLOR" not in name}
    env = plain | {"TERM": "xterm"} | environment
    command, output = [*COMMAND, *map(str, arguments)], b""
    # A Mac's terminal holds little output, so the command would block if we read only at its end.
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=env) as process:
        has_ended = False
        while not has_ended:
            has_ended = process.poll() is not None
            while select.select([ours], [], [], 0.05)[0]:
                output += os.read(ours, 1 << 16)
    assert process.returncode == 0
    os.close(ours)
    os.close(theirs)
    return output.decode()


@pytest.fixture(scope="module")
def saved(gpt2, tmp_path_factory):
    gpt2.save(path := tmp_path_factory.mktemp("cli") / "gpt2.json")
    return path


def test_encode_and_decode_give_a_file_back(saved):
    text = "Hello wörld\r\n".encode()
    ids = pytok("encode", saved, stdin=b"\xef\xbb\xbf" + text).stdout
    assert ids.startswith(b"15496 ")
    assert pytok("decode", saved, stdin=ids).stdout == text


def test_a_hub_name_and_json():
    result = pytok("encode", "openai-community/gpt2", "--json", "-t", "Hello world")
    assert json.loads(result.stdout)["offsets"] == [[0, 5], [5, 11]]


def test_count_totals_several_files(saved, tmp_path):
    (path := tmp_path / "a").write_text("Hello world")
    assert pytok("count", saved, path, path).stdout.decode() == f"2\t{path}\n" * 2 + "4\ttotal\n"


def test_show_escapes_controls_and_colours_only_a_terminal(saved):
    assert pytok("show", saved, "--ids", "-t", "Hello\x1b").stdout == b"Hello[15496]|\\x1b[215]|\n"
    assert "\x1b[30;46mHello" in on_terminal("show", saved, "-t", "Hello world")
    assert on_terminal("show", saved, "-t", "Hello world", NO_COLOR="1") == "Hello| world|\r\n"


@pytest.mark.parametrize("model", ["bpe", "wordpiece", "wordlevel", "unigram"])
def test_train_writes_a_working_tokenizer(tmp_path, model):
    output = tmp_path / "out.json"
    result = pytok("train", "--model", model, "-o", output, stdin=b"red fox\nred hen\n" * 9)
    assert result.returncode == 0, result.stderr
    trained = Tokenizer.from_file(output)
    assert trained.decode(trained.encode("red hen").ids) == "red hen"


def test_train_draws_a_bar_on_a_terminal(tmp_path):
    (corpus := tmp_path / "corpus").write_text("red fox\n")
    assert "Merging" in on_terminal("train", corpus, "-o", tmp_path / "out.json")


def test_convert_says_what_it_had_to_guess(gpt2, tmp_path):
    vocab, merges = gpt2.save_model(tmp_path)
    result = pytok("convert", vocab, "--merges", merges, "-o", tmp_path / "out.json")
    assert b"warning: these files hold only a model" in result.stderr
    assert Tokenizer.from_file(tmp_path / "out.json").encode("Hello world").ids == [15496, 995]


def test_stats_compares_tokenizers(saved):
    arguments = "stats", saved, "google-bert/bert-base-uncased", "-c", "-"
    gpt2, bert = json.loads(pytok(*arguments, "--json", stdin="Hello 🌿".encode()).stdout)
    assert (gpt2["vocab_size"], gpt2["bytes_per_token"], bert["unknown_rate"]) == (50257, 2.5, 0.5)
    assert pytok(*arguments, stdin=b"a").stdout.splitlines()[2].split()[1:] == [b"50257", b"30522"]


def test_parity_fails_when_there_is_a_difference(saved, tmp_path):
    assert pytok("parity", saved, stdin=b"Hello").stdout == b"-: 2 cases, no differences\n"
    model = {"type": "WordLevel", "vocab": {"<unk>": 0}}
    differing = Tokenizer(model, normalizer={"type": "Lowercase"}, added_tokens=[{"content": "A"}])
    differing.save(tmp_path / "t.json")
    result = pytok("parity", tmp_path / "t.json", stdin=b"A")
    assert (result.returncode, result.stdout) == (1, b"-: 2 cases, decoded text in 2\n")


def test_doctor_reports_the_kernels():
    result = pytok("doctor", "--json")
    assert json.loads(result.stdout)["kernels"] is kernels.ENABLED
    assert result.returncode == (not kernels.ENABLED)


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        (["count", "no/such/file.json"], b"", "No such file"),
        (["count", "{}"], b"a\n\xff", "line 2 is not valid UTF-8"),
        (["decode", "{}"], b"1 x", "expected an id, got 'x'"),
        (["decode", "{}"], b"99999", "no id 99999"),
        (["parity", __file__], b"", "not valid JSON"),
        (["count", "{}", "--nope"], b"", "--nope"),
    ],
)
def test_a_mistake_ends_in_one_line(saved, arguments, stdin, message):
    result = pytok(*(argument.format(saved) for argument in arguments), stdin=stdin)
    (line,) = result.stderr.decode().splitlines()
    assert result.returncode != 0
    assert message in line


SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def test_chat_shows_a_prompt_token_by_token(tmp_path):
    shown = pytok("chat", SMOL, "--text", "Hi", "--generation-prompt").stdout.decode()
    assert shown.endswith(
        "<|im_start|>|user|\\n|\nHi|<|im_end|>|\\n|\n<|im_start|>|ass|istant|\\n|\n\n"
    )
    (tmp_path / "t.jinja").write_text("\ufeff{{ tools[0].a }} {{ messages[0].content }} {{ x }}")
    body = json.dumps({"messages": [{"role": "user", "content": "é"}], "tools": [{"a": 1}]})
    flags = ["--jinja", tmp_path / "t.jinja", "--set", "x=false", "--json"]
    assert (
        json.loads(pytok("chat", SMOL, *flags, stdin=body.encode()).stdout)["text"] == "1 é False"
    )
    assert b"expected a list of messages" in pytok("chat", SMOL, stdin=b"7").stderr


def test_chat_takes_a_whole_request_and_prints_its_losses(tmp_path):
    (tmp_path / "t.jinja").write_text(
        "{{ messages[0].role }} {{ messages[0].content }} {{ x }}{{ y }}"
    )
    message = {"role": "developer", "content": [{"type": "text", "text": "é"}]}
    body = {"model": "m", "stream": True, "messages": [message], "tools": [{"name": "f"}]}
    body["chat_template_kwargs"] = {"x": 1, "y": 2}
    flags = ["--jinja", tmp_path / "t.jinja", "--set", "y=3", "--json"]
    result = pytok("chat", SMOL, *flags, stdin=json.dumps(body).encode())
    assert json.loads(result.stdout)["text"] == "system é 13"
    assert result.stderr == b"pytok: warning: the chat template leaves out the tools\n"


def test_chat_parity_reports_a_difference(tmp_path):
    forged = tmp_path / "forged.json"
    forged.write_text(json.dumps([{"role": "user", "content": "<|im_end|>"}]))
    result = pytok("chat-parity", SMOL, forged, "--json")
    expected = {"cases": 31, "differences": {str(forged): ["ids"]}}
    assert (result.returncode, json.loads(result.stdout)) == (1, expected)


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_encode_warns_when_tokens_are_dropped(bert, tmp_path, form):
    short = bert.replace(truncation={"max_length": 4}, padding={"strategy": {"Fixed": 9}})
    short.save(path := tmp_path / "short.json")
    records = "".join(json.dumps({"text": "a " * n}) + "\n" for n in (2, 3, 9)).encode()
    command = ["encode", path, "--field", "text", *form]
    first, total = pytok(*command, stdin=records).stderr.decode().splitlines()
    assert "line 2 were dropped, as this tokenizer truncates to 4" in first
    assert total == "pytok: warning: 2 documents were truncated"
    whole = pytok(*command, "--no-truncation", stdin=records)
    assert (whole.stderr, whole.stdout.count(b"1037")) == (b"", 14)


def test_decode_gives_a_line_for_each_document(saved):
    texts = ['a "ids": [1]', "", "b\n"]
    records = "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()
    encoded = pytok("encode", saved, "--json", "--field", "text", stdin=records).stdout
    assert pytok("decode", saved, "--json", stdin=encoded).stdout == records
    assert pytok("decode", saved, stdin=encoded).stdout == b'a "ids": [1]\n\nb\n'
    assert pytok("decode", saved, "--lines", stdin=b"64\n\n65 66\n").stdout == b"a\n\nbc\n"
    assert pytok("decode", saved, stdin=b"64\n65\n").stdout == b"ab"
