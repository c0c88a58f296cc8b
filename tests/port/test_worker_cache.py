"""What a worker's cache keeps and drops, on both sides of each of its bounds."""

import msgpack
import pytest
from support.sessions import MODEL, Client

from pytok_port import LimitError, Limits
from pytok_port.port import cache
from pytok_port.port.cache import Cache

# Each of the parts that `put_numbers` makes counts this much against the budget.
PART_SIZE = 3 * cache._BUILT_PER_BYTE


def put_numbers(held, count):
    return [held.put(msgpack.packb(1000 + number)) for number in range(count)]


def put_tokenizer(held, number):
    key, parts = Client().build(MODEL | {"vocab": {"<unk>": 0, "a": number}})
    for part in parts.values():
        held.put(part)
    return key


def test_a_pin_keeps_its_parts_until_it_lapses(monkeypatch):
    held = Cache(Limits(), budget=1)
    pinned, last = put_numbers(held, 2)
    monkeypatch.setattr(cache.time, "monotonic", lambda: 1000)
    held.pin(7, [pinned])
    for seconds, kept in [(299, [pinned, last]), (300, [last])]:
        monkeypatch.setattr(cache.time, "monotonic", lambda seconds=seconds: 1000 + seconds)
        held.trim()
        assert list(held._entries) == kept
    assert held.pins == {}


def test_the_oldest_pin_makes_way_once_there_are_too_many(monkeypatch):
    monkeypatch.setattr(cache, "_MOST_PINS", 3)
    held = Cache(Limits(), budget=1)
    for request_id in range(4):
        held.pin(request_id, [])
    assert list(held.pins) == [1, 2, 3]


@pytest.mark.parametrize(("budget", "kept"), [(3 * PART_SIZE, 3), (3 * PART_SIZE - 1, 2), (0, 1)])
def test_the_latest_parts_that_fit_the_budget_stay_and_the_last_always_does(budget, kept):
    held = Cache(Limits(), budget)
    digests = put_numbers(held, 5)
    held.trim()
    assert list(held._entries) == digests[-kept:]


def test_too_many_entries_are_trimmed_however_small_they_are():
    held = Cache(Limits(), budget=2**30)
    put_numbers(held, cache._MOST_ENTRIES)
    assert not held.crowded()
    last = put_numbers(held, cache._MOST_ENTRIES + 1)[-1]
    assert held.crowded()
    held.trim()
    assert not held.crowded()
    assert last in held._entries


def test_short_requests_that_each_build_an_engine_do_not_fill_the_cache(monkeypatch):
    monkeypatch.setattr(cache, "_MOST_ENTRIES", 16)
    client = Client()
    digests = msgpack.unpackb(client.build()[0])[:-2]
    for length in range(1, 40):
        key = msgpack.packb([*digests, {"max_length": length}, None])
        assert client.call("count", key, [b"a"], True) == ("ok", [1])
        assert len(client.session._cache._entries) <= 16


def test_much_text_has_the_cache_trimmed_and_a_little_does_not():
    client = Client(cache_bytes=1)
    keys = []
    for number in (1, 2):
        key, parts = Client().build(MODEL | {"vocab": {"<unk>": 0, "a": number}})
        assert client.call("count", key, [b"a"], True, request_id=number)[0] == "missing"
        keys.append((key, parts))
    for _, parts in keys:
        for part in parts.values():
            client.call("put", part)
    (first, _), (second, _) = keys
    for request_id, key in [(1, first), (2, second), (3, first)]:
        assert client.call("count", key, [b"a"], True, request_id=request_id) == ("ok", [1])
    assert client.call("count", first, [b" " * 2**20], True) == ("ok", [0])
    assert client.call("count", second, [b"a"], True)[0] == "missing"


def test_preloaded_tokenizers_may_fill_the_budget_exactly():
    def preload_two(budget):
        held = Cache(Limits(), budget)
        for number in (1, 2):
            held.preload(put_tokenizer(held, number))

    with pytest.raises(LimitError) as refusal:
        preload_two(1)
    size = refusal.value.details["value"]
    preload_two(size)
    with pytest.raises(LimitError, match="cache_bytes"):
        preload_two(size - 1)
