import sys

from pytok_port.trainers.progress import reporting


def test_a_terminal_gets_a_bar_without_rich(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "rich", None)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with reporting(None, bar=True) as report:
        report("count", 1000, None)
        report("merge", 0, 2)
        report("merge", 1, 2)
    lines = [line.rpartition("\x1b[K")[2] for line in capsys.readouterr().err.split("\n")]
    assert lines == ["Counting words 1,000", f"Merging [{'#' * 15:<30}] 1 of 2", "\r"]
