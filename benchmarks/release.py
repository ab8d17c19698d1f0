"""Studies beside another checkout's: `python benchmarks/release.py CHECKOUT [WORD]`.

Each runs in a process of its own. WORD keeps only the rows whose names have it.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import ridgemc
from timing import best_seconds, new_store, print_header, print_row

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


def large(activation, dim, width=2**16, decay=0):
    measure = {"kind": "gaussian", "dim": dim, "variance_decay": 2 * decay, "bias_std": 1 - decay}
    keys = {"inputs": {"kind": "box", "count": 10**6, "decay": decay}, "trials": 1}
    return ridgemc.Workflow(
        measure=measure, activation=activation, widths={"min": 4, "max": width}, **keys
    )


def first(dim, **keys):
    return ready("relu", sweep={"measure.dim": [dim]}, **keys)


STUDIES = {
    "tanh in 2 dimensions, 10⁶ inputs × 2¹⁶ neurons": lambda: large("tanh", 2),
    **{
        f"{name} in 1, the same": lambda name=name: large(name, 1)
        for name in ("gelu", "cos", "he4")
    },
    "Experiment 1 on 10⁶ inputs, dimension 100": lambda: large("relu", 100, 4096, 1),
    "`greedy` in experiment 1, N = 256": lambda: first(
        100, method="greedy", sampler="sobol", widths=[256], trials=4
    ),
    "`search_sup` in experiment 1, dimension 100": lambda: first(100, search_sup=True, trials=20),
    "`search_sup`, dimension 10000, N = 4096": lambda: first(10000, search_sup=True, widths=[4096]),
    "`refit` to 256 in experiment 1": lambda: ready("samplers", method="refit", trials=8),
    "`refit` to 4096": lambda: ready("samplers", method="refit", trials=1, **WIDE),
    "`refit`, tanh in 20, 1024 neurons on 1024 points": lambda: small(
        "tanh", 20, widths=[1024], fit={"count": 1024}
    ),
    "`refit`, tanh in 2, down to rounding": lambda: small("tanh", 2, trials=8),
}
TINY = """
trials = 1
widths = [4, 8, 16]
activation = "relu"
measure = { kind = "gaussian", dim = 10 }
inputs = { kind = "box", count = 10 }
"""


def measured(name):
    """The least time, and the mean of the strongest sup error at the largest width."""
    workflow, times = STUDIES[name](), []
    while sum(times) < 10 and len(times) < 4:
        started = time.perf_counter()
        results = ridgemc.run(workflow)
        times.append(time.perf_counter() - started)
    return min(times), results.get("sup_searched", results.sup_error).isel(width=-1).mean().item()


def in_checkout(checkout, *arguments):
    environment = os.environ | {"PYTHONPATH": str(Path(checkout, "pipeline").absolute())}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    return subprocess.check_output([sys.executable, *arguments], env=environment)


def tiny_study(checkout, folder):
    store = new_store(folder)
    in_checkout(checkout, "-m", "ridgemc", "run", Path(folder, "tiny.toml"), "--store", store)


def main(other, word=""):
    print_header("study", "other, s", "this, s", "ratio", "sup errors")
    for name in (each for each in STUDIES if word in each):
        (before, theirs), (now, ours) = (
            map(float, in_checkout(each, __file__, name).split()) for each in (other, ROOT)
        )
        print_row(
            name, f"{before:.3g}", f"{now:.3g}", f"{before / now:.3g}×", f"{theirs:.3g}, {ours:.3g}"
        )
    if word in (name := "A tiny study, as a command"):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "tiny.toml").write_text(TINY)
            commands = {each: partial(tiny_study, each, folder) for each in (other, ROOT)}
            before, now = best_seconds(commands).values()
        print_row(name, f"{before:.3g}", f"{now:.3g}", f"{before / now:.3g}×", "")


if __name__ == "__main__":
    if sys.argv[1] in STUDIES:
        print(*measured(sys.argv[1]))
    else:
        main(*sys.argv[1:])
