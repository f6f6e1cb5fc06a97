import errno
import os

import pytest

from graphward.core.errors import InputError, RunError
from graphward.core.records import Record
from graphward.execution.store import open_store


def record(name, status="ok"):
    return Record(id=name, status=status, track="t", dataset="Zoë\u2028", method="m", seed=0)


def fill(folder, *names):
    with open_store(folder) as store:
        for name in names:
            store.add(record(name))
    return folder / "records.jsonl"


def ids(path):
    return [Record.model_validate_json(line).id for line in path.read_bytes().splitlines()]


def test_a_file_cut_anywhere_resumes_to_the_same_bytes(tmp_path):
    path = fill(tmp_path, "a", "b", "c")
    whole = path.read_bytes()
    ends = [index for index, byte in enumerate(whole) if byte in b"\n\xc3"]
    for size in {0, 1, *(end + step for end in ends for step in (-1, 0, 1))}:
        path.write_bytes(whole[:size])
        assert fill(tmp_path, "a", "b", "c").read_bytes() == whole


def test_a_finished_record_is_never_repeated_and_a_failed_one_is_replaced(tmp_path):
    with open_store(tmp_path) as store:
        for name, status in [("a", "failed"), ("b", "ok"), ("b", "failed"), ("a", "ok")]:
            store.add(record(name, status))
        assert store.finished("a") and store.finished("b")
    assert ids(tmp_path / "records.jsonl") == ["b", "a"]
    assert ids(tmp_path / "superseded.jsonl") == ["a"]


def test_a_second_writer_is_refused_until_the_first_ends(tmp_path):
    with open_store(tmp_path), pytest.raises(InputError, match="Another run is writing"):
        fill(tmp_path, "a")
    assert ids(fill(tmp_path, "a")) == ["a"]


def test_a_full_disk_leaves_whole_lines(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = fill(tmp_path, "a")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(RunError, match=r"No space left.*goes on where it stopped"):
            fill(tmp_path, "b")
    assert ids(path) == ["a"]
    assert ids(fill(tmp_path, "a", "b")) == ["a", "b"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"{oops", "Line 1 .* damaged"),
        (b'{"schema": 2}', "newer"),
        (b"[1]", "not a record"),
        (record("b").to_json().replace('"params":{}', '"params":{"budget":"1"}').encode(), "not a"),
    ],
)
def test_a_bad_line_before_the_last_is_named_and_left_alone(tmp_path, line, message):
    path = fill(tmp_path, "a")
    path.write_bytes(content := line + b"\n" + path.read_bytes())
    with pytest.raises(InputError, match=message):
        fill(tmp_path)
    assert path.read_bytes() == content


def test_a_file_saved_on_windows_or_joined_to_itself_is_mended(tmp_path):
    path = fill(tmp_path, "a", "b")
    whole = path.read_bytes()
    path.write_bytes(b"\xef\xbb\xbf" + (whole + b"\n" + whole).replace(b"\n", b"\r\n"))
    assert fill(tmp_path).read_bytes() == whole
