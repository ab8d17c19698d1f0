"""What validation costs: `python benchmarks/fits.py OTHER` times fits beside another checkout's.

Each runs on one thread, in a process of its own.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import ridgemc
from timing import print_header, print_row

ROOT = Path(__file__).parents[1]
WIDE = {"widths": {"min": 4, "max": 4096}, "fit": {"count": 16384}}


def ready(name, **keys):
    table = ridgemc.Workflow.load(ROOT / "workflows" / f"{name}.toml").resolved()
    return ridgemc.Workflow(ROOT / "workflows", **table | {"sweep": {}, "trials": 2} | keys)


def small(activation, dim, **keys):
    measure = {"kind": "gaussian", "dim": dim, "bias_mean": 0.5, "bias_std": 1}
    table = {"trials": 2, "widths": {"min": 4, "max": 256}, "method": "refit"} | keys
    inputs = {"kind": "box", "count": 200}
    return ridgemc.Workflow(measure=measure, activation=activation, inputs=inputs, **table)


FITS = {
    "Experiment 1, refit to 256": lambda: ready("samplers", method="refit", trials=8),
    "Experiment 1, greedy to 256": lambda: ready("samplers", method="greedy"),
    "Experiment 1, refit to 4096": lambda: ready("samplers", method="refit", trials=1, **WIDE),
    "digits, greedy to 512": lambda: ready("digits", method="greedy", widths=[32, 128, 512]),
    "ReLU in 3 dimensions, refit": lambda: small("relu", 3, trials=8),
    "tanh in 20, 100 widths": lambda: small("tanh", 20, widths=range(10, 1001, 10)),
    "tanh in 20, 1024 points": lambda: small("tanh", 20, widths=[1024], fit={"count": 1024}),
    "tanh in 2, by QR": lambda: small("tanh", 2, trials=8),
}


def seconds(name):
    workflow, times = FITS[name](), []
    while len(times) < 2 or sum(times) < 2:
        started = time.process_time()
        ridgemc.run(workflow, workers=1)
        times.append(time.process_time() - started)
    return min(times)


def seconds_in(checkout, name):
    environment = os.environ | {"PYTHONPATH": str(Path(checkout, "pipeline"))}
    return float(subprocess.check_output([sys.executable, __file__, name], env=environment))


if __name__ == "__main__":
    if sys.argv[1] in FITS:
        sys.exit(print(seconds(sys.argv[1])))
    print_header("fit", "other, s", "this, s", "ratio")
    for name in FITS:
        theirs, ours = (seconds_in(checkout, name) for checkout in (sys.argv[1], ROOT))
        print_row(name, f"{theirs:.2f}", f"{ours:.2f}", f"{ours / theirs:.2f}")
