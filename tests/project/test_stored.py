"""What released versions wrote still reads, with the same results."""

import json
import pickle

import msgpack
import pytest
from stored.record import Conversation, observe
from support import TESTS

from pytok_port import NaiveTokenizer, Tokenizer, __version__

STORED = TESTS / "stored"
RELEASES = sorted(STORED.glob("v*"))
# These answers depend on the machine, so only their kinds are pinned.
VARYING = {"python", "kernels", "notice", "memory_cap", "training_time"}


def named(path):
    return str(path.relative_to(STORED))


@pytest.mark.parametrize("path", sorted(STORED.glob("v*/*.pickle")), ids=named)
def test_a_released_pickle_does_what_it_did(path):
    expected = json.loads(path.with_name("pickles.json").read_text())[path.stem]
    assert observe(pickle.loads(path.read_bytes())) == expected


@pytest.mark.parametrize("release", RELEASES, ids=named)
def test_a_released_naive_tokenizers_file_loads(release):
    expected = json.loads((release / "pickles.json").read_text())["naive"]
    assert observe(NaiveTokenizer.load(release / "naive.json")) == expected


@pytest.mark.parametrize("folder", sorted(STORED.glob("v*/model*/")), ids=named)
def test_a_released_saved_folder_loads(folder):
    expected = json.loads(folder.with_name("pickles.json").read_text())["model"]
    assert observe(Tokenizer.load(folder)) == expected


def as_released(answer, recorded):
    """`answer` without the keys that its maps have gained, which a released client ignores."""
    if isinstance(answer, dict) and isinstance(recorded, dict):
        shared = answer.keys() & recorded.keys()
        # A worker reports its own release. Any other "version", such as a file's, stays pinned.
        varying = VARYING | {"version"} if answer.get("version") == __version__ else VARYING
        return {
            k: recorded[k] if k in varying else as_released(answer[k], recorded[k]) for k in shared
        }
    if isinstance(answer, list) and isinstance(recorded, list) and len(answer) == len(recorded):
        return list(map(as_released, answer, recorded))
    return answer


@pytest.mark.parametrize("release", RELEASES, ids=named)
def test_a_released_client_gets_the_answers_that_it_got(release):
    hello, exchanges = msgpack.unpackb((release / "protocol.msgpack").read_bytes())
    worker = Conversation(release)
    with worker.process:
        assert as_released(worker.hello, hello) == hello
        for frame, recorded in exchanges:
            answers = worker.exchange(frame)
            (request_id, status, payload), (*_, expected) = answers[-1], recorded[-1]
            if status == "error":
                # A message may be improved. Programs go by the kind.
                assert [request_id, status, payload[0]] == [*recorded[-1][:2], expected[0]]
            elif msgpack.unpackb(frame)[1] == "stages":
                assert payload.keys() == expected.keys()
            else:
                assert as_released(answers, recorded) == recorded, msgpack.unpackb(frame)[1]
