"""Install ridgemc as a stranger would, and use it away from the checkout."""

import shutil
import subprocess
import sys

import pytest

from live_runs import REPOSITORY

pytestmark = pytest.mark.slow


def do(*command, cwd, status=0):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize(("python", "source"), [("3.11", "git"), ("3.15", "wheel")])
def test_every_ready_workflow_runs_from_a_fresh_install(tmp_path, python, source):
    interpreter = shutil.which(f"python{python}")
    if not interpreter or subprocess.run([interpreter, "-V"], capture_output=True).returncode:
        pytest.skip(f"needs python{python} on the PATH")
    package = f"git+{REPOSITORY.as_uri()}"
    if source == "wheel":
        do(sys.executable, "-m", "pip", "wheel", "--no-deps", REPOSITORY, cwd=tmp_path)
        [package] = tmp_path.glob("*.whl")
    do(interpreter, "-m", "venv", "env", cwd=tmp_path)
    do("env/bin/pip", "install", package, cwd=tmp_path)
    assert list(tmp_path.glob("env/lib/*/site-packages/ridgemc/py.typed"))

    def ridgemc(line, status=0):
        return do("env/bin/ridgemc", *line.split(), cwd=tmp_path, status=status)

    names = [line.split()[0] for line in ridgemc("init").splitlines()]
    assert names == sorted(path.stem for path in (REPOSITORY / "workflows").glob("*.toml"))
    for name in names:
        ridgemc(f"init {name}")
        assert "Results are in" in ridgemc(f"run {name}.toml")
    ridgemc("run relu.toml --cluster local --store local.zarr")
    ridgemc("report relu.zarr local.zarr --html report.html")
    assert ridgemc("--version").startswith("ridgemc 0.")
    assert "--install-completion" in ridgemc("--help")
    refusal = ridgemc("export digits.zarr --width 16 -o narrow.safetensors", status=2)
    assert "pip install '.[safetensors]'" in refusal
