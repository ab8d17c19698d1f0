"""Real runs that a test can watch, slow down, break and kill."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

import ridgemc
from ridgemc.store import reading
from ridgemc.store.locations import storage_at

RIDGEMC = (sys.executable, "-m", "ridgemc")
REPOSITORY = Path(__file__).parents[1]

# A network of the largest width is one call of gamma, which the files beside it control.
_MEASURE = """
import time
from pathlib import Path

import numpy as np

import ridgemc

HERE = Path(__file__).parent


def watched(scale):
    def gamma(a, c):
        values = scale * (1 + a[:, 0])
        if 900 <= len(a) < 1024 and HERE.exists():
            with (HERE / "calls").open("a") as calls:
                calls.write(f"{values.mean()}\\n")
            made = (HERE / "calls").read_bytes().count(10)
            if (HERE / "fail").exists() and made > int((HERE / "fail").read_text()):
                raise ZeroDivisionError("planted")
            if (HERE / "hang").exists() and made > int((HERE / "hang").read_text()):
                time.sleep(600)
            if (HERE / "pause").exists():
                time.sleep(float((HERE / "pause").read_text()))
        return values

    base = ridgemc.BaseLaw(uniforms=2, transform=lambda u: (u * [1, 0], 0))
    return ridgemc.Density(
        base, gamma, reference=lambda x: scale * 5 / 6 * x[:, 0].clip(0), estimate_draws=1024
    )
"""
_WORKFLOW = """
seed = 5
trials = {trials}
widths = {widths}
activation = "relu"
measure = {{ kind = "python", factory = "measure.py:watched", params = {{ scale = 1.0 }} }}
inputs = {{ kind = "box", count = {count} }}
sweep = {{ "measure.params.scale" = {scales} }}
"""


class Watched:
    """A study in a folder of its own, which logs each network that it computes."""

    def __init__(self, folder, **extent):
        self.folder = folder
        self.workflow, self.store = folder / "study.toml", folder / "study.zarr"
        folder.mkdir(exist_ok=True)
        (folder / "measure.py").write_text(_MEASURE)
        self.resize(**extent)

    def resize(self, trials=100, widths=(10, 100, 1000), count=64, scales=(1.0,)):
        extent = {"trials": trials, "widths": list(widths), "count": count, "scales": list(scales)}
        self.workflow.write_text(_WORKFLOW.format(**extent))

    def control(self, pause=None, fail=None, hang=None):
        """Seconds for each network, and the numbers of networks after which it fails or hangs."""
        for name, value in {"pause": pause, "fail": fail, "hang": hang, "calls": None}.items():
            (self.folder / name).unlink(missing_ok=True)
            if value is not None:
                (self.folder / name).write_text(str(value))

    def calls(self):
        """The `weight_norm` of each network computed since `control`."""
        path = self.folder / "calls"
        return np.array(path.read_text().split() if path.exists() else [], float)

    def finished(self):
        """The `weight_norm` of each network in the store."""
        if not (self.store / "zarr.json").exists():
            return np.array([])
        results = reading.read(storage_at(self.store)).results
        return results.arrays["weight_norm"][results.finished()]

    def assert_none_repeated(self, finished):
        ends = np.sort(np.append(finished, np.inf))
        calls = self.calls()
        assert not (ends[np.searchsorted(ends, calls * (1 - 1e-14))] < calls * (1 + 1e-14)).any()

    def command(self, *options):
        return (*RIDGEMC, "run", self.workflow, "--store", self.store, *options)

    def undisturbed(self):
        self.control()
        results = ridgemc.run(self.workflow)
        self.control()
        return results

    def assert_resumes(self, expected):
        """To the same bits, computing no finished network again."""
        finished = self.finished()
        self.control()
        ridgemc.run(self.workflow, self.store)
        self.assert_none_repeated(finished)
        assert_same_bits(ridgemc.open(self.store), expected)


def assert_same_bits(found, expected):
    assert not expected.sup_error.isnull().any()
    assert set(found.variables) == set(expected.variables)
    for name in expected.variables:
        np.testing.assert_array_equal(found[name], expected[name], err_msg=name)
        assert found[name].dims == expected[name].dims


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "run.lock")
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def finish(*command, **options):
    """Run a command to its end, which never shows a traceback."""
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=240, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


@contextmanager
def started(*command, log=os.devnull, **options):
    """A process, which ends with the block, as do all that it has started."""
    with Path(log).open("w") as output:
        process = psutil.Popen(
            list(map(str, command)), stdout=output, stderr=output, start_new_session=True, **options
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, 9)
        process.wait()


def wait_until(condition, seconds=60, step=0.02):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(step)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listening(process):
    """The addresses on which a process and its descendants listen."""
    found = set()
    for each in [process, *process.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            found |= {c.laddr for c in each.net_connections() if c.status == psutil.CONN_LISTEN}
    return found


def require_namespaces(*commands):
    for command in ("unshare", "nsenter", *commands):
        if not shutil.which(command):
            pytest.skip(f"needs the command {command}")
    if os.geteuid() or finish("unshare", "--net", "--mount", "true").returncode:
        pytest.skip("needs root, to make namespaces")


class Namespace(ExitStack):
    """New namespaces of these kinds, which last as long as the block."""

    def __init__(self, *kinds):
        super().__init__()
        flags = [f"--{kind}" for kind in kinds]
        holder = self.enter_context(started("unshare", *flags, "sleep", "infinity"))
        wait_until(lambda: holder.name() == "sleep")
        self.pid = holder.pid
        self.enter = ("nsenter", f"--target={holder.pid}", *flags)

    def do(self, *command):
        done = finish(*self.enter, *command)
        assert done.returncode == 0, done.stderr
        return done.stdout
