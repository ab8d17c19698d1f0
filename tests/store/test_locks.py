"""Stores on a file system without `flock`, such as Lustre mounted with `noflock`."""

import errno
import fcntl
import os
import sys

import pytest

import ridgemc
from live_runs import contents, finish, require_namespaces, started, wait_until
from ridgemc.store.locations import storage_at
from ridgemc.store.storage import LOCK

WITHOUT_FLOCK = """
import errno, fcntl
def flock(*arguments):
    raise OSError(errno.ENOSYS, "Function not implemented")
fcntl.flock = flock
from ridgemc.cli import main
main()
"""


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP], ids=errno.errorcode.get)
def no_flock(request, monkeypatch):
    def flock(*arguments):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(fcntl, "flock", flock)


def run_without_flock(study):
    return (sys.executable, "-c", WITHOUT_FLOCK, "run", study.workflow, "--store", study.store)


@pytest.mark.parametrize("machine", ["this", pytest.param("another", marks=pytest.mark.slow)])
def test_live_runs_exclude_each_other_and_a_killed_one_resumes(study, machine):
    study.resize(trials=600)
    expected, there = study.undisturbed(), ()
    if machine == "another":
        require_namespaces()
        there = ("unshare", "--uts", "sh", "-c", 'hostname another && exec "$@"', "sh")
    study.control(hang=400)
    with started(*there, *run_without_flock(study)):
        wait_until(lambda: len(study.finished()))
        second = finish(*run_without_flock(study))
        assert second.returncode == 2
        assert second.stderr.endswith("another run is writing to this store\n")
        with_flock = storage_at(study.store).lock()
        with pytest.raises(ridgemc.InputError, match="another run"):
            with_flock.__enter__()
    finished = study.finished()
    study.control()
    resumed = finish(*run_without_flock(study))
    assert resumed.returncode == 0
    assert ("waiting up to 20 s" in resumed.stderr) == (machine == "another")
    study.assert_none_repeated(finished)
    study.assert_resumes(expected)
    assert not [name for name in contents(study.store) if LOCK in name]


def test_a_run_that_lost_its_lease_writes_no_more(tmp_path, no_flock):
    first, second = storage_at(tmp_path), storage_at(tmp_path)
    with first.lock():
        assert first.is_vacant()
        first.write_all({"key": b"first"})
        (tmp_path / f"{LOCK}.lease").unlink()  # as a second run does, once the first has slept
        with second.lock():
            second.write("key", b"second")
            with pytest.raises(ridgemc.RunError, match="lost its lease"):
                first.write_all({"key": b"first"})
            with pytest.raises(ridgemc.RunError, match="lost its lease"):
                first.delete("key")
    assert first.read("key") == b"second"
