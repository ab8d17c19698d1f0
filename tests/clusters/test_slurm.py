"""A real SLURM, in namespaces of its own."""

import re
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import ridgemc
from batch_runs import submit
from live_runs import (
    Namespace,
    Watched,
    assert_same_bits,
    finish,
    require_namespaces,
    started,
    wait_until,
)

pytestmark = pytest.mark.slow

CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.sock
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES
"""
DAEMONS = """
mkdir state spool
mungekey --create --keyfile "$PWD/munge.key"
munged --force --key-file "$PWD/munge.key" --socket "$PWD/munge.sock" --pid-file "$PWD/munge.pid" \\
    --seed-file "$PWD/munge.seed" --log-file "$PWD/munge.log"
slurmctld -D & slurmd -D -N localhost & wait
"""
PROFILE = 'kind = "slurm"\ncores = 1\nmemory = "2GiB"\ninterface = "lo"\n'


@pytest.fixture(scope="module")
def daemons():
    require_namespaces("ip", "ss", "munged", "slurmctld", "slurmd", "sbatch")
    with (
        tempfile.TemporaryDirectory() as folder,  # a short path, as a socket needs
        pytest.MonkeyPatch.context() as patch,
        Namespace("net") as network,
    ):
        Path(folder, "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
        patch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        network.do("ip", "link", "set", "lo", "up")
        network.do("ip", "address", "add", "127.0.0.2/8", "dev", "lo")  # slurmd needs a second one
        # When the first process of this namespace ends, so do the daemons and every job.
        contained = ("unshare", "--pid", "--mount-proc", "--kill-child")
        with started(*network.enter, *contained, "sh", "-ec", DAEMONS, cwd=folder):
            wait_until(lambda: "idle" in finish(*network.enter, "sinfo").stdout, step=0.5)
            yield network


@pytest.fixture
def slurm(daemons):
    yield daemons
    daemons.do("scancel", "--partition=main")
    wait_until(lambda: not queue(daemons), step=0.5)


def profile_for(study, text, walltime="00:10:00"):
    (study.folder / "slurm.toml").write_text(f'{PROFILE}walltime = "{walltime}"\n{text}')
    return study.folder / "slurm.toml"


def queue(slurm):
    return slurm.do("squeue", "--noheader", "--format=%j").split()


def worker_process(logs):
    """One that a job with these logs has started through its nanny."""

    def find():
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                is_ours = any(str(logs) in word for word in process.parent().cmdline())
                if is_ours and "--multiprocessing-fork" in process.cmdline():
                    return process
        return None

    return wait_until(find)


@pytest.mark.portable
def test_submit_finishes_a_study_over_tls(slurm, tmp_path):
    study = Watched(tmp_path / 'it\'s a "$(study)"; 100%', trials=1000)
    expected = study.undisturbed()
    study.control(pause=0.03)
    _, log, folder = submit(slurm, study, profile_for(study, "jobs = 2"))
    logs = [folder / f"worker{number}.log" for number in (1, 2)]
    wait_until(lambda: all(each.exists() and "Registered to" in each.read_text() for each in logs))

    assert "waiting for workers (queued jobs: " in log.read_text()
    [keys] = folder.glob("keys-*")
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (keys, *keys.iterdir())]
    assert modes == [0o700, 0o600, 0o600, 0o600]
    for each in logs:
        assert re.search(r"Registered to: +tls://", each.read_text())
        assert "tcp://" not in each.read_text()
    sockets = slurm.do("ss", "--listening", "--tcp", "--numeric", "--no-header").splitlines()
    assert {line.split()[3].partition(":")[0] for line in sockets} == {"127.0.0.1"}

    wait_until(lambda: not queue(slurm), step=0.5)
    assert log.read_text().endswith(f"Results are in {study.store}\n")
    assert "Traceback" not in log.read_text()
    assert not keys.exists()
    assert_same_bits(ridgemc.open(study.store), expected)


def test_jobs_are_replaced_when_cancelled_and_before_their_wall_time(slurm, study):
    study.resize(trials=1, count=800 * 8192)
    expected = study.undisturbed()
    study.control(pause=0.15)
    *_, folder = submit(slurm, study, profile_for(study, "max_jobs = 3", walltime="00:01:00"))
    wait_until(lambda: len(study.calls()) > 10)
    assert sorted(queue(slurm)) == ["ridgemc-driver", "ridgemc-worker1"]  # so little is worth one
    slurm.do("scancel", "--name=ridgemc-worker1")
    wait_until(lambda: "ridgemc-worker3" in queue(slurm), seconds=150, step=0.5)
    assert "worker-lifetime-reached" in (folder / "worker2.log").read_text()
    assert not any("TIME LIMIT" in each.read_text() for each in folder.glob("slurm-*.out"))
    (study.folder / "pause").unlink()
    wait_until(lambda: not queue(slurm), step=0.5)
    assert_same_bits(ridgemc.open(study.store), expected)


@pytest.mark.portable
def test_a_run_survives_workers_that_are_killed_in_the_middle_of_tls(slurm, study):
    study.resize(trials=2, count=150 * 8192)
    expected = study.undisturbed()
    study.control(pause=0.2)
    _, log, folder = submit(slurm, study, profile_for(study, "jobs = 2"))
    for _ in range(3):
        calls = len(study.calls())
        wait_until(lambda: len(study.calls()) > calls + 20)  # noqa: B023
        worker_process(folder).kill()
    (study.folder / "pause").unlink()
    wait_until(lambda: not queue(slurm), seconds=120, step=0.5)
    assert log.read_text().endswith(f"Results are in {study.store}\n")
    assert_same_bits(ridgemc.open(study.store), expected)


def test_a_cancelled_driver_takes_its_workers_along_and_resumes(slurm, study):
    expected = study.undisturbed()
    study.control(hang=600)
    job, log, folder = submit(slurm, study, profile_for(study, "jobs = 1"))
    wait_until(lambda: len(study.finished()))
    slurm.do("scancel", job)
    wait_until(lambda: not queue(slurm), step=0.5)
    assert "the same command resumes" in log.read_text()
    assert not list(folder.glob("keys-*"))
    study.assert_resumes(expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('queue = "absent"', "the batch system refused a job: .*partition"),
        ('python = "absent-python"', r"keep ending before their workers connect; .*absent-python"),
    ],
)
def test_jobs_that_cannot_start_end_the_run(slurm, study, text, cause):
    profile = profile_for(study, f"jobs = 2\n{text}")
    failed = finish(*slurm.enter, *study.command("--cluster", profile))
    assert failed.returncode == 1
    assert re.search(cause, failed.stderr), failed.stderr
    wait_until(lambda: not queue(slurm), step=0.5)
