"""Each sampler's and method's error at equal width: `python benchmarks/equal_width.py [PART]`."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import ridgemc
from timing import best_seconds, print_header, print_row

ROOT = Path(__file__).parents[1]


def experiment(name, sweep, **keys):
    table = ridgemc.Workflow.load(ROOT / "workflows" / f"{name}.toml").resolved()
    return ridgemc.Workflow(**table | {"sweep": sweep} | keys)


def mean_error(workflow):
    return ridgemc.run(workflow).sup_error.mean().item()


def digital_net_errors(widths, trials):
    """QMCPy's randomised net on experiment 1, with ridgemc's own inputs."""
    import qmcpy

    with tempfile.TemporaryDirectory() as folder:
        ridgemc.run(experiment("relu", {"measure.dim": [100]}, trials=1, widths=[1]), f"{folder}/s")
        ridgemc.export(f"{folder}/s", 1, inputs=f"{folder}/x.npz")
        x, f = np.load(f"{folder}/x.npz").values()
    errors = []
    for trial in range(trials):
        net = qmcpy.DigitalNetB2(100, seed=trial)
        a = qmcpy.Gaussian(net, covariance=np.arange(1, 101.0) ** -2).gen_samples(max(widths))
        features = np.maximum(x @ a.T, 0)
        errors.append([abs(features[:, :width].mean(axis=1) - f).max() for width in widths])
    return np.mean(errors, axis=0)


def compare(problem, baseline, theirs, method, ours):
    print_row(problem, f"{baseline} {theirs:.3g}", f"{method} {ours:.3g}", f"{theirs / ours:.3g}×")


def experiments():
    print_header("problem", "baseline", "ridgemc", "ratio")
    net_256, net_4096 = digital_net_errors([256, 4096], 200)
    sizes = {
        "relu": {"measure.dim": [100]},
        "ridgelet": {"measure.dim": [100]},
        "dirichlet": {"measure.nodes": [512]},
    }
    for number, (name, sweep) in enumerate(sizes.items(), 1):
        study = partial(experiment, name, sweep, trials=200, widths=[4096])
        iid, sobol = (mean_error(study(sampler=sampler)) for sampler in ("iid", "sobol"))
        compare(f"Experiment {number}, N = 4096", "iid", iid, "sobol", sobol)
        if name == "relu":
            compare("Experiment 1, N = 4096", "QMCPy", net_4096, "sobol", sobol)
    for method, trials in (("sample", 200), ("refit", 20), ("greedy", 20)):
        keys = {"trials": trials, "widths": [256], "sampler": "sobol", "method": method}
        ours = mean_error(experiment("relu", sizes["relu"], **keys))
        compare("Experiment 1, N = 256", "QMCPy", net_256, f"sobol, {method}", ours)


def time_to_error(target=2e-3):
    """How long it takes to make and measure one network whose mean sup error meets the target."""
    print_header(f"experiment 1, error {target}", "width", "seconds a network")
    for sampler, method, largest in (
        ("iid", "sample", 2**19),
        ("sobol", "sample", 1024),
        ("sobol", "refit", 512),
        ("sobol", "greedy", 256),
    ):
        trials = 40 if method == "sample" else 4
        study = partial(
            experiment,
            "relu",
            {"measure.dim": [100]},
            sampler=sampler,
            method=method,
            trials=trials,
        )
        results = ridgemc.run(study(widths={"min": 16, "max": largest}))
        width = int(ridgemc.width_needed(results, target).width_needed.squeeze().item())
        seconds = best_seconds({"": partial(ridgemc.run, study(widths=[width]))}, rounds=1)[""]
        print_row(f"{sampler}, {method}", width, f"{seconds / trials:.2g}")


PARTS = {part.__name__: part for part in (experiments, time_to_error)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    for part in parser.parse_args().parts or PARTS:
        PARTS[part]()
