"""Polishing beside its peers: `python benchmarks/polish.py [peers] [ridgelet] [narrow]`."""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
from scipy.stats import gmean
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

import ridgemc
from functions import FUNCTIONS
from timing import print_header, print_row

WIDTH, POINTS = 64, 4096
ROWS = [
    ("franke", "tanh"),
    ("franke", "relu"),
    ("friedman", "tanh"),
    ("friedman", "relu"),
    ("piston", "tanh"),
    ("borehole", "tanh"),
    ("ishigami", "tanh"),
    ("ishigami", "relu"),
]
PLAIN = {"tanh": np.tanh, "relu": lambda u: np.maximum(u, 0)}


def timed(work, *arguments, **keys):
    started = time.perf_counter()
    return work(*arguments, **keys), time.perf_counter() - started


def least_squares(features, x, y):
    def with_constant(z):
        return np.column_stack([features(z), np.ones(len(z))])

    weights = np.linalg.lstsq(with_constant(x), y)[0]
    return lambda z: with_constant(z) @ weights


def random_features(activation, x, y):
    """One model for each scale."""
    normals = np.random.default_rng(1).normal(size=(x.shape[1] + 1, WIDTH))
    for scale in np.geomspace(0.03, 10, 16):
        a, c = scale * normals[:-1], scale * normals[-1]
        yield least_squares(lambda z, a=a, c=c: PLAIN[activation](z @ a + c), x, y)


def swim(activation, x, y):
    from swimnetworks import Dense

    layer = Dense(layer_width=WIDTH, activation=activation, parameter_sampler=activation)
    return least_squares(layer.fit(x, y).transform, x, y)


def trained(activation, x, y):
    """On standardised values, with no penalty and no early stop."""
    keys = {"solver": "lbfgs", "max_iter": 2000, "tol": 0, "alpha": 0, "random_state": 0}
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):  # more threads are slower
        model = MLPRegressor(hidden_layer_sizes=[WIDTH], activation=activation, **keys)
        model.fit(x, (y - y.mean()) / y.std())
    return lambda z: model.predict(z) * y.std() + y.mean()


def against_peers(name, activation):
    function, dim = FUNCTIONS[name]
    x, fresh = np.split(np.random.default_rng(0).uniform(-1, 1, (POINTS + 20000, dim)), [POINTS])
    y, exact = function(x), function(fresh)

    def error(model):
        return np.sqrt(np.mean((model(fresh).ravel() - exact) ** 2)) / exact.std()

    def narrowed(**goal):
        box = {"kind": "box", "dim": dim}
        return ridgemc.narrow(function, activation, box, fit=x, metric="l2", **goal).network

    network, training_seconds = timed(trained, activation, x, y)
    theirs = min(map(error, random_features(activation, x, y))), error(swim(activation, x, y))
    theirs += (error(network),)
    keys = {"target": function, "activation": activation, "inputs": fresh, "fit": x}
    study = ridgemc.run(ridgemc.Workflow(**keys, method="polish", trials=1, widths=[WIDTH]))
    ours = study.l2_error.item() / exact.std(), error(narrowed(width=WIDTH))
    level, seconds = timed(narrowed, error=theirs[2] * exact.std())
    ratios = [min(theirs) / each for each in ours]
    print_row(
        f"{name}, {activation}",
        *(f"{each:.2g}" for each in theirs),
        *(f"{each:.2g} ({ratio:.3g}×)" for each, ratio in zip(ours, ratios, strict=True)),
        f"{training_seconds:.1f}",
        f"{seconds:.1f} ({level.width})" if error(level) <= 1.02 * theirs[2] else "missed",
    )
    return ratios


def peers():
    """L² errors over the spread. The last two columns are seconds to the trained one's error."""
    ours = '`method = "polish"`', "`narrow`"
    print_header("target", "random", "SWIM", "trained", *ours, "training", "`narrow` (neurons)")
    ridgemc.narrow(FUNCTIONS["sine"][0], "relu", {"kind": "box", "dim": 1}, width=2)  # imports
    ratios = [against_peers(*row) for row in ROWS]
    print("\nGeometric means of the first five rows:", gmean(ratios[:5]).round(1))


def ridgelet():
    """The mean sup error in the paper's experiment 2."""
    print_header("dimension", "greedy", "polish", "ratio")
    table = ridgemc.Workflow.load(Path(__file__).parents[1] / "workflows/ridgelet.toml").resolved()
    sweep = {"measure.dim": [100], "method": ["greedy", "polish"]}
    workflow = ridgemc.Workflow(**table | {"sweep": sweep, "trials": 3, "widths": [WIDTH]})
    greedy, polished = ridgemc.run(workflow).sup_error.mean("trial").values.ravel()
    print_row(100, f"{greedy:.3g}", f"{polished:.3g}", f"{greedy / polished:.1f}×")


def narrow():
    """Franke's function to a sup error of 1e-3, and that error on a grid of 1001 × 1001."""
    print_header("seed", "neurons", "error", "on the grid", "seconds")
    function, axis = FUNCTIONS["franke"][0], np.linspace(-1, 1, 1001)
    grid, box = np.dstack(np.meshgrid(axis, axis)).reshape(-1, 2), {"kind": "box", "dim": 2}
    for seed in range(5):
        found, seconds = timed(ridgemc.narrow, function, "tanh", box, error=1e-3, seed=seed)
        on_grid = abs(found.network(grid).ravel() - function(grid)).max()
        print_row(
            seed, found.network.width, f"{found.error:.3g}", f"{on_grid:.3g}", f"{seconds:.1f}"
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["peers", "ridgelet", "narrow"]:
        globals()[part]()
