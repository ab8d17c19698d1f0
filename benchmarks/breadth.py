"""Every feature at a small size, and at 10 and 100 times that: `python benchmarks/breadth.py`.

It looks for cliffs: a row far slower than its neighbours, or one that grows faster than its work.
Each row changes one thing in a base study, and grows along the axis that it names.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import ridgemc
from ridgemc.networks.activations import ACTIVATIONS
from timing import best_seconds, new_store, print_header, print_row

RNG = np.random.default_rng(0)
WORD = "".join(sys.argv[1:])  # keeps only the studies whose names have it
FACTORS = (1, 10, 100)
SMALL = {"inputs": 500, "width": 1000, "trials": 4, "widths": 10, "fitting points": 1000}


def gaussian(dim):
    return {"kind": "gaussian", "dim": dim, "variance_decay": 1}


def atoms(outputs, kind=float):
    v = RNG.normal(size=(1000, outputs)).astype(kind)
    return ridgemc.Atoms(RNG.normal(size=(1000, 10)), RNG.normal(size=1000), v)


def hill(x):
    return np.exp(-2 * (x * x).sum(axis=1))


def wave(**keys):
    return ridgemc.Density(ridgemc.Gaussian(10), lambda a, c: np.exp(1j * a[:, 0]), **keys)


MEASURES = {
    **{f"gaussian, dimension {dim}": gaussian(dim) for dim in (1, 3, 17, 33, 1000)},
    **{f"atoms, {outputs} outputs": atoms(outputs) for outputs in (1, 2, 10, 384)},
    "atoms, complex": atoms(1, complex),
    "ridgelet": {"kind": "ridgelet", "dim": 10},
    "hinge": {"kind": "hinge", "of": gaussian(10)},
    "density, polar": wave(bound=1),
    "density, base": wave(),
    "sum": ridgemc.Gaussian(10) + 1j * atoms(1),
}
ON_GRIDS = {
    "dirichlet": {"kind": "dirichlet", "nodes": 128},
    "dirichlet, function": {"kind": "dirichlet", "nodes": 128, "output": "function"},
    "convolution": {"kind": "convolution", "nodes": 128},
}
SQUARE = {"kind": "box", "dim": 2}
BOTH = ("inputs", "width")
ROWS = [
    ("base", {}, (*BOTH, "trials", "widths")),
    *((name, {"activation": name}, BOTH[:1]) for name in ACTIVATIONS if name != "relu"),
    ("own activation", {"activation": np.tanh}, BOTH[:1]),
    ("float32", {"precision": "float32"}, BOTH[:1]),
    ("random signs", {"random_signs": True}, BOTH[:1]),
    ("sobol", {"sampler": "sobol"}, (*BOTH, "trials")),
    ("ball", {"inputs": {"kind": "ball"}}, BOTH[:1]),
    ("one input", {"inputs": {"kind": "box", "count": 1}}, ("width", "trials")),
    *((name, {"measure": measure}, BOTH) for name, measure in MEASURES.items()),
    *(
        (name, {"measure": measure, "inputs": {"kind": "sine", "modes": 16}}, BOTH)
        for name, measure in ON_GRIDS.items()
    ),
    ("refit", {"method": "refit", "widths": [16, 256]}, ("fitting points",)),
    ("greedy", {"method": "greedy", "widths": [16, 256]}, ("fitting points",)),
    ("polish", {"method": "polish", "widths": [16], "trials": 1}, ("fitting points",)),
    ("orthogonal", {"sampler": "orthogonal"}, ("width", "trials")),
    ("certify", {"certify": 0.1, "measure": gaussian(3), "trials": 1}, ("width",)),
    ("target", {"target": hill, "measure": None, "inputs": SQUARE, "activation": "tanh"}, BOTH[:1]),
    ("search", {"search_sup": True, "widths": [1000]}, ("trials",)),
]


def study(changes, axis, factor):
    size = SMALL | {axis: SMALL[axis] * factor}
    table = {
        "trials": size["trials"],
        "widths": np.linspace(size["width"], 0, size["widths"], endpoint=False).astype(int),
        "activation": "relu",
        "measure": gaussian(10),
        **changes,
        "inputs": {"count": size["inputs"]} | changes.get("inputs", {"kind": "box"}),
    }
    fit = {"fit": {"count": size["fitting points"], "pool": 512}} if "method" in table else {}
    return ridgemc.Workflow(**table, **fit)


def print_times(name, axis, work, *more):
    times = best_seconds({factor: work(factor) for factor in FACTORS}, rounds=2)
    print_row(name, axis, *(f"{1e3 * each:.0f}" for each in times.values()), *more)


def of_file(folder, suffix, factor):
    """A study of few neurons, so that reading is most of its work."""
    frame, path = (
        pd.DataFrame(RNG.normal(size=(20000 * factor, 10))).add_prefix("x"),
        Path(folder, f"{factor}{suffix}"),
    )
    {
        ".npy": partial(np.save, arr=frame),
        ".npz": partial(np.savez, x=frame),
        ".parquet": frame.to_parquet,
        ".nc": xr.DataArray(frame).to_netcdf,
    }[suffix](path)
    keys = {"measure": gaussian(10), "activation": "relu", "trials": 1, "widths": [16]}
    return partial(ridgemc.run, ridgemc.Workflow(inputs={"kind": "file", "path": path}, **keys))


def narrowing(factor, **keys):
    x = RNG.uniform(-1, 1, (10000 * factor, 2))
    return partial(ridgemc.narrow, {"x": x, "y": hill(x)}, "tanh", error=0.003, **keys)


def main():
    print_header("study", "grown by", *(f"{factor}×, ms" for factor in FACTORS), "`plan`")
    for name, changes, axes in (row for row in ROWS if WORD in row[0]):
        for axis in axes:
            grown = partial(study, changes, axis)
            planned = f"{1e3 * ridgemc.plan(grown(FACTORS[-1])).seconds:.0f}"
            print_times(name, axis, lambda n, grown=grown: partial(ridgemc.run, grown(n)), planned)

    with tempfile.TemporaryDirectory() as folder:

        def stored(factor):
            store = Path(folder, "exported", str(factor))
            ridgemc.run(study({}, "width", factor), store)
            return partial(ridgemc.export, store, SMALL["width"] * factor)

        def run_anew(factor, **keys):
            ridgemc.run(study({}, "trials", factor), new_store(folder), **keys)

        for suffix in (".npy", ".npz", ".parquet", ".nc"):
            print_times(suffix, "inputs", partial(of_file, folder, suffix))
        print_times("narrow", "rows", narrowing)
        print_times("narrow on new processes", "rows", partial(narrowing, cluster="local"))
        print_times("export", "width", stored)
        print_times("with a store", "trials", lambda n: partial(run_anew, n))
        print_times("on new processes", "trials", lambda n: partial(run_anew, n, cluster="local"))


if __name__ == "__main__":
    main()
