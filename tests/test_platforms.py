"""What other systems do differently, played here by stand-ins, and what other libraries hide."""

import errno
import hashlib
import os
import stat
from pathlib import Path

import pytest

from ridgemc.common import disk
from ridgemc.sampling.sobol import direction_numbers


def replace(path, content):
    with disk.replacing(path) as file:
        file.write(content)


def test_a_file_is_synced_before_its_rename_and_its_folder_after(tmp_path, monkeypatch):
    path, synced, fsync = tmp_path / "file", [], os.fsync

    def watched(descriptor):
        synced.append((os.fstat(descriptor).st_ino, path.exists()))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", watched)
    replace(path, b"new")
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


def test_a_folder_need_not_sync_but_must_not_fail(tmp_path, monkeypatch):
    failures = [errno.EINVAL, errno.EIO]

    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(failures.pop(0), "planted")

    monkeypatch.setattr(os, "fsync", fsync)
    replace(tmp_path / "file", b"new")
    with pytest.raises(OSError, match="planted"):
        replace(tmp_path / "file", b"newer")


@pytest.mark.parametrize("method", ["replace", "unlink"])
def test_a_reader_on_windows_only_delays_a_change(tmp_path, monkeypatch, method):
    path, refusals, change = tmp_path / "file", [PermissionError()] * 3, getattr(Path, method)
    path.write_bytes(b"old")

    def refusing(*arguments, **options):
        if refusals:
            raise refusals.pop()
        change(*arguments, **options)

    monkeypatch.setattr(Path, method, refusing)
    if method == "replace":
        replace(path, b"new")
        assert path.read_bytes() == b"new"
    else:
        disk.remove(path)
        assert not path.exists()


def test_a_pipe_on_windows_gets_every_line(command):
    whole = command("init").stdout
    piped = command("init", env=os.environ | {"PYTHONIOENCODING": "cp1252"}, encoding="cp1252")
    assert piped.stdout == whole.encode("cp1252", "backslashreplace").decode("cp1252") != whole


def test_scipys_private_table_still_gives_the_same_sobol_points():
    digest = hashlib.sha256(direction_numbers().astype("<u8").tobytes()).hexdigest()
    assert digest == "a0c05a6d29edb5f349d9658d6cf924c2ee076dbcd705b9f09af1f97419361c78"
