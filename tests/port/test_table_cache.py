"""Workers share tables through a folder, and nothing that is wrong with it reaches a result."""

import json
import os
import random
import resource
import shutil
import sys
from pathlib import Path

import msgpack
import pytest
from support.sessions import Client, key_of
from support.workers import framed

from pytok_port import Limits, kernels, table_cache
from pytok_port.port import shared_models
from pytok_port.port.protocol import Session
from pytok_port.table_cache import TableFolder

pytestmark = pytest.mark.skipif(not kernels.ENABLED, reason="the kernels are not in use")

TEXT = "The naïve café's 1,024 tokenizers: 茶, unbelievably.".encode()
DOCUMENT = {
    "model": {
        "type": "BPE",
        "vocab": {token: number for number, token in enumerate(["?", *"The", "Th", "The"])},
        "merges": ["T h", "Th e"],
        "unk_token": "?",
    },
    "pre_tokenizer": {"type": "Whitespace"},
}


@pytest.fixture(autouse=True)
def share_small_models(monkeypatch):
    monkeypatch.setattr(shared_models, "_LEAST_SHARED", 0)


def client_on(path):
    client = Client()
    client.session = Session(client.frames.append, Limits(), 2**30, path and TableFolder(path))
    return client


def encoded(path, document=DOCUMENT):
    client = client_on(path)
    status, encodings = client.call("encode", key_of(client, document), [TEXT], True)
    assert status == "ok"
    return encodings


def contents(path):
    return {file.name: file.read_bytes() for file in path.iterdir()}


def test_a_second_worker_is_sent_no_model_and_builds_no_table(published, tmp_path, monkeypatch):
    document = json.loads(published[0].to_json())
    first, second = client_on(tmp_path), client_on(tmp_path)
    key = key_of(first, document)
    _, loaded = first.call("build", document)
    expected = first.call("encode", key, [TEXT], True)
    assert expected == ("ok", encoded(None, document))
    monkeypatch.setattr(TableFolder, "keep", lambda *_: pytest.fail("a table was built"))
    status, missing = second.call("encode", key, [TEXT], True)
    assert status == "missing"
    assert loaded["model"][0] not in missing
    for part in loaded.values():
        if isinstance(part, list) and part[0] in missing:
            second.call("put", part[1])
    assert second.call("encode", key, [TEXT], True) == expected
    assert second.call("save", key, False) == first.call("save", key, False)


def flipped(data, rng):
    position = rng.randrange(len(data))
    return data[:position] + bytes([data[position] ^ 1 << rng.randrange(8)]) + data[position + 1 :]


DAMAGE = {
    "a flipped bit": lambda data, _others, rng: flipped(data, rng),
    "cut short": lambda data, _others, rng: data[: rng.randrange(len(data))],
    "cut at its start": lambda data, _others, _rng: data[1:],
    "grown": lambda data, _others, _rng: data + bytes(8),
    "empty": lambda _data, _others, _rng: b"",
    "zeros": lambda data, _others, _rng: bytes(len(data)),
    "another table": lambda _data, others, rng: rng.choice(others),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_built_again(tmp_path, damage):
    expected, rng = encoded(None), random.Random(0)
    assert encoded(tmp_path) == expected
    sound = contents(tmp_path)
    assert len(sound) > 8
    for name, data in sound.items():
        others = [other for other in sound.values() if other != data]
        damaged = DAMAGE[damage](data, others, rng)
        (tmp_path / name).unlink()
        (tmp_path / name).write_bytes(damaged)
        (tmp_path / name).chmod(0o600)
        assert encoded(tmp_path) == expected
        assert (tmp_path / name).read_bytes() != damaged


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to("nowhere")])
def test_what_is_no_file_is_passed_over(tmp_path, make):
    expected = encoded(tmp_path)
    for path in list(tmp_path.iterdir()):
        path.unlink()
        make(path)
    assert encoded(tmp_path) == expected


def test_another_build_shares_no_file(tmp_path, monkeypatch):
    expected = encoded(tmp_path)
    count = len(contents(tmp_path))
    monkeypatch.setattr(table_cache, "_DECIDING_FOLDERS", ("patterns",))
    assert encoded(tmp_path) == expected
    assert len(contents(tmp_path)) == 2 * count


def test_a_folder_that_others_can_write_is_neither_read_nor_written(tmp_path):
    folder = TableFolder(tmp_path)
    folder.keep(bytes(32), memoryview(b"table"))
    assert folder.find(bytes(32)) == b"table"
    tmp_path.chmod(0o777)
    assert folder.find(bytes(32)) is None
    assert encoded(tmp_path) == encoded(None)
    assert len(contents(tmp_path)) == 1


def test_another_users_folder_is_neither_read_nor_written(tmp_path, monkeypatch):
    folder = TableFolder(tmp_path)
    folder.keep(bytes(32), memoryview(b"table"))
    monkeypatch.setattr(os, "geteuid", lambda: tmp_path.stat().st_uid + 1)
    assert folder.find(bytes(32)) is None
    assert folder.keep(b"\1" * 32, memoryview(b"other")) == b"other"
    assert list(contents(tmp_path)) == [bytes(32).hex()]


@pytest.mark.parametrize("mode", [0o620, 0o602])
def test_a_file_that_its_group_or_others_can_write_is_not_read(tmp_path, mode):
    folder = TableFolder(tmp_path)
    folder.keep(bytes(32), memoryview(b"table"))
    (tmp_path / bytes(32).hex()).chmod(mode)
    assert folder.find(bytes(32)) is None


@pytest.mark.parametrize(("most_bytes", "kept"), [(99, 0), (100, 1), (199, 1), (200, 2)])
def test_files_may_fill_the_folders_limit_exactly(tmp_path, most_bytes, kept):
    folder = TableFolder(tmp_path, most_bytes)
    for name in (bytes(32), b"\1" * 32):
        folder.keep(name, memoryview(bytes(60)))
    assert [len(data) for data in contents(tmp_path).values()] == [100] * kept


def test_a_folder_that_cannot_be_made_or_written_costs_only_time(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "read-only").mkdir(0o500)
    for path in (tmp_path / "file" / "tables", tmp_path / "read-only", Path("/proc/tables")):
        assert encoded(path) == encoded(None)


def test_the_folder_can_be_deleted_while_its_tables_are_in_use(tmp_path):
    client = client_on(tmp_path / "tables")
    key = key_of(client, DOCUMENT)
    client.call("encode", key, [b"h"], True)
    shutil.rmtree(tmp_path / "tables")
    assert client.call("encode", key, [TEXT], True) == ("ok", encoded(None))


def test_the_tables_that_were_used_longest_ago_go_first(tmp_path):
    (tmp_path / "notes.txt").write_bytes(bytes(5000))
    folder = TableFolder(tmp_path, most_bytes=3500)
    names = [bytes([number]) * 32 for number in range(4)]
    for age, name in enumerate(names[:3]):
        folder.keep(name, memoryview(bytes(1000)))
        os.utime(tmp_path / name.hex(), (age, age))
    folder.find(names[0])
    folder.keep(names[3], memoryview(bytes(1000)))
    assert folder.keep(bytes([9]) * 32, memoryview(bytes(4000))) == bytes(4000)
    assert set(contents(tmp_path)) == {"notes.txt", *(names[n].hex() for n in (0, 2, 3))}


def ids_of(worker, key):
    status, [packed] = worker.call("ids", key, [TEXT], True)
    assert status == "ok"
    return packed


def test_a_full_disk_costs_only_time_and_leaves_no_draft(start, gpt2, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    worker = start(f"--table-dir={tmp_path}", preexec_fn=limit_files)
    assert ids_of(worker, worker.load(gpt2)[0]) == gpt2.encode_ids(TEXT).tobytes()
    assert {len(name) for name in contents(tmp_path)} == {64}


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_workers_that_build_at_once_map_the_same_files(start, gpt2, tmp_path):
    key, parts = start().load(gpt2)
    workers = [start(f"--table-dir={tmp_path}") for _ in range(3)]
    for part in parts.values():
        for worker in workers:
            worker.write(framed(msgpack.packb([1, "put", [part]])))
    for worker in workers:
        worker.write(framed(msgpack.packb([2, "ids", [key, [TEXT], True]])))
    mapped = []
    for worker in workers:
        answers = [worker.receive() for _ in range(len(parts) + 1)]
        assert answers[-1] == [2, "ok", [gpt2.encode_ids(TEXT).tobytes()]]
        lines = Path(f"/proc/{worker.process.pid}/maps").read_text().splitlines()
        mapped.append({line.split(maxsplit=4)[4] for line in lines if str(tmp_path) in line})
    assert mapped[0] == mapped[1] == mapped[2]
    assert len(mapped[0]) >= 6
