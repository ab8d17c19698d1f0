"""Certified brackets: `python benchmarks/certificates.py [brackets] [peer] [workers]`."""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from distributed import Client

import ridgemc
from ridgemc.measures.dirichlet import Dirichlet
from ridgemc.measures.smoothing import CLOSED_FORMS
from ridgemc.networks.activations import ACTIVATIONS
from timing import best_seconds, print_header, print_row

BOX, DECAYING = {"kind": "box"}, {"kind": "box", "decay": 1}


def timed(*arguments, **options):
    ridgemc.certify(*arguments, cells=2)  # compiles
    started = time.perf_counter()
    found = ridgemc.certify(*arguments, **options)
    return found.upper / found.lower, time.perf_counter() - started


def sampled(measure, activation, inputs, gap, seeds):
    return [
        timed(ridgemc.sample(measure, 4096, activation, seed), measure, inputs, gap)
        for seed in range(seeds)
    ]


def fitted():
    """256 tanh neurons, fitted to 64 others."""
    rng = np.random.default_rng(0)
    teacher = ridgemc.Atoms(3 * rng.normal(size=(64, 2)), rng.normal(size=64), rng.normal(size=64))
    keys = {"measure": ridgemc.Gaussian(2, scale=2, bias_std=2), "activation": "tanh", "trials": 1}
    target = ridgemc.Network(*teacher.neurons[:2], teacher.neurons.v[:, 0], "tanh")
    workflow = ridgemc.Workflow(target=target, inputs=BOX | {"count": 99}, widths=[256], **keys)
    with tempfile.TemporaryDirectory() as folder:
        results = ridgemc.run(workflow, Path(folder, "s.zarr"))
        network = ridgemc.export(Path(folder, "s.zarr"), 256, workflow=workflow)
    share = (results.sup_error / results.weight_norm).item()
    return f"fitted tanh, error {share:.0e} of Σ ‖v‖", [timed(network, target, BOX, 0.01)]


def brackets():
    """The widest and the slowest of a few networks of 4096 neurons."""
    print_header("problem", "upper / lower", "seconds")

    def show(name, results):
        print_row(name, *(f"{each:.3g}" for each in np.max(results, axis=0)))

    low = ridgemc.Gaussian(4, bias_mean=0.3, bias_std=1)
    for name in (name for name, each in ACTIVATIONS.items() if each.is_boundable):
        source = low
        if name not in CLOSED_FORMS:  # a wide layer stands in for the integral
            source = ridgemc.Atoms(*ridgemc.sample(low, 8192, name, seed=9).layer[:3])
        show(f"4 dimensions, {name}", sampled(source, name, BOX, 0.01, 2))
    show(*fitted())
    for dim, gap, seeds in [(10, 0.1, 5), (100, 0.25, 5), (10000, 0.25, 2)]:
        measure = ridgemc.Gaussian(dim, variance_decay=2)
        show(f"experiment 1, {dim}", sampled(measure, "relu", DECAYING, gap, seeds))
    show(
        "experiment 3", sampled(Dirichlet(512), "gaussian", {"kind": "sine", "modes": 30}, 0.05, 3)
    )


def crown(first, second, scales, upper, seconds=30):
    """The least bound that CROWN proves by splitting inputs, until `upper` or for so long.

    It is given the lower end, and splits the worst 256 cells at a time along their widest effect.
    """
    import torch
    from bound_propagation import BoundModelFactory, HyperRectangle

    a, c = np.vstack([first.a, second.a]), np.append(first.c, second.c)
    inner, outer = torch.nn.Linear(*a.T.shape), torch.nn.Linear(len(c), 1, bias=False)
    for tensor, array in [
        (inner.weight, a),
        (inner.bias, c),
        (outer.weight, np.append(first.v, -second.v)[None]),
    ]:
        tensor.data = torch.tensor(array)
    activation = {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}[first.activation.name]
    model = BoundModelFactory().build(torch.nn.Sequential(inner, activation(), outer))
    effects, deadline = np.linalg.norm(a, axis=0), time.perf_counter() + seconds
    cells, bounds = np.array([[0 * scales, scales]]), np.array([np.inf])
    while bounds.max(initial=0) > upper and time.perf_counter() < deadline:
        is_taken = bounds >= np.sort(bounds)[-256:][0]
        centres, halves = cells[is_taken].swapaxes(0, 1)
        shifts = halves / 2 * np.eye(len(scales))[(halves * effects).argmax(axis=1)]
        centres, halves = (
            np.vstack([centres - shifts, centres + shifts]),
            np.tile(halves - shifts, (2, 1)),
        )
        with torch.no_grad():
            box = HyperRectangle(torch.tensor(centres - halves), torch.tensor(centres + halves))
            found = model.crown_ibp(box).concretize()  # for one layer the same bounds, far sooner
        new = torch.maximum(found.upper, -found.lower)[:, 0].numpy()
        cells = np.concatenate([cells[~is_taken], np.stack([centres, halves], 1)[new > upper]])
        bounds = np.append(bounds[~is_taken], new[new > upper])
    return bounds.max(initial=upper)


def peer():
    """Two networks of 2048 neurons, since the peer knows no other reference. It gets 30 s."""
    print_header("problem", "bracket", "ridgemc, s", "CROWN, s", "its bracket by then", "ratio")
    for activation, dim, decay, gap in [
        ("relu", 2, 0, 0.01),
        ("relu", 4, 0, 0.01),
        ("tanh", 2, 0, 0.01),
        ("tanh", 4, 0, 0.01),
        ("relu", 10, 1, 0.1),
    ]:
        measure = ridgemc.Gaussian(dim, variance_decay=2 * decay, bias_std=1 - decay)
        pair = [ridgemc.sample(measure, 2048, activation, seed) for seed in (0, 1)]
        work = partial(ridgemc.certify, *pair, BOX | {"decay": decay}, gap)
        lower, ours = work().lower, best_seconds({"": work}, rounds=2)[""]
        scales = np.arange(1.0, dim + 1) ** -decay
        crown(*pair, scales, 0, seconds=0.1)
        started = time.perf_counter()
        ratio = crown(*pair, scales, (1 + gap) * lower) / lower
        theirs = time.perf_counter() - started
        cells = f"{ours:.2f}", f"{theirs:.2f}", f"{ratio:.3f}", f"{theirs / ours:.3g}×"
        print_row(f"{activation}, {dim} dimensions", 1 + gap, *cells)


def workers():
    print_header("cluster", "one worker, s", "two, s", "ratio")
    measure = ridgemc.Gaussian(8)
    work = partial(ridgemc.certify, ridgemc.sample(measure, 4096, "relu"), measure, BOX, cells=6e5)
    processes = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with Client(n_workers=1, **processes) as small, Client(n_workers=2, **processes) as large:
        for name, choices in [
            ("threads", [{"workers": 1}, {"workers": 2}]),
            ("processes", [{"cluster": small}, {"cluster": large}]),
        ]:
            for each in choices:
                work(cells=1e4, **each)  # loads the kernels
            contenders = {n: partial(work, **each) for n, each in enumerate(choices)}
            one, two = best_seconds(contenders, rounds=1).values()
            print_row(name, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}×")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["brackets", "peer", "workers"]:
        globals()[part]()
