"""Write the Python side's fixtures into a folder, with the installed release. See README.md."""

import io
import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from array import array
from pathlib import Path

import msgpack
import sentencepiece

import pytok_port
from pytok_port import BpeOptions, Chat, Gpt2Vocab, Limits, NaiveTokenizer, Tokenizer

CORPUS = "The ferry leaves at dawn.\nIt calls at three islands on the way.\nCafé René is shut.\n"
TEXT, SECOND = "The ferry calls at Café René.", "It leaves at dawn on the way"
COLUMNS = "ids tokens offsets type_ids attention_mask special_tokens_mask word_ids sequence_ids"
ROLES = "model added_tokens normalizer pre_tokenizer post_processor decoder"
MESSAGES = [
    {"role": "user", "content": "The ferry"},
    {"role": "assistant", "content": "It leaves"},
    {"role": "user", "content": "at </s> dawn"},
]
TEMPLATE = (
    "{% for m in messages %}<s>{{ m.role }} "
    "{% generation %}{{ m.content }}{% endgeneration %}{{ eos_token }}{% endfor %}"
)


def observe(value):
    """What a stored value does, through the public API alone, as JSON."""
    return json.loads(json.dumps(_behaviour(value)))


def _behaviour(value):
    match value:
        case Tokenizer() if value.config["chat_templates"]:
            return [value.config, _behaviour(Chat(value)), value.encode(TEXT, SECOND).ids]
        case Chat():
            return [value.render(MESSAGES), _behaviour(value.encode(MESSAGES))]
        case pytok_port.Encoding():
            encodings = (value, *value.overflowing)
            return [[getattr(e, n) for n in COLUMNS.split()] for e in encodings]
        case pytok_port.Fitted():
            messages, tokens = value
            return [messages, tokens, value.messages, value.tokens]
        case pytok_port.Chunk() if value.headings:
            return [*value, value.headings]
        case Tokenizer():
            columns = _behaviour(value.encode(TEXT, SECOND))
            text = value.decode(value.encode("It calls at three islands").ids)
            return [columns, text, sorted(value.get_vocab().items())]
        case BpeOptions():
            return _behaviour(value.build())
        case NaiveTokenizer():
            return [value.encode(TEXT), value.vocab_tokens, value.corpus]
        case Gpt2Vocab():
            return [value.values, value.special_values]
        case Limits():
            return [value.max_text_bytes, value.max_token_id]
        case pytok_port.Chunk():
            return [value.text, value.start, value.stop, value.tokens, len(value)]
        case Exception():
            return [type(value).__name__, str(value)]
    return value({"type": "Lowercase"}, TEXT)


def write_sources(folder):
    (folder / "corpus.txt").write_text(CORPUS)
    byte_level = {"type": "ByteLevel", "add_prefix_space": False}
    roberta = {"sep": ["</s>", 1], "cls": ["<s>", 0], "trim_offsets": True}
    blanks = {
        "bpe": Tokenizer(
            {"type": "BPE", "vocab": {}, "merges": []},
            pre_tokenizer=byte_level,
            post_processor={"type": "RobertaProcessing", "add_prefix_space": True, **roberta},
            decoder=byte_level,
            truncation={"max_length": 16, "stride": 1},
            padding={"strategy": {"Fixed": 18}, "direction": "Left"},
        ),
        "wordpiece": Tokenizer(
            {"type": "WordPiece", "vocab": {}, "unk_token": "<unk>"},
            normalizer={"type": "BertNormalizer"},
            pre_tokenizer={"type": "BertPreTokenizer"},
            post_processor={"type": "BertProcessing", "sep": ["</s>", 1], "cls": ["<s>", 0]},
            decoder={"type": "WordPiece"},
        ),
        "wordlevel": Tokenizer(
            {"type": "WordLevel", "vocab": {}}, pre_tokenizer={"type": "Whitespace"}
        ),
    }
    options = {"vocab_size": 70, "special_tokens": ["<s>", "</s>", "<unk>"], "show_progress": False}
    for name, blank in blanks.items():
        trained = blank.train(CORPUS.splitlines(), **options)
        trained.add_tokens(["ry ca"]).save(folder / f"{name}.json")
    # One rule gives the model a character map that is small enough to store.
    (folder / "rules.tsv").write_text("E9\t65\n")
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS.splitlines()),
        model_writer=(model := io.BytesIO()),
        vocab_size=29,
        normalization_rule_tsv="rules.tsv",
        minloglevel=2,
    )
    (folder / "unigram.model").write_bytes(model.getvalue())


def write_model(folder):
    """A model's folder as Python saves it, with a config and two chat templates."""
    config = {
        "bos_token": "<s>",
        "eos_token": "</s>",
        "pad_token": "<unk>",
        "model_max_length": 64,
        "padding_side": "left",
        "chat_template": [
            {"name": "default", "template": TEMPLATE},
            {"name": "tool_use", "template": "{{ tools | tojson }}" + TEMPLATE},
        ],
    }
    with tempfile.TemporaryDirectory() as published:
        shutil.copy(folder / "bpe.json", Path(published, "tokenizer.json"))
        Path(published, "tokenizer_config.json").write_text(json.dumps(config))
        Tokenizer.load(published).save_folder(folder / "model")


def refusal(tokenizer):
    try:
        tokenizer.encode("at </s>", special_tokens="error")
    except pytok_port.TokenizerError as error:
        return error


def write_pickles(folder):
    model = Tokenizer.load("model")
    limits = Limits(max_text_bytes=5000, max_token_id=999)
    naive, _ = NaiveTokenizer().train("corpus.txt", "ferries")
    names = ("bpe.json", "wordpiece.json", "wordlevel.json", "unigram.model")
    values = {Path(name).stem: Tokenizer.from_file(name, limits=limits) for name in names}
    values |= {
        "bpe_options": BpeOptions({"a": 0, "t": 1, "at": 2, "?": 3}, ["a t"], unknown_token="?"),
        "chunk": values["bpe"].chunk(TEXT, max_tokens=9)[1],
        "error": pytok_port.LimitError("too long"),
        "function": pytok_port.normalize,
        "gpt2_vocab": Gpt2Vocab({"a": 0, "<|endoftext|>": 1}),
        "limits": limits,
        "naive": naive.save("naive.json"),
        "model": model,
        "chat_encoding": Chat(model).encode(MESSAGES),
        "encoding": values["bpe"].encode(TEXT, SECOND),
        "fitted": Chat(model).fit(MESSAGES, max_tokens=20),
        "markdown_chunk": model.chunk("# It\nThe ferry", max_tokens=30, format="markdown")[0],
        "special_token_error": refusal(model),
    }
    for name, value in values.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(value))
    observed = {name: observe(value) for name, value in values.items()}
    (folder / "pickles.json").write_text(json.dumps(observed, separators=(",", ":")) + "\n")


class Conversation:
    """A worker, and each request that it was sent with the frames that it answered."""

    def __init__(self, folder):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([sys.executable, "-m", "pytok_port"], cwd=folder, **pipes)
        self.hello = self._receive()
        self.exchanges = []

    def _receive(self):
        return msgpack.unpackb(
            self.process.stdout.read(int.from_bytes(self.process.stdout.read(4)))
        )

    def exchange(self, frame):
        self.process.stdin.write(len(frame).to_bytes(4) + frame)
        self.process.stdin.flush()
        answers = [self._receive()]
        while answers[-1][1] == "progress":
            answers.append(self._receive())
        self.exchanges.append([frame, answers])
        return answers

    def call(self, operation, *arguments):
        request = [len(self.exchanges) + 1, operation, arguments]
        return self.exchange(msgpack.packb(request))[-1][2]


def key_of(loaded):
    digests = [loaded[role] and loaded[role][0] for role in ROLES.split()]
    return msgpack.packb([*digests, loaded["truncation"], loaded["padding"]])


def load_model(call, folder):
    """Sends the files of the saved model as the worker asks for them."""
    files, lists = {}, {}
    while "needs" in (loaded := call("load_folder", "model", files, lists, None, None, [None] * 3)):
        for name, _count in loaded["needs"]["files"]:
            path = folder / "model" / name
            files[name] = [path.read_bytes(), path.stat().st_size] if path.exists() else None
        for name in loaded["needs"]["lists"]:
            lists[name] = sorted(path.name for path in (folder / "model" / name).glob("*"))
    return loaded


def call_model_operations(call, folder):
    """The operations and the optional arguments that format version 2 added."""
    loaded = load_model(call, folder)
    key, config = key_of(loaded), loaded["config"]
    text, inputs = TEXT.encode(), [b"at </s>", [TEXT.encode(), SECOND.encode()]]
    call("preload", key)
    call("save_folder", key, {name: value for name, value in config.items() if name != "ids"})
    call("repo_listing", b'{"sha": "%s", "siblings": [{"rfilename": "a.json"}]}' % (b"a" * 40))
    for operation in ("encode", "encode_compact", "rows", "count", "ids"):
        call(operation, key, inputs, True)
        call(operation, key, inputs, True, "text", 0)
    call("count", key, inputs, True, "error", 3)
    call("encode_words", key, [[[b"The", b"ferry"]]], True)
    call("truncate", key, text, 0, 6, "end", True)
    call("token_bytes", key, array("I", [1, 20, 999]).tobytes())
    call("chunk_texts", key, [b"# It\n" + text], 20, 0, "markdown", b"at ", True)
    _, state = call("decode_step", key, b"", 20, True)
    call("decode_step", key, state, 21, True)
    templates = {name: source.encode() for name, source in config["chat_templates"].items()}
    chat = [key, config["tokens"], templates, MESSAGES]
    call("chat_render", *chat, {"tools": [{"name": "tide"}]})
    call("chat_render", *chat, {"jinja": "{{ raise_exception('no') }}"})
    call("chat_render", *chat, {"special_tokens": "error"})
    call("chat_count", *chat, {"add_generation_prompt": True})
    call("chat_encode", *chat, {}, True)
    for max_tokens in (20, 2):
        call("chat_fit", *chat, {}, max_tokens)


def write_transcript(folder):
    def file(name):
        return [name, (folder / name).read_bytes()]

    text, inputs = TEXT.encode(), [TEXT.encode(), [TEXT.encode(), SECOND.encode()]]
    elsewhere, worker = Conversation(folder), Conversation(folder)
    call = worker.call
    # The worker has to be sent this tokenizer's parts, as a client that stored them would.
    stored = elsewhere.call("load", file("wordpiece.json"), None, None)
    call("info")
    call("count", plain := key_of(stored), inputs, True)
    for role in ROLES.split():
        call("put", stored[role][1])
    for key in (plain, key_of(call("load", file("bpe.json"), None, None))):
        for operation in ("encode", "count", "ids"):
            ids = call(operation, key, inputs, True)
        call("decode", key, ids, False)
    call("chunk", plain, text, 8, 1, True)
    _, state, _ = call("encode_stream", plain, bytes(40) + text, True, False)
    call("encode_stream", plain, state + b" At dawn.", True, True)
    _, state, _ = call("decode_stream", key, bytes(40) + ids[0], True, False)
    call("decode_stream", key, state + array("I", [20]).tobytes(), True, True)
    call("token_to_id", plain, b"at")
    call("id_to_token", plain, 9)
    for operation in ("vocab", "vocab_size", "save"):
        call(operation, plain, True)
    for operation in ("unknown_id", "stages", "model_definition", "model_files"):
        call(operation, plain)
    call("add_tokens", plain, ["<x>", {"content": "<y>", "lstrip": True}], True)
    call("build", {"model": {"type": "Unigram", "vocab": [["<unk>", 0.0], ["a", -1.5]]}})
    for operation in ("model", "read_model"):
        call(operation, {"type": "WordPiece"}, [["vocab.txt", b"[UNK]\na\n"]])
    call("check", "decoder", {"type": "Fuse"})
    call("normalize", {"type": "NFD"}, text)
    call("pre_tokenize", {"type": "Whitespace"}, text)
    call("decode_tokens", {"type": "WordPiece"}, [b"un", b"##do"])
    blank = key_of(call("build", {"model": {"type": "WordLevel", "vocab": {}}}))
    call("train", blank, ["corpus.txt"], {"vocab_size": 9})
    call("bpe_options", {"merges": ["a t"]}, {"vocabulary": [None, b'{"a":0,"t":1,"at":2}']})
    call("gpt2_vocab", [None, b'{"a":0,"<|endoftext|>":1}'])
    fields, _ = call("naive_train", {}, "corpus.txt", "ferries")
    call("naive_load", file("naive.json"))
    call("naive_save", {name: value for name, value in fields.items() if name != "tokenizer"})
    call("encode", plain, [b"a\xff"], True)
    call("encode", plain)
    call("gpt2_vocab", [None, b"[]"])
    call("load", [None, b'{"model":{"type":"WordLevel","vocab":{"a":4000000000}}}'], None, None)
    call("naive_train", {}, "absent.txt", "none")
    call_model_operations(call, folder)
    worker.exchange(b"\xc1")
    (folder / "protocol.msgpack").write_bytes(msgpack.packb([worker.hello, worker.exchanges]))


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    target.mkdir()
    # Relative paths keep this machine's own out of the fixtures.
    os.chdir(target)
    for write in (write_sources, write_model, write_pickles, write_transcript):
        write(target)
