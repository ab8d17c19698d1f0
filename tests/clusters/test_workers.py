"""Runs on worker processes that die, differ, and come late."""

import io
import logging
import os
import shutil
import signal
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import cloudpickle
import dask.config
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster, SchedulerPlugin
from distributed.comm import CommClosedError

import ridgemc
from live_runs import assert_same_bits, finish, free_port, listening, started, wait_until
from ridgemc.clusters import waiting
from ridgemc.common.dotted import flattened
from ridgemc.execution.schedule import TaskSize

DASK = (sys.executable, "-m", "dask")
ON_LOOPBACK = ("--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard")


@contextmanager
def cluster_in_this_process(workers):
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, processes=False, **options) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


def worker(address, source=None):
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    arguments = (address, "--nthreads=1", "--no-nanny", *ON_LOOPBACK)
    return started(*DASK, "worker", *arguments, env=environment)


def other_source(folder, fault):
    """A folder to put first on a worker's path."""
    package = shutil.copytree(Path(ridgemc.__file__).parent, folder / "source/ridgemc")
    if fault == "missing":
        (package / "__init__.py").write_text("raise ModuleNotFoundError('No module named ridgemc')")
    else:
        with (package / "study/tally.py").open("a") as file:
            file.write("# one more line\n")
    return package.parent


FAULTS = {"missing": "has no usable ridgemc", "different": r"has ridgemc \S+ \(source"}


def settings():
    """Hashed, so that a failure prints no values from the environment."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    everything = os.environ | flattened(dask.config.config) | handlers | np.geterr()
    return {name: hash(repr(value)) for name, value in everything.items()}


def test_the_callers_client_stays_open_and_is_left_clean(study):
    expected = study.undisturbed()
    with cluster_in_this_process(2) as client:
        before, scheduler = settings(), client.cluster.scheduler
        plugins = set(scheduler.plugins) | set(scheduler.worker_plugins)
        assert_same_bits(ridgemc.run(study.workflow, cluster=client), expected)
        study.control(fail=100)
        with pytest.raises(ridgemc.RunError, match="planted"):
            ridgemc.run(study.workflow, cluster=client)
        assert settings() == before
        assert (set(scheduler.plugins) | set(scheduler.worker_plugins)) == plugins
        assert client.gather([client.submit(abs, -1)]) == [1]
        wait_until(lambda: not scheduler.tasks)
    with pytest.raises(ridgemc.InputError, match="must be open"):
        ridgemc.run(study.workflow, cluster=client)


def test_local_listens_on_loopback_only_and_changes_no_setting(study, capfd):
    expected, before, addresses = study.undisturbed(), settings(), set()
    others = listening(psutil.Process())

    def look(share):
        addresses.update(listening(psutil.Process()) - others)

    found = ridgemc.run(study.workflow, cluster="local", workers=2, progress=look)
    assert_same_bits(found, expected)
    assert len(addresses) >= 3
    assert {address.ip for address in addresses} == {"127.0.0.1"}
    assert listening(psutil.Process()) == others
    assert settings() == before
    assert capfd.readouterr() == ("", "")


def test_dask_stays_silent_until_its_cluster_has_closed(study, monkeypatch):
    dasks, close, printed = logging.getLogger("distributed"), LocalCluster.close, io.StringIO()

    def close_noisily(cluster):
        close(cluster)
        dasks.error("a connection closed late")

    monkeypatch.setattr(dasks, "handlers", [logging.StreamHandler(printed)])
    monkeypatch.setattr(LocalCluster, "close", close_noisily)
    study.resize(trials=1)
    ridgemc.run(study.workflow, cluster="local", workers=1)
    dasks.error("heard again")
    assert printed.getvalue() == "heard again\n"


class Caching:
    """A reference that gains something unpicklable where it is called on a whole block."""

    def __call__(self, x):
        if len(x) > 1000:
            self.lock = threading.Lock()
        return np.linalg.norm(x, axis=1) / np.sqrt(2 * np.pi)


def test_values_that_change_in_use_still_reach_a_late_worker():
    measure = ridgemc.Density(ridgemc.Gaussian(2), lambda a, c: 1 + c, reference=Caching())
    table = {"trials": 1, "widths": [4096], "activation": "relu"}
    workflow = ridgemc.Workflow(measure=measure, inputs={"kind": "box", "count": 2e6}, **table)
    with cluster_in_this_process(1) as client:
        deadline = time.monotonic() + 60

        def add_a_worker(share):
            assert time.monotonic() < deadline, "the cluster hangs"
            if share and len(client.cluster.workers) == 1:
                client.cluster.scale(2)
                client.wait_for_workers(2)

        results = ridgemc.run(workflow, cluster=client, progress=add_a_worker)
        assert all(each.state.executed_count for each in client.cluster.workers.values())
        assert_same_bits(results, ridgemc.run(workflow))
        with pytest.raises(ridgemc.RunError, match=r"cannot be sent to workers: .*lock"):
            ridgemc.run(workflow, cluster=client)


class Sizes(SchedulerPlugin):
    largest = 0

    def transition(self, key, start, finish, *arguments, nbytes=0, **details):
        if finish == "memory" and key.startswith("load-problem"):
            self.largest = max(self.largest, nbytes)


def test_the_scheduler_sees_the_size_of_results():
    x, sizes = np.random.default_rng(0).normal(size=(2**17, 8)), Sizes()
    table = {"trials": 1, "widths": [8], "activation": "relu", "inputs": x}
    with cluster_in_this_process(1) as client:
        client.cluster.scheduler.add_plugin(sizes)
        ridgemc.run(ridgemc.Workflow(measure=ridgemc.Gaussian(8), **table), cluster=client)
    assert x.nbytes < sizes.largest < 1.1 * x.nbytes


def test_a_run_without_workers_keeps_saying_so(study, caplog, monkeypatch):
    monkeypatch.setattr(waiting, "_PATIENCE", 0.1)
    study.resize(trials=3)
    with cluster_in_this_process(0) as client, caplog.at_level(logging.INFO, "ridgemc"):
        deadline = time.monotonic() + 60

        def add_a_worker(share):
            assert time.monotonic() < deadline
            if caplog.messages.count("waiting for workers") == 2:
                client.cluster.scale(1)

        ridgemc.run(study.workflow, cluster=client, progress=add_a_worker)
    assert len(study.calls()) == 3


class Gauge(SchedulerPlugin):
    def __init__(self):
        self.most_tasks = self.jobs = 0

    def update_graph(self, scheduler, **graph):
        self.most_tasks, self.jobs = max(self.most_tasks, len(scheduler.tasks)), self.jobs + 1


def test_graphs_and_the_window_do_not_grow_with_the_study(monkeypatch):
    """Warnings are errors here, Dask's about a large graph among them."""
    monkeypatch.setattr(TaskSize, "of", lambda *_: TaskSize(1e-6, 4))  # a job for each block
    sizes, send = [], Client.get

    def measured(client, tasks, *arguments, **options):
        sizes.append(len(cloudpickle.dumps(tasks)))
        return send(client, tasks, *arguments, **options)

    monkeypatch.setattr(Client, "get", measured)
    measure = {"kind": "gaussian", "dim": 8, "variance_decay": 1}
    gauges, largest = [], []
    with cluster_in_this_process(2) as client:
        for blocks in (6, 60):  # the second has 30 MiB of inputs
            x = np.random.default_rng(0).normal(size=(8192 * blocks, 8))
            table = {"seed": 1, "trials": 2, "widths": [16], "activation": "relu", "inputs": x}
            gauges.append(Gauge())
            client.cluster.scheduler.add_plugin(gauges[-1], name=f"gauge{blocks}")
            ridgemc.run(ridgemc.Workflow(measure=measure, **table), cluster=client)
            client.cluster.scheduler.remove_plugin(f"gauge{blocks}")
            largest.append(max(sizes))
    assert gauges[1].jobs > 60
    assert gauges[1].most_tasks < 40
    assert largest[1] < 1.2 * largest[0] < 20_000


@pytest.mark.parametrize("fault", ["missing", pytest.param("different", marks=pytest.mark.slow)])
def test_a_worker_with_another_ridgemc_is_reported_before_work(study, tmp_path, fault):
    with (
        cluster_in_this_process(1) as client,
        worker(client.scheduler.address, other_source(tmp_path, fault)),
    ):
        client.wait_for_workers(2, timeout=90)
        with pytest.raises(ridgemc.RunError, match=FAULTS[fault]):
            ridgemc.run(study.workflow, study.store, cluster=client)
    assert len(study.calls()) == 0
    assert not study.store.exists()


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("good_workers", [0, 1])
def test_a_late_worker_with_another_ridgemc_is_reported(study, tmp_path, fault, good_workers):
    expected, source = study.undisturbed(), other_source(tmp_path, fault)
    study.control(pause=0.02)
    with cluster_in_this_process(good_workers) as client:
        command = study.command("--cluster", client.scheduler.address)
        with started(*command, log=tmp_path / "log") as run:
            wait_until(lambda: client.cluster.scheduler.tasks)
            with worker(client.scheduler.address, source):
                assert run.wait(90) == 1
        study.control()
    log = (tmp_path / "log").read_text()
    assert "install the same on every worker" in log
    assert "Traceback" not in log
    assert good_workers or not len(study.finished())
    study.assert_resumes(expected)


@pytest.mark.slow
def test_workers_are_killed_and_replaced(study):
    study.resize(trials=6, count=40 * 8192)
    expected, killed = study.undisturbed(), set()
    study.control(pause=0.1)
    with started(*study.command("--cluster=local", "--workers=2")) as run:
        for calls in (20, 60, 100, 140):
            wait_until(lambda: len(study.calls()) > calls)  # noqa: B023
            workers = [each for each in run.children() if listening(each)]
            for each in workers if calls == 100 else workers[:1]:  # once all, and their data
                each.kill()
                killed.add(each.pid)
        assert run.wait(120) == 0
    assert len(killed) >= 4
    assert len(study.calls()) < 2 * 6 * 40
    assert_same_bits(ridgemc.open(study.store), expected)


@pytest.mark.slow
def test_a_lost_scheduler_ends_the_run(study, tmp_path):
    expected, port, log = study.undisturbed(), free_port(), tmp_path / "log"
    study.control(hang=600)
    address = f"tcp://127.0.0.1:{port}"
    with started(*DASK, "scheduler", f"--port={port}", *ON_LOOPBACK) as scheduler:
        wait_until(lambda: len(listening(scheduler)) > 1)
        with worker(address), started(*study.command("--cluster", address), log=log) as run:
            wait_until(lambda: len(study.finished()))
            scheduler.kill()
            assert run.wait(90) == 1
    assert "scheduler was lost" in log.read_text()
    assert "Traceback" not in log.read_text()
    study.assert_resumes(expected)


@pytest.mark.slow
def test_a_run_says_that_it_waits_for_a_frozen_worker_or_scheduler(study, tmp_path):
    port, log = free_port(), tmp_path / "log"
    address = f"tcp://127.0.0.1:{port}"
    study.control(pause=0.1)
    scheduling = (*DASK, "scheduler", f"--port={port}", *ON_LOOPBACK)
    with started(*scheduling, log=log) as scheduler, worker(address) as only:
        wait_until(lambda: "Starting worker compute stream" in log.read_text())
        only.suspend()
        with started(*study.command("--cluster", address), log=tmp_path / "run") as run:
            wait_until(lambda: "waiting for the workers to" in (tmp_path / "run").read_text())
            only.resume()
            wait_until(lambda: len(study.calls()))
            scheduler.suspend()
            wait_until(lambda: "waiting for the scheduler" in (tmp_path / "run").read_text())
            study.control(pause=0)
            scheduler.resume()
            assert run.wait(90) == 0


@pytest.mark.slow
def test_a_script_without_a_main_guard_is_told_so(study, tmp_path):
    script = tmp_path / "script.py"
    call = f"ridgemc.run({str(study.workflow)!r}, cluster='local', workers=1)"
    script.write_text(f"import ridgemc\n{call}\n")
    with started(sys.executable, script, log=tmp_path / "log") as run:
        assert run.wait(90) == 1
    assert 'under `if __name__ == "__main__":`' in (tmp_path / "log").read_text()


@pytest.mark.slow
def test_six_workers_start_on_one_cold_kernel_cache(study, tmp_path):
    study.resize(trials=6, count=20 * 8192)
    expected, cache = study.undisturbed(), tmp_path / "cache"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    done = finish(*study.command("--cluster=local", "--workers=6"), env=environment)
    assert done.returncode == 0, done.stderr
    assert_same_bits(ridgemc.open(study.store), expected)

    kernels = {path: path.stat().st_mtime_ns for path in cache.rglob("*.nb?")}
    assert kernels
    shutil.rmtree(study.store)
    assert finish(*study.command(), env=environment).returncode == 0
    assert {path: path.stat().st_mtime_ns for path in cache.rglob("*.nb?")} == kernels
    assert_same_bits(ridgemc.open(study.store), expected)


def test_a_connection_that_closes_during_a_fetch_is_named(monkeypatch):
    async def closed(future):
        raise CommClosedError

    monkeypatch.setattr("ridgemc.clusters.remote._fetch", closed)
    keys = {"inputs": np.eye(2), "activation": "relu", "trials": 1, "widths": [4]}
    workflow = ridgemc.Workflow(measure=ridgemc.Gaussian(2), **keys)
    with cluster_in_this_process(1) as client, pytest.raises(ridgemc.RunError, match="was lost"):
        ridgemc.run(workflow, cluster=client)
