"""Profiles, `--cluster` values and job scripts. Nothing here starts a cluster."""

import os
import socket
import sys
import tomllib

import pytest
import yaml
from distributed.cli import dask_scheduler, dask_worker
from typer.testing import CliRunner

import ridgemc
from live_runs import REPOSITORY, Watched, finish
from ridgemc.cli import app
from ridgemc.clusters import batch, profiles

SHIPPED = REPOSITORY / "cluster"
SLURM = 'kind = "slurm"\ncores = 4\nmemory = "8GiB"\nwalltime = "1-02:30:00"\n'
FIXED = SLURM + "jobs = 2\n"


def profile_of(folder, text):
    (folder / "profile.toml").write_text(text)
    return folder / "profile.toml"


def dry_run(study, profile):
    arguments = [study.workflow, "--store", study.store, "--cluster", profile, "--dry-run"]
    return CliRunner().invoke(app, ["submit", *map(str, arguments)], catch_exceptions=False).stdout


@pytest.mark.parametrize("name", ["local", "slurm", "slurm_adaptive", "sge"])
def test_shipped_profiles_load(name):
    assert profiles.load(SHIPPED / f"{name}.toml").kind == name.partition("_")[0]


def test_keys_are_found_beside_the_profile(tmp_path):
    path = profile_of(tmp_path, (SHIPPED / "scheduler.toml").read_text())
    (tmp_path / "keys").mkdir()
    for name in ("ca.pem", "client.pem", "client.key"):
        (tmp_path / "keys" / name).write_text("not a key")
    assert profiles.load(path).tls.key == str(tmp_path / "keys/client.key")
    with pytest.raises(ridgemc.InputError, match="TLS files cannot be used"):
        ridgemc.run(Watched(tmp_path).workflow, cluster=path)


def test_a_profile_may_be_saved_as_windows_does(tmp_path):
    plain = profiles.load(profile_of(tmp_path, FIXED))
    text = FIXED.replace("slurm", "SLURM").replace("cores", "Cores").replace("\n", "\r\n")
    (tmp_path / "other.toml").write_bytes(text.encode("utf-8-sig"))
    assert profiles.load(tmp_path / "other.toml") == plain


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "kind: is missing"),
        ('kind = "slrum"', "kind: unknown kind 'slrum'; did you mean 'slurm'"),
        (FIXED + "wall_time = 1", "wall_time: unknown key; did you mean 'walltime'"),
        (SLURM, "jobs: give either"),
        (FIXED + "max_jobs = 3", "jobs: give either"),
        (SLURM + "min_jobs = 4\nmax_jobs = 3", "min_jobs: needs a max_jobs"),
        (FIXED + "threads = 3", "threads: must divide"),
        (FIXED.replace("1-02:30:00", "12:30"), "walltime: must have the form"),
        (FIXED.replace('"8GiB"', "8"), "memory: must be a size"),
        (FIXED + 'queue = "a\\n#SBATCH"', "queue: must be a name"),
        (FIXED + 'directives = ["-p a\\nrm x"]', "directives.0: must be one line"),
        (FIXED + "[driver]\ncores = 0", "driver.cores: must be greater"),
        (FIXED.replace("slurm", "htcondor") + 'queue = "a"', "queue: HTCondor has none"),
        (FIXED.replace("slurm", "oar"), "memory: OAR can ask for it only by a property"),
        (FIXED + 'parallel_environment = "smp"', "parallel_environment: only Grid Engine"),
        (FIXED + "jobqueue.job_cpus = 2", "jobqueue.job_cpus: .* did you mean 'job_cpu'"),
        (FIXED + 'jobqueue.walltime = "1"', "jobqueue.walltime: unknown key"),
        (FIXED + "jobqueue.ncpus = 2", "jobqueue.ncpus: not a keyword for this kind"),
        (FIXED + 'jobqueue.job_cpu = "two"', "jobqueue.job_cpu: "),
        (FIXED + 'jobqueue.config_name = "nope"', "jobqueue: dask-jobqueue cannot use"),
        (FIXED + 'jobqueue.job_directives_skip = "-n"', "jobqueue.job_directives_skip: "),
        (FIXED + 'jobqueue.shebang = "/bin/zsh"', "jobqueue.shebang: must be"),
        (FIXED + "jobqueue.job_cpu = 8\ndriver.cores = 3", "driver.jobqueue.job_cpu: is needed"),
        (FIXED + 'jobqueue.job_mem = "1G\\nrm x"', "jobqueue.job_mem: must be"),
        ('kind = "scheduler"\naddress = "somewhere"', "address: must be like"),
        ((SHIPPED / "scheduler.toml").read_text(), "tls.ca: there is no file"),
        ((SHIPPED / "scheduler.toml").read_text().replace("tls:", "tcp:"), "address: must start"),
    ],
)
def test_a_bad_profile_is_named_with_its_key(study, tmp_path, text, cause):
    with pytest.raises(ridgemc.InputError, match=f"profile.toml: {cause}"):
        ridgemc.run(study.workflow, study.store, cluster=profile_of(tmp_path, text))
    assert not study.store.exists()


@pytest.mark.parametrize(
    ("cluster", "workers", "cause"),
    [
        ("thread", None, "did you mean 'threads'"),
        ("slurm", None, "'slurm' is not threads, local, an address"),
        ("", None, "is not threads"),
        ("tcp://127.0.0.1", None, "is not threads"),
        ("tcp://127.0.0.1:99999", None, "is not threads"),
        ("absent.toml", None, "there is no such file"),
        ("tls://127.0.0.1:1", None, "needs keys"),
        ("127.0.0.1:1", 2, "keeps its own number"),
        ("threads", 0, "workers must be"),
        ("local", 1.5, "workers must be"),
        (4, None, "cluster must be"),
    ],
)
def test_a_bad_cluster_is_refused_before_anything_is_written(study, cluster, workers, cause):
    with pytest.raises(ridgemc.InputError, match=cause):
        ridgemc.run(study.workflow, study.store, cluster=cluster, workers=workers)
    assert not study.store.exists()


def test_an_unreachable_scheduler_leaves_no_store(study, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        text = f'kind = "scheduler"\naddress = "127.0.0.1:{deaf.getsockname()[1]}"\ntimeout = 0.2'
        with pytest.raises(ridgemc.RunError, match="cannot reach the scheduler"):
            ridgemc.run(study.workflow, study.store, cluster=profile_of(tmp_path, text))
    assert not study.store.exists()


def test_what_a_batch_system_needs_is_named(study, tmp_path, monkeypatch):
    profile = profile_of(tmp_path, FIXED)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ridgemc.InputError, match="slurm needs sbatch"):
        ridgemc.run(study.workflow, study.store, cluster=profile)
    monkeypatch.setitem(sys.modules, "dask_jobqueue", None)
    with pytest.raises(ridgemc.InputError, match=r"pip install '\.\[batch\]'"):
        ridgemc.run(study.workflow, study.store, cluster=profile)


def test_paths_in_a_script_stay_text(tmp_path, monkeypatch):
    study = Watched(tmp_path / 'it\'s a "$(touch x)" `touch y` 100%; #')
    monkeypatch.chdir(study.folder)
    echo = study.folder / "echo"
    echo.write_text('#!/bin/sh\nprintf "%s\\n" "$PWD" "$@"\n')
    echo.chmod(0o755)
    profile = profile_of(study.folder, FIXED + 'python = "./echo"\nqueue = "long"')
    before = os.listdir(study.folder)  # noqa: PTH208
    script = dry_run(study, profile)
    assert os.listdir(study.folder) == before  # noqa: PTH208
    assert "#SBATCH -p long" in script

    logs = study.folder / "ridgemc-logs" / script.split("/driver.log")[0].rpartition("/")[2]
    logs.mkdir(parents=True)
    assert finish("bash", input=script, cwd=tmp_path).returncode == 0
    options = [f"--store={study.store}", f"--cluster={profile}"]
    words = [str(study.folder), "-m", "ridgemc", "run", *options, "--", str(study.workflow)]
    assert (logs / "driver.log").read_text().splitlines() == words
    assert not list(tmp_path.rglob("[xy]"))


def test_submit_refuses_at_once_what_its_job_would(study, tmp_path):
    with pytest.raises(ridgemc.InputError, match="submit needs a profile"):
        dry_run(study, "local")
    study.resize(trials=3)
    ridgemc.run(study.workflow, study.store)
    study.resize(trials=2)
    with pytest.raises(ridgemc.InputError, match="trials is 2"):
        dry_run(study, profile_of(tmp_path, FIXED))


def test_the_driver_has_the_workers_keywords_unless_it_has_its_own(study, tmp_path):
    text = FIXED + 'jobqueue = { job_cpu = 7, job_mem = "7G" }\n[driver.jobqueue]\n'
    script = dry_run(study, profile_of(tmp_path, text + "job_cpu = 3"))
    assert "--cpus-per-task=3\n#SBATCH --mem=7G" in script
    with pytest.raises(ridgemc.InputError, match=r"profile.toml: driver: jobqueue.ncpus: not a"):
        dry_run(study, profile_of(tmp_path, text + "ncpus = 3"))


def test_an_adaptive_cluster_follows_the_work_left(tmp_path):
    profile = profiles.load(profile_of(tmp_path, SLURM + "min_jobs = 2\nmax_jobs = 9"))
    assert [batch.wanted_jobs(profile, left) for left in (1e6, 2400, 1)] == [9, 5, 2]
    assert batch.wanted_jobs(profile.with_workers(13), 1) == 4


def test_the_kubernetes_manifest_agrees_with_dask_and_its_profile():
    manifest = yaml.safe_load((SHIPPED / "kubernetes/job.yaml").read_text())
    table = tomllib.loads((SHIPPED / "kubernetes/profile.toml").read_text())
    profile, options = profiles.Scheduler.model_validate(table), {}
    for role, program in [("scheduler", dask_scheduler), ("worker", dask_worker)]:
        [container] = manifest["spec"]["cluster"]["spec"][role]["spec"]["containers"]
        arguments = container["command"][2:] + container["args"]
        parser = program.main.make_parser(program.main.context_class(program.main))
        options[role], unknown, _ = parser.parse_args(arguments)
        assert not unknown
        assert not isinstance(options[role]["preload_argv"], tuple)  # where unknown options go
        assert options[role]["dashboard_address"].startswith("127.0.0.1:")
        assert options[role]["tls_ca_file"] == profile.tls.ca
        assert options[role]["preload"] == ["ridgemc.clusters.tls"]
    # The operator frees the cluster once the driver's pod has succeeded or failed.
    assert manifest["spec"]["job"]["spec"]["restartPolicy"] == "Never"
    address = f"tls://{manifest['metadata']['name']}-scheduler:{options['scheduler']['port']}"
    assert options["worker"]["scheduler"] == profile.address == address
