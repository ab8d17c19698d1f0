"""Γ from functions and from data: `python benchmarks/targets.py [functions] [noise] [rows]`."""

import logging
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from sklearn.datasets import load_diabetes
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

import ridgemc
from functions import FUNCTIONS
from timing import print_header, print_row

ROWS = [
    ("sine", "relu"),
    ("franke", "tanh"),
    ("friedman", "tanh"),
    ("piston", "tanh"),
    ("borehole", "tanh"),
    ("ishigami", "relu"),
]


def functions():
    """With default settings. The slope is that of the L² error, down to the floor."""
    print_header("target", "V / spread", "error / spread", "seconds", "slope")
    ridgemc.represent(lambda x: x[:, 0], "tanh", {"kind": "box", "dim": 1})  # imports
    for name, activation in ROWS:
        function, dim = FUNCTIONS[name]
        inputs = {"kind": "box", "dim": dim, "count": 8192}
        started = time.perf_counter()
        measure = ridgemc.represent(function, activation, inputs)
        seconds = time.perf_counter() - started
        extent = {"trials": 40, "widths": {"min": 16, "max": 2**20}}
        workflow = ridgemc.Workflow(target=function, activation=activation, inputs=inputs, **extent)
        results = ridgemc.run(workflow)
        print_row(
            f"{name}, {activation}",
            f"{measure.total_variation / results.target_spread:.3g}",
            f"{measure.error:.4f}",
            f"{seconds:.1f}",
            f"{ridgemc.rates(results).slope.sel(metric='l2_error'):.2f}",
        )


def noise():
    """Held-out errors over those of kernel ridge regression, tuned by cross-validation."""
    print_header("data", "tanh: Γ", "refit, worst from 256", "ReLU: Γ", "refit, worst from 256")
    sets = {"diabetes": load_diabetes(return_X_y=True, scaled=False)}
    for name, count, share in [
        ("sine", 300, 0.3),
        ("franke", 1000, 0.1),
        ("friedman", 1000, 0.1),
        ("borehole", 500, 0.05),
        ("ishigami", 1000, 0.2),
    ]:
        (function, dim), rng = FUNCTIONS[name], np.random.default_rng(0)
        y = function(x := rng.uniform(-1, 1, (count, dim)))
        sets[f"{name}, {count} rows, noise {share}"] = (
            x,
            y + share * y.std() * rng.normal(size=count),
        )
    for name, (x, y) in sets.items():
        ratios = []
        for activation in ("tanh", "relu"):
            keys = {"trials": 2, "widths": [256, 1024], "method": "refit"}
            workflow = ridgemc.Workflow(target={"x": x, "y": y}, activation=activation, **keys)
            with tempfile.TemporaryDirectory() as folder:
                results = ridgemc.run(workflow, store := Path(folder, "s.zarr"))
                ridgemc.export(store, 256, workflow=workflow, inputs=Path(folder, "held.npz"))
                is_held = np.isin(y * x[:, -1], _products(Path(folder, "held.npz")))
            peer = _kernel_ridge(x[~is_held], y[~is_held], x[is_held], y[is_held])
            ratios += [results.representation_error / peer, results.l2_error.max() / peer]
        print_row(name, *(f"{each:.2f}" for each in ratios))


def _products(path):
    with np.load(path) as held:
        return held["reference"] * held["x"][:, -1]


def _kernel_ridge(x, y, held_x, held_y):
    scale = StandardScaler().fit(x).transform
    grid = {"alpha": np.logspace(-6, 1, 8), "gamma": 2.0 ** np.arange(-8, 4) / x.shape[1]}
    search = GridSearchCV(KernelRidge(kernel="rbf"), grid, scoring="neg_mean_squared_error")
    predicted = search.fit(scale(x), y - y.mean()).predict(scale(held_x)) + y.mean()
    return np.sqrt(np.mean((predicted - held_y) ** 2))


def rows():
    """The command on a million rows."""
    print_header("columns", "method", "seconds", "peak MiB", "error / spread")
    for dim, method in [(10, "sample"), (10, "greedy"), (100, "sample")]:
        with tempfile.TemporaryDirectory() as folder:
            shape, rng = (10**6, dim), np.random.default_rng(0)
            x = np.lib.format.open_memmap(Path(folder, "x.npy"), "w+", float, shape)
            for block in np.split(x, 100):
                block[:] = rng.uniform(-1, 1, block.shape)
            np.save(Path(folder, "y.npy"), FUNCTIONS["friedman"][0](x[:, :10]))
            del x, block
            Path(folder, "w.toml").write_text(
                f'trials = 5\nwidths = [16, 256]\nactivation = "relu"\nmethod = "{method}"\n'
                'target = { x = "x.npy", y = "y.npy", tolerance = 0.02 }'
            )
            started, peak = time.perf_counter(), 0
            line = [sys.executable, "-m", "ridgemc", "run", "w.toml"]
            process = psutil.Popen(line, cwd=folder, stdout=subprocess.DEVNULL)
            while process.poll() is None:
                peak = max(peak, process.memory_info().rss >> 20)
                time.sleep(0.02)
            seconds, results = time.perf_counter() - started, ridgemc.open(Path(folder, "w.zarr"))
        error = results.representation_error / results.target_spread
        print_row(dim, method, f"{seconds:.0f}", peak, f"{error:.3f}")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for part in sys.argv[1:] or ["functions", "noise", "rows"]:
        globals()[part]()
