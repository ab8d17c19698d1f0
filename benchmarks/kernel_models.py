"""Kernel models and their samplers: `python benchmarks/kernel_models.py [PART]`."""

import sys
import time

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR

import ridgemc
from functions import FUNCTIONS
from timing import print_header, print_row

MATERN = Matern(2, nu=2.5)
MODELS = {  # with the function that it learns, and its kernel for Nystroem
    "SVR": ("friedman", SVR(C=10, gamma=0.2), {"gamma": 0.2}),
    "Kernel ridge": ("piston", KernelRidge(0.01, kernel="rbf", gamma=0.3), {"gamma": 0.3}),
    "Matérn process": (
        "ishigami",
        GaussianProcessRegressor(MATERN, alpha=1e-3, optimizer=None),
        {"kernel": MATERN},
    ),
}


def fitted(name):
    """On 2000 noisy rows; with those, and others to measure on."""
    (target, model, _), rng = MODELS[name], np.random.default_rng(0)
    function, dim = FUNCTIONS[target]
    x, fresh = rng.uniform(-1, 1, (2, 2000, dim))
    y = function(x)
    return model.fit(x, (y - y.mean()) / y.std() + rng.normal(0, 0.05, len(y))), x, fresh


def surrogates():
    """Distances from the model, over its spread. All are fitted to its values on its own rows."""
    print_header("model, features", "Nystroem", "`greedy`", "`polish`", "ratio", "seconds")
    for name, (_, _, kernel) in MODELS.items():
        model, x, fresh = fitted(name)
        exact, keys = model.predict(fresh), {"inputs": fresh, "fit": x, "trials": 1}
        for width in (32, 128):
            peer = make_pipeline(
                Nystroem(n_components=width, random_state=0, **kernel),
                RidgeCV(np.logspace(-12, 0, 13)),
            )
            gaps = peer.fit(x, model.predict(x)).predict(fresh) - exact
            errors = [np.sqrt(np.mean(gaps**2))]
            for method in ("greedy", "polish"):
                started, measure = time.perf_counter(), ridgemc.from_sklearn(model)
                workflow = ridgemc.Workflow(measure=measure, method=method, widths=[width], **keys)
                errors.append(ridgemc.run(workflow).l2_error.item())
            cells = (f"{error / exact.std():.3g}" for error in errors)
            seconds = f"{time.perf_counter() - started:.1f}"
            print_row(f"{name}, {width}", *cells, f"{errors[0] / errors[2]:.1f}×", seconds)


def samplers():
    """Mean L² errors of 100 sampled networks of 1024 neurons, over that of `iid`."""
    print_header("measure", "`orthogonal`", "`sobol`")
    problems = {}
    for name in MODELS:
        model, _, fresh = fitted(name)
        problems[name] = {"measure": ridgemc.from_sklearn(model), "inputs": fresh[:200]}
    for dim in (10, 100):
        keys = {"activation": "cos", "inputs": {"kind": "ball", "count": 200}}
        problems[f"One Gaussian kernel, dimension {dim}"] = {
            "measure": ridgemc.Gaussian(dim)
        } | keys
    for name, keys in problems.items():
        sweep = {"sampler": ["iid", "orthogonal", "sobol"]}
        results = ridgemc.run(ridgemc.Workflow(trials=100, widths=[1024], sweep=sweep, **keys))
        iid, *others = results.l2_error.mean("trial").values.ravel()
        print_row(name, *(f"{each / iid:.2f}" for each in others))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["surrogates", "samplers"]:
        globals()[part]()
