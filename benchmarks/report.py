"""Time `ridgemc report` on stores of 10^4 cases × trials, beside loading them with xarray.

Run it as `python benchmarks/report.py`. The target is a ratio under 5.
"""

import io
import subprocess
import sys
import timeit
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import xarray as xr

import ridgemc
from ridgemc.cli import app

SHAPES = [(4, 2500), (40, 250), (500, 20)]


def make_store(path: Path, cases: int, trials: int) -> None:
    workflow = ridgemc.Workflow(
        seed=1,
        trials=trials,
        widths={"min": 4, "max": 4096},
        activation="relu",
        measure={"kind": "gaussian", "dim": 3, "variance_decay": 2},
        inputs={"kind": "box", "count": 16, "decay": 1},
        sweep={"measure.scale": [1 + case / 4 for case in range(cases)]},
    )
    ridgemc.run(workflow, store=path)


def seconds(job: Callable[[], object]) -> float:
    with redirect_stdout(io.StringIO()):
        return min(timeit.repeat(job, number=1, repeat=3))


def python_seconds(*arguments: str) -> float:
    command = [sys.executable, *arguments]
    return seconds(partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL))


def compare(store: Path) -> None:
    load = seconds(lambda: xr.open_zarr(store, chunks=None).load())
    script = "import sys, xarray; xarray.open_zarr(sys.argv[1], chunks=None).load()"
    load_command = python_seconds("-c", script, str(store))
    print(f"  {'xarray':10} {load:6.3f} s         {load_command:6.2f} s")
    outputs = {
        "table": [],
        "--json": ["--json"],
        "--target": ["--target", "0.01", "--quantile", "0.9"],
        "--csv": ["--csv", str(store.with_suffix(".csv"))],
        "--html": ["--html", str(store.with_suffix(".html"))],
    }
    for name, options in outputs.items():
        arguments = ["report", str(store), *options]
        inside = seconds(partial(app, arguments, standalone_mode=False))
        whole = python_seconds("-m", "ridgemc", *arguments)
        print(
            f"  {name:10} {inside:6.3f} s {inside / load:5.1f}×  "
            f"{whole:6.2f} s {whole / load_command:5.1f}×"
        )


if __name__ == "__main__":
    for cases, trials in SHAPES:
        with TemporaryDirectory() as folder:
            path = Path(folder) / "study.zarr"
            make_store(path, cases, trials)
            print(f"{cases} cases × {trials} trials: in one process, and as a whole command")
            compare(path)
