"""Job scripts for every batch system, and stand-ins for the commands of those that we lack."""

import logging
import os
import time

import pytest

import ridgemc
from ridgemc.clusters import batch, jobs, profiles

SIZE = 'jobs = 1\ncores = 4\nmemory = "8GiB"\nwalltime = "1-02:30:00"\ninterface = "lo"\n'
OAR = 'jobqueue.memory_per_core_property_name = "memcore"'


@pytest.fixture
def profile(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(kind, text=""):
        (tmp_path / "profile.toml").write_text(f'kind = "{kind}"\n{SIZE}{text}')
        return tmp_path / "profile.toml"

    return write


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Puts shell scripts on the PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def install(**scripts):
        for name, script in scripts.items():
            (folder / name).write_text(f"#!/bin/sh\n{script}\n")
            (folder / name).chmod(0o755)

    return install


def job_of(path, command=None):
    system = jobs.BatchSystem(profiles.load(path))
    system.make_logs()
    return jobs.BatchJob(
        system, system.profile, "w", command or batch.worker_command(system, "w", ["A"])
    )


@pytest.mark.parametrize(
    ("kind", "text", "lines"),
    [
        ("slurm", "", ["--cpus-per-task=4", "--mem=8G", "-t 26:30:00"]),
        ("pbs", "", ["-l select=1:ncpus=4:mem=8192MB", "-l walltime=26:30:00"]),
        ("pbs", 'jobqueue.resource_spec = "nodes=1:ppn=4"', ["#PBS -l nodes=1:ppn=4"]),
        ("moab", "", ["-l nodes=1:ppn=4,mem=8192mb", "-l walltime=26:30:00"]),
        ("sge", "", ["-pe smp 4", "-l mem_free=2048M", "-l h_rt=26:30:00", "-S /bin/bash"]),
        ("sge", 'jobqueue.resource_spec = "h_vmem=2G"', ["#$ -l h_vmem=2G"]),
        ("lsf", 'jobqueue.lsf_units = "mb"', ["-n 4", "-M 8590", "-W 26:30"]),
        ("lsf", 'jobqueue = {mem = "2GB", lsf_units = "MB"}', ["-M 2000"]),
        ("slurm", 'directives = ["#SBATCH --gres=gpu:1"]', ["\n#SBATCH --gres=gpu:1"]),
        ("oar", OAR, ["-l /nodes=1/core=4,walltime=26:30:00", "-p memcore>=2048"]),
        ("htcondor", "", ["DaskWorkerCores = 4", f"Memory = {2**33}", "CurrentStatus > 95400"]),
    ],
)
def test_each_system_is_asked_for_cores_memory_and_time(profile, kind, text, lines):
    script = job_of(profile(kind, text)).script
    assert [line for line in lines if f"{line}\n" not in script] == []
    assert script.count("dask_worker A ") == 1
    assert f"--lifetime={26 * 3600 + 25 * 60}s" in script
    assert "--dashboard-address=127.0.0.1:0" in script


def test_a_directive_for_grid_engines_slots_replaces_ours(profile):
    script = job_of(profile("sge", 'directives = ["-pe shm 4"]')).script
    assert [line for line in script.splitlines() if "-pe " in line] == ["#$ -pe shm 4"]
    assert "-pe " not in job_of(profile("sge", 'jobqueue.job_directives_skip = ["-pe"]')).script


@pytest.mark.parametrize(("typed", "in_folder"), [("env/bin/python", True), ("python3", False)])
def test_a_path_to_python_is_relative_to_the_profile(profile, tmp_path, typed, in_folder):
    python = profiles.load(profile("slurm", f'python = "{typed}"')).python
    assert python == (str(tmp_path / typed) if in_folder else typed)


@pytest.mark.parametrize(
    ("kind", "program", "script"),
    [
        ("slurm", "sbatch", 'sh "$1"; echo Submitted batch job 7'),
        ("pbs", "qsub", 'sh "$1"; echo 7.server'),
        ("moab", "msub", 'sh "$1"; echo 7'),
        ("lsf", "bsub", "sh; echo '3 days of quota left' >&2; echo 'Job <7> is submitted'"),
        ("oar", "oarsub", 'for last; do :; done; sh -c "$last"; echo OAR_JOB_ID=7'),
        (
            "htcondor",
            "condor_submit",
            """./$(sed -n 's/^Executable = //p' "$1"); echo '1 job(s) submitted to cluster 7.'""",
        ),
    ],
)
def test_what_is_submitted_runs_the_command_as_given(profile, stand_in, kind, program, script):
    stand_in(**{program: script})
    setup = f'setup = ["echo ready  # for the job", "# a comment"]\n{OAR * (kind == "oar")}'
    job = job_of(profile(kind, setup), ["echo", "it's $(not) a #comment; 100%"])
    job.submit()
    assert job.id in ("7", "7.0")
    assert job.log.read_text() == "ready\nit's $(not) a #comment; 100%\n"
    assert job.has_ended


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo 'long: No such queue.' >&2; exit 255", "refused a job: long: No such queue.$"),
        ("echo 'Over your quota.'; exit 1", "refused a job: Over your quota.$"),
        ("exit 1", "refused a job: it gave no reason"),
    ],
)
def test_a_refusal_comes_with_its_reason(profile, stand_in, script, cause):
    stand_in(bsub=script)
    with pytest.raises(ridgemc.RunError, match=cause):
        job_of(profile("lsf")).submit()


def test_commands_that_hang_are_given_up(profile, stand_in, monkeypatch):
    stand_in(sbatch="echo 7", scancel="sleep 60")
    monkeypatch.setattr(jobs, "_ANSWER_SECONDS", 2)
    job, started = job_of(profile("slurm")), time.monotonic()
    job.submit()
    job.cancel()
    assert time.monotonic() < started + 50
    stand_in(sbatch="sleep 60")
    with pytest.raises(ridgemc.RunError, match="sbatch gave no answer in 2 s"):
        job.submit()


def test_jobs_that_are_killed_without_a_sign_end_the_run(profile, stand_in, caplog):
    """Each has a log, and then outlives its wall time with neither a worker nor an ending."""
    stand_in(sbatch='echo begun > $(grep -o "worker[0-9]*.log" "$1"); echo 7', scancel="")
    system = jobs.BatchSystem(profiles.load(profile("slurm")).model_copy(update={"walltime": 0}))
    with caplog.at_level(logging.INFO, "ridgemc"), batch.on_batch_jobs(system) as engine:
        deadline = time.monotonic() + 60
        with pytest.raises(ridgemc.RunError, match=r"keep ending .*worker3.log ends: begun"):  # noqa: PT012
            while time.monotonic() < deadline:
                engine.poll(1)
                time.sleep(0.05)
    assert "waiting for workers (queued jobs: 7)" in caplog.messages
