"""Writing users' files loses nothing, and the disk cache stays within its size."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from wavesim import UsageError
from wavesim.support.disk_cache import DiskCache
from wavesim.support.files import decode_text, write_files


def test_a_replaced_file_keeps_its_permissions_and_links_to_it(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    write_files({str(link): b"new"})
    assert (link.is_symlink(), real.read_text()) == (True, "new")
    assert stat.S_IMODE(real.stat().st_mode) == 0o640


def test_no_file_is_replaced_if_one_cannot_be_written(tmp_path):
    (tmp_path / "first").write_text("old")
    with pytest.raises(UsageError, match="cannot write"):
        write_files({str(tmp_path / "first"): b"new", str(tmp_path): b"a folder is in the way"})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("name", "cause"), [("new/", "names a folder"), ("no/x", "missing"), ("kept/x", "missing")]
)
def test_a_place_that_cannot_hold_a_file_is_refused_with_its_cause(tmp_path, name, cause):
    (tmp_path / "kept").write_text("old")
    with pytest.raises(UsageError, match=cause):
        write_files({f"{tmp_path}/{name}": b"new"})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_files({str(pipe): b"through"})
    assert (os.read(reader, 99), pipe.is_fifo()) == (b"through", True)
    os.close(reader)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_code_reads_the_same_in_any_encoding(encoding):
    assert decode_text("int x; // café".encode(encoding)).startswith("int x; // caf")


def test_the_disk_cache_drops_its_oldest_entries(monkeypatch, tmp_path):
    monkeypatch.setenv("WAVESIM_CACHE", str(tmp_path))
    cache = DiskCache("things", capacity=2500)
    for key in (b"a", b"b", b"c"):
        for entry in tmp_path.glob("things/*"):
            os.utime(entry, (0, entry.stat().st_mtime - 10))
        cache.put(key, key * 1000)
    assert [cache.get(key) for key in (b"a", b"b", b"c")] == [None, b"b" * 1000, b"c" * 1000]


def test_the_disk_cache_drops_what_a_killed_writer_left_and_never_all_for_one(
    monkeypatch, tmp_path
):
    monkeypatch.setenv("WAVESIM_CACHE", str(tmp_path))
    cache, left = DiskCache("things", capacity=2500), tmp_path / "things" / ".0123.part"
    left.parent.mkdir()
    left.write_bytes(bytes(2000))
    os.utime(left, (0, 0))
    cache.put(b"a", bytes(1000))
    cache.put(b"vast", bytes(3000))
    assert (left.exists(), cache.get(b"a"), cache.get(b"vast")) == (False, bytes(1000), None)


def test_writers_that_race_in_a_full_cache_give_only_whole_entries(monkeypatch, tmp_path):
    monkeypatch.setenv("WAVESIM_CACHE", str(tmp_path))
    cache = DiskCache("things", capacity=50_000)

    def use(number):
        key = bytes([number % 8])
        cache.put(key, key * 10_000)
        return cache.get(key) in (None, key * 10_000)

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(use, range(100)))
    use(0)
    assert sum(path.stat().st_size for path in tmp_path.glob("things/*")) <= 50_000


def test_a_read_only_file_is_not_replaced(tmp_path, monkeypatch):
    (path := tmp_path / "kept").write_text("old")
    monkeypatch.setattr(os, "access", lambda *arguments: False)  # root may write anything
    with pytest.raises(UsageError, match="read-only"):
        write_files({str(path): b"new"})
    assert path.read_text() == "old"


def test_a_name_that_no_file_can_have_is_refused():
    with pytest.raises(UsageError, match="cannot write"):
        write_files({"nul\0": b""})


def test_an_interrupt_leaves_the_old_file_and_no_part(tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    (path := tmp_path / "kept").write_text("old")
    monkeypatch.setattr(os, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_files({str(path): b"new"})
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
