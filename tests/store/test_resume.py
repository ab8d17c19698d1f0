"""However a run ends, the next one keeps what had finished and arrives at the same bits."""

import os
import re
import shutil
import signal
import threading
import time
from itertools import repeat, takewhile

import numpy as np
import pytest

import ridgemc
from live_runs import (
    RIDGEMC,
    Namespace,
    assert_same_bits,
    contents,
    finish,
    listening,
    require_namespaces,
    started,
    wait_until,
)
from ridgemc.store.directory import Directory
from ridgemc.store.locations import storage_at
from ridgemc.store.records import CaseRecords, Records

ROWS = 8192  # inputs to a block
LARGER = {"trials": 300, "widths": (10, 50, 100, 1000), "scales": (0.5, 1.0)}


def blocks_on_record(study):
    return int(
        CaseRecords(Records(storage_at(study.store)), (0,)).read("progress").get("0.blocks", 0)
    )


def test_a_run_in_progress_and_after_a_kill(study):
    study.resize(trials=600)
    expected = study.undisturbed()
    study.control(hang=400)
    with started(*study.command()) as run:
        wait_until(lambda: len(study.finished()))
        assert listening(run) == set()
        with pytest.raises(ridgemc.InputError, match="another run is writing"):
            ridgemc.run(study.workflow, study.store)
        report = finish(*RIDGEMC, "status", study.store)
        assert report.returncode == 1
        assert "of 600 trials in measure_params_scale=1.0\ndamaged  nothing" in report.stdout
    assert len(study.finished()) < 3 * 600
    study.assert_resumes(expected)


@pytest.mark.parametrize(
    ("number", "cluster"),
    [
        (signal.SIGTERM, "threads"),
        pytest.param(signal.SIGINT, "threads", marks=pytest.mark.slow),
        pytest.param(signal.SIGTERM, "local", marks=pytest.mark.slow),
        pytest.param(signal.SIGINT, "local", marks=pytest.mark.slow),
    ],
)
def test_a_signal_stops_a_run_whose_tasks_hang(study, tmp_path, number, cluster):
    study.resize(trials=600)
    expected = study.undisturbed()
    study.control(hang=400)
    command = study.command("--cluster", cluster, "--workers", 2)
    with started(*command, log=tmp_path / "log") as run:
        wait_until(lambda: len(study.calls()) > 400)
        family = [run, *run.children(recursive=True)]
        for process in family if number == signal.SIGINT else [run]:  # as a terminal does
            process.send_signal(number)
        assert run.wait(60) == 1
        wait_until(lambda: not any(p.is_running() and p.status() != "zombie" for p in family[1:]))
    assert (tmp_path / "log").read_text().endswith("the same command resumes\n")
    assert "Traceback" not in (tmp_path / "log").read_text()
    assert len(study.finished())
    study.assert_resumes(expected)


@pytest.mark.slow
@pytest.mark.parametrize("workers_are", ["starting", "busy"])
def test_ctrl_c_in_a_terminal_shows_no_traceback_of_a_worker(study, tmp_path, workers_are):
    study.resize(trials=2000)
    study.control(pause=0.01)
    with started(*study.command("--cluster", "local", "--workers", 2), log=tmp_path / "log") as run:
        wait_until(lambda: len(run.children()) == 3)  # with the resource tracker
        if workers_are == "busy":
            wait_until(lambda: len(study.calls()) > 100)
        time.sleep(0.3)
        os.killpg(run.pid, signal.SIGINT)
        assert run.wait(60) == 1
    assert (tmp_path / "log").read_text().endswith("the same command resumes\n")
    assert "Traceback" not in (tmp_path / "log").read_text()


def test_an_interrupt_keeps_what_was_not_yet_committed(study):
    def interrupt(share):
        if share:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ridgemc.run(study.workflow, study.store, progress=interrupt)
    assert len(study.finished()) > 0


@pytest.mark.parametrize("cluster", ["threads", pytest.param("local", marks=pytest.mark.slow)])
def test_a_failing_function_is_named_and_the_run_resumes(study, cluster):
    study.resize(trials=600)
    expected = study.undisturbed()
    study.control(fail=400)
    failed = finish(*study.command("--cluster", cluster))
    assert failed.returncode == 1
    assert re.search(r"gamma failed at \S+, line \d+", failed.stderr)
    assert failed.stderr.endswith("ZeroDivisionError: planted\n")
    assert len(study.finished())
    study.assert_resumes(expected)


def test_a_killed_long_trial_keeps_its_finished_blocks(study):
    study.resize(trials=1, count=40 * ROWS)
    expected = study.undisturbed()
    study.control(hang=25)
    with started(*study.command()):
        wait_until(lambda: blocks_on_record(study) >= 10)
    kept = blocks_on_record(study)
    study.assert_resumes(expected)
    assert len(study.calls()) == 40 - kept
    assert blocks_on_record(study) == 0


@pytest.fixture
def half_done(study):
    study.resize(trials=1, count=12 * ROWS)
    study.control(fail=8)
    with pytest.raises(ridgemc.RunError):
        ridgemc.run(study.workflow, study.store, workers=1)
    assert blocks_on_record(study)
    return study


def test_an_unfinished_trial_can_be_extended(half_done):
    kept = blocks_on_record(half_done)
    half_done.resize(trials=2, count=12 * ROWS, widths=(10, 50, 100, 1000))
    half_done.assert_resumes(half_done.undisturbed())
    assert len(half_done.calls()) == 2 * 12 - kept


def test_sums_over_blocks_of_another_size_are_dropped(half_done):
    records = CaseRecords(Records(storage_at(half_done.store)), (0,))
    records.write("progress", records.read("progress") | {"0.rows": np.array(64)})
    half_done.assert_resumes(half_done.undisturbed())
    assert len(half_done.calls()) == 12


@pytest.mark.slow
@pytest.mark.parametrize("is_extension", [False, True])
def test_a_run_may_end_after_any_write(study, tmp_path, monkeypatch, is_extension):
    study.resize(trials=3)
    if is_extension:
        ridgemc.run(study.workflow, study.store)
        study.resize(**LARGER | {"trials": 4})
    states, write, one_at_a_time = [], Directory.write, threading.Lock()

    def write_and_copy(place, key, content):
        with one_at_a_time:
            write(place, key, content)
            states.append(shutil.copytree(study.store, tmp_path / str(len(states))))

    with monkeypatch.context() as patch:
        patch.setattr(Directory, "write", write_and_copy)
        expected = ridgemc.run(study.workflow, study.store)
    whole = contents(study.store)
    assert len(states) > 20
    for study.store in states:
        ridgemc.open(study.store)
        study.assert_resumes(expected)
        assert contents(study.store) == whole


def kill_at(study, moment, delay, **control):
    """Kill a run some time after `moment` has come, and check that it repeated nothing."""
    finished = study.finished()
    study.control(**control)
    with started(*study.command("--workers", 2)) as run:
        wait_until(moment, step=0.001)
        time.sleep(delay)
        run.kill()
        assert run.wait() == -signal.SIGKILL
    study.assert_none_repeated(finished)
    assert np.isin(finished, study.finished()).all()


def delays(longest, hits):
    """Ten at random, and then none at all until a kill has come in time to count as a hit."""
    yield from np.random.default_rng(4).uniform(0, longest, 10)
    yield from takewhile(lambda _: not any(hits), repeat(0, 30))
    assert any(hits)


@pytest.mark.slow
def test_ten_kills_during_creation(study):
    expected, half_made = study.undisturbed(), []
    for delay in delays(0.06, half_made):
        shutil.rmtree(study.store, ignore_errors=True)
        kill_at(study, study.store.exists, delay, hang=0)
        half_made.append(not (study.store / "records/root.json").exists())
        study.assert_resumes(expected)


@pytest.mark.slow
def test_ten_kills_during_extension(study, tmp_path):
    ridgemc.run(study.workflow, tmp_path / "small")
    study.resize(**LARGER)
    expected, half_extended = study.undisturbed(), []
    first = "sup_error/zarr.json"
    old = (tmp_path / "small" / first).read_bytes()
    for delay in delays(0.03, half_extended):
        shutil.rmtree(study.store, ignore_errors=True)
        shutil.copytree(tmp_path / "small", study.store)
        kill_at(study, lambda: (study.store / first).read_bytes() != old, delay, hang=0)
        half_extended.append(ridgemc.open(study.store).sizes["trial"] == 100)
        study.assert_resumes(expected)


@pytest.mark.slow
def test_ten_kills_in_the_course_of_one_study(study):
    """The moments go by the run's progress, and no run gets further than 550 of 6000 trials."""
    study.resize(**LARGER | {"trials": 3000})
    expected, random = study.undisturbed(), np.random.default_rng(4)
    for calls, delay in zip(random.integers(550, size=5), random.uniform(0, 0.01, 5), strict=True):
        kill_at(study, lambda n=calls: len(study.calls()) > n, delay, pause=0.004, hang=550)
        kept = len(study.finished())
        kill_at(study, lambda n=kept: len(study.finished()) > n, delay, pause=0.004, hang=550)
    assert 0 < len(study.finished()) < expected.sup_error.size
    study.assert_resumes(expected)
    assert not list(study.store.rglob("*.partial"))


@pytest.mark.slow
def test_a_full_disk_is_named_and_the_run_resumes(study, tmp_path):
    require_namespaces()
    study.resize(trials=3000)
    expected, disk = study.undisturbed(), tmp_path / "disk"
    disk.mkdir()
    study.store = disk / "study.zarr"
    with Namespace("mount") as inside:
        inside.do("mount", "-t", "tmpfs", "-o", "size=4k", "small", disk)
        for size in ("4k", "64k", "280k"):  # full at the root, in creation, and in mid-run
            inside.do("mount", "-o", f"remount,size={size}", disk)
            failed = finish(*inside.enter, *study.command())
            assert failed.returncode == 1
            assert f"error: {study.store}: No space left on device" in failed.stderr
        inside.do("cp", "-r", study.store, tmp_path / "full")
        inside.do("mount", "-o", "remount,size=10m", disk)
        study.control()
        inside.do(*study.command())
        inside.do("cp", "-r", study.store, tmp_path / "resumed")
    study.store = tmp_path / "full"
    assert len(study.finished())
    study.assert_none_repeated(study.finished())
    assert_same_bits(ridgemc.open(tmp_path / "resumed"), expected)
