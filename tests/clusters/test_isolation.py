"""Runs on machines that share less than a laptop's processes do."""

import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from distributed import Security

import ridgemc
from live_runs import (
    Namespace,
    assert_same_bits,
    finish,
    require_namespaces,
    started,
    wait_until,
)

pytestmark = pytest.mark.slow
DASK = (sys.executable, "-m", "dask")
NO_DASHBOARD = ("--no-dashboard", "--dashboard-address=127.0.0.1:0")
ADDRESS = "tls://10.77.0.1:8786"


def joined(hub, node, number):
    """Put `node` on the hub's bridge."""
    hub.do("ip", "link", "add", f"to{number}", "type", "veth", "peer", "eth0", "netns", node.pid)
    hub.do("ip", "link", "set", f"to{number}", "master", "bridge0", "up")
    node.do("ip", "address", "add", f"10.77.0.{number}/24", "dev", "eth0")
    for link in ("lo", "eth0"):
        node.do("ip", "link", "set", link, "up")


def tls_profile(folder):
    keys = Security.temporary()
    (folder / "cert.pem").write_text(keys.tls_ca_file)
    (folder / "key.pem").write_text(keys.tls_client_key)
    files = 'tls = { ca = "cert.pem", cert = "cert.pem", key = "key.pem" }'
    (folder / "tls.toml").write_text(f'kind = "scheduler"\naddress = "{ADDRESS}"\n{files}')
    return folder / "tls.toml"


def test_two_workers_on_other_networks_see_neither_store_nor_files(study, tmp_path):
    require_namespaces("ip")
    np.save(study.folder / "x.npy", np.random.default_rng(0).uniform(size=(30 * 8192, 2)))
    study.resize(trials=30)
    text = study.workflow.read_text().replace('"box", count = 64', '"file", path = "x.npy"')
    study.workflow.write_text(text)
    expected, profile, cert = study.undisturbed(), tls_profile(tmp_path), tmp_path / "cert.pem"
    tls = (f"--tls-ca-file={cert}", f"--tls-cert={cert}", f"--tls-key={tmp_path / 'key.pem'}")

    with ExitStack() as stack:
        hub = stack.enter_context(Namespace("net"))
        hub.do("ip", "link", "add", "bridge0", "type", "bridge")
        hub.do("ip", "address", "add", "10.77.0.1/24", "dev", "bridge0")
        for link in ("lo", "bridge0"):
            hub.do("ip", "link", "set", link, "up")
        scheduler = (*DASK, "scheduler", f"--host={ADDRESS}", *NO_DASHBOARD, *tls)
        stack.enter_context(started(*hub.enter, *scheduler, log=tmp_path / "scheduler.log"))
        nodes = [stack.enter_context(Namespace("net", "mount")) for _ in range(2)]
        for number, node in enumerate(nodes, 2):
            joined(hub, node, number)
            node.do("mount", "-t", "tmpfs", "empty", study.folder)
            command = (*DASK, "worker", ADDRESS, "--nthreads=1", "--no-nanny", *NO_DASHBOARD, *tls)
            stack.enter_context(started(*node.enter, *command, "--interface=eth0"))
        wait_until(lambda: (tmp_path / "scheduler.log").read_text().count("Register worker") == 2)

        (tmp_path / "stranger").mkdir()
        refused = finish(
            *hub.enter, *study.command("--cluster", tls_profile(tmp_path / "stranger"))
        )
        assert refused.returncode == 1
        assert "cannot reach the scheduler" in refused.stderr

        hub.do(*study.command("--cluster", profile))
        # Each worker has logged its calls to the empty folder that hides the real one from it.
        assert [node.do("ls", study.folder) for node in nodes] == ["calls\n"] * 2
    assert len(study.calls()) == 0
    assert_same_bits(ridgemc.open(study.store), expected)


@pytest.mark.parametrize(
    ("home_options", "cluster"), [("ro", "threads"), ("ro", "local"), ("size=4k", "threads")]
)
def test_a_read_only_install_runs_with_a_read_only_or_full_home(
    study, tmp_path, home_options, cluster
):
    require_namespaces()
    expected, home, install = study.undisturbed(), tmp_path / "home", tmp_path / "install"
    home.mkdir()
    caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(ridgemc.__file__).parent, install / "ridgemc", ignore=caches)
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "NUMBA_", "DASK_"))}
    environment = kept | {"HOME": str(home), "PYTHONPATH": str(install)}
    with Namespace("mount") as inside:
        inside.do("mount", "--bind", "-o", "ro", install, install)
        inside.do("mount", "-t", "tmpfs", "-o", home_options, "home", home)
        assert finish(*inside.enter, "touch", install / "file").returncode
        done = finish(*inside.enter, *study.command("--cluster", cluster), env=environment)
    assert (done.returncode, "Warning" in done.stderr) == (0, False), done.stderr
    assert_same_bits(ridgemc.open(study.store), expected)
