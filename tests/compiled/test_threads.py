"""Threads share a tokenizer with no lock, and a long call can be interrupted."""

import os
import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import pipelines
from support.random_tokenizers import build

from pytok_port import LimitError, Limits, Tokenizer, TokenizerError, kernels
from pytok_port.engine.calls import parallel
from pytok_port.patterns.pattern import Pattern

needs_kernels = pytest.mark.skipif(not kernels.ENABLED, reason="the kernels are not in use")
WORDS = {"type": "WordLevel", "vocab": {"<unk>": 0, "a": 1, "<s>": 2}}


@pytest.fixture
def four_cores(monkeypatch):
    monkeypatch.setattr(parallel, "_usable_cores", lambda: 4)
    monkeypatch.setattr(parallel, "_SIZE_PER_HELPER", 1000)
    monkeypatch.setattr(parallel, "_SLICE_SIZE_PER_CORE", 3000)


@pytest.fixture
def eager_helpers(monkeypatch):
    """Helpers get to every text before the caller does."""
    monkeypatch.setattr(parallel.Thread, "start", start_and_wait(threading.Thread.start))


def start_and_wait(start):
    return lambda thread: (start(thread), thread.join())


@needs_kernels
def test_threads_that_share_a_new_tokenizer_get_the_plain_result(seeds):
    for seed in seeds[::3]:
        rng, _, ours = build(seed)
        pipeline = ours._engine.pipeline
        texts = ["".join(pipelines.text(rng, 40) for _ in range(30)).encode() for _ in range(4)]
        expected = list(map(pipeline.plain_encoder().encode, texts))
        with ThreadPoolExecutor(4) as threads:
            assert list(threads.map(pipeline.encoder.encode, texts * 4)) == expected * 4, seed


@pytest.mark.usefixtures("four_cores")
def test_a_batch_on_several_threads_equals_its_texts_one_by_one(bert, prose):
    rng = random.Random(0)
    sizes = [rng.choice([0, 3, 700, 2500]) for _ in range(40)] + [2] * 600 + [1500, 9]
    texts = [prose[(start := rng.randrange(100_000)) : start + size] for size in sizes]
    inputs = [(text, "second") if index % 7 == 0 else text for index, text in enumerate(texts)]
    alone = [
        bert.encode(*item) if isinstance(item, tuple) else bert.encode(item) for item in inputs
    ]
    together = bert.encode_batch(iter(inputs))
    assert [(e.ids, e.offsets) for e in together] == [(e.ids, e.offsets) for e in alone]


@needs_kernels
@pytest.mark.parametrize(("setting", "uses_threads"), [("", True), ("false", False)])
def test_a_batch_of_long_texts_uses_threads_unless_told_not_to(monkeypatch, setting, uses_threads):
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", setting)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    helpers = []
    monkeypatch.setattr(parallel.Thread, "start", start_and_wait(threading.Thread.start))
    monkeypatch.setattr(parallel, "_help", helpers.append)
    assert len(Tokenizer(WORDS).encode_batch(["a" * 200_000] * 4)) == 4
    assert len(helpers) == int(uses_threads)


@pytest.mark.usefixtures("four_cores", "eager_helpers")
@pytest.mark.parametrize("special_tokens", ["match", "text"])
def test_what_helpers_encode_equals_the_texts_one_by_one(bert, prose, special_tokens):
    texts = [prose[at : at + 900] + "[SEP]" * (at % 3 == 0) for at in range(0, 30_000, 1000)]
    together = bert.encode_batch(texts, special_tokens=special_tokens)
    alone = [bert.encode(text, special_tokens=special_tokens) for text in texts]
    assert [(e.ids, e.offsets) for e in together] == [(e.ids, e.offsets) for e in alone]


@pytest.mark.usefixtures("four_cores", "eager_helpers")
def test_a_text_that_fails_in_a_helper_raises_in_the_caller():
    tokenizer = Tokenizer({"type": "WordLevel", "vocab": {"a" * 600: 0}})
    texts = ["a" * 600] * 9
    texts[5] = texts[7] = "b"
    with pytest.raises(TokenizerError, match="unk") as raised:
        tokenizer.encode_batch(texts)
    assert raised.value.details["index"] == 5


@pytest.mark.usefixtures("four_cores", "eager_helpers")
def test_a_special_token_that_a_helper_meets_is_an_error_if_asked(bert):
    texts = ["a " * 400] * 9
    texts[4] += "[SEP]"
    with pytest.raises(TokenizerError, match="the input at index 4"):
        bert.encode_batch(texts, special_tokens="error")


@pytest.mark.usefixtures("four_cores", "eager_helpers")
def test_a_helper_lets_no_model_make_a_control_token_from_text():
    tokenizer = Tokenizer(WORDS, added_tokens=[{"content": "<s>", "special": True}])
    encodings = tokenizer.encode_batch(["b" * 2000, "<s>", "a"], special_tokens="text")
    assert [each.ids for each in encodings] == [[0], [0], [1]]


@pytest.mark.usefixtures("four_cores")
def test_a_batch_on_several_threads_raises_its_first_error():
    tokenizer = Tokenizer(WORDS, added_tokens=[{"content": "<s>", "special": True}])
    texts = ["a" * 600] * 40
    texts[17] = texts[30] = "a<s>"
    with pytest.raises(TokenizerError, match="the input at index 17"):
        tokenizer.encode_batch(texts, special_tokens="error")
    texts[20], texts[33] = b"ab\xff", b"\xff"
    with pytest.raises(TokenizerError, match="not valid UTF-8 at byte 2"):
        tokenizer.encode_batch(texts)


@pytest.mark.usefixtures("four_cores")
def test_an_endless_batch_ends_at_the_result_limit():
    tokenizer = Tokenizer(WORDS, limits=Limits(max_result_bytes=100_000))
    with pytest.raises(LimitError, match="max_result_bytes"):
        tokenizer.encode_batch(iter(lambda: "a" * 600, None))


@needs_kernels
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_slow_pattern_holds_up_no_other_call_and_no_forked_child(monkeypatch):
    entered, may_end = threading.Event(), threading.Event()

    def slow_spans(_pattern, text):
        if text == "slow":
            entered.set()
            may_end.wait()
        return iter([])

    monkeypatch.setattr(Pattern, "spans", slow_spans)
    looks_behind = {"type": "Split", "pattern": {"Regex": "(?<=x)y"}, "behavior": "Isolated"}
    tokenizer = Tokenizer(WORDS, pre_tokenizer=looks_behind)
    with ThreadPoolExecutor(2) as threads:
        try:
            slow = threads.submit(tokenizer.encode, "slow")
            assert entered.wait(60)
            assert threads.submit(tokenizer.encode, "a").result(60).ids == [1]
            if (child := os.fork()) == 0:
                signal.alarm(60)
                os._exit(tokenizer.encode("a").ids != [1])
            assert os.waitpid(child, 0)[1] == 0
        finally:
            may_end.set()
        assert slow.result().ids == [0]


# The timer counts processor time, so its signal comes in mid-call on a machine of any speed.
INTERRUPTED = """
import signal, sys, traceback
from pytok_port import Tokenizer
model, text = {
    "words": ({"type": "WordLevel", "vocab": {"<unk>": 0, "aa": 1}}, b"aa " * 20_000_000),
    "merges": ({"type": "BPE", "vocab": {"a": 0, "aa": 1}, "merges": ["a a"]}, b"a" * 20_000_000),
    "pieces": ({"type": "Unigram", "vocab": [["a", -1.0], ["aa", -1.5]]}, b"a" * 10_000_000),
    "walks": (
        {"type": "WordPiece", "vocab": {"[UNK]": 0, "a": 1, "##a": 2, "##" + "a" * 2000 + "b": 3},
         "max_input_chars_per_word": 10**6},
        b"a" * 100_000,
    ),
}[sys.argv[1]]
tokenizer = Tokenizer(model, pre_tokenizer={"type": "WhitespaceSplit"})
expected = tokenizer.encode("aa aa").ids
count = tokenizer._engine.encoder.count
signal.signal(signal.SIGPROF, signal.default_int_handler)
signal.setitimer(signal.ITIMER_PROF, 0.02)
try:
    count(text)
except KeyboardInterrupt:
    print(traceback.format_exc())
assert tokenizer.encode("aa aa").ids == expected
"""


@needs_kernels
@pytest.mark.parametrize("work", ["words", "merges", "pieces", "walks"])
def test_ctrl_c_ends_a_long_encode_inside_the_kernel(work):
    output = subprocess.check_output([sys.executable, "-c", INTERRUPTED, work], text=True)
    assert "_run_signal_handlers" in output


AT_EXIT = """
import atexit
from pytok_port import Tokenizer
tokenizer = Tokenizer({"type": "WordLevel", "vocab": {"<unk>": 0}})
atexit.register(lambda: print(len(tokenizer.encode_batch(["a" * 200_000] * 3))))
"""


def test_a_batch_is_encoded_when_no_thread_can_start():
    assert subprocess.check_output([sys.executable, "-c", AT_EXIT], text=True) == "3\n"


@pytest.mark.usefixtures("four_cores")
def test_a_generator_may_reuse_one_list_for_its_pairs():
    def pairs():
        pair = ["a", ""]
        for word in ("a", "b", "<s>"):
            pair[1] = word
            yield pair

    assert [each.ids for each in Tokenizer(WORDS).encode_batch(pairs())] == [[1, 1], [1, 0], [1, 2]]
