"""Evaluate networks with ridgemc and its peers, on all cores: `python benchmarks/evaluation.py`.

Rates are 10⁹ input-neuron pairs a second. The limit is the rate at which a large matrix product
would do the same multiplications.
"""

import argparse
from functools import cache, partial
from importlib.util import find_spec
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np

import ridgemc
from peers import PEERS
from timing import best_seconds, print_header, print_row


class Shape(NamedTuple):
    activation: str
    dim: int
    inputs: int = 8192
    width: int = 4096
    outputs: int = 1
    is_complex: bool = False

    def __str__(self):
        outputs = f"{self.outputs}{' complex' * self.is_complex}"
        return f"{self.activation}, {self.dim} → {self.width} → {outputs}, {self.inputs} inputs"


NAMES = ["relu", "gaussian", "tanh", "sigmoid", "gelu", "cos", "he4", "cexp"]  # that peers have
HEADLINE = [
    Shape("relu", 4, 32768),
    Shape("relu", 10, 32768),
    Shape("gaussian", 10, 16384),
    Shape("tanh", 32),
    Shape("relu", 256),
]
CLIFFS = [
    *(Shape(name, 10) for name in ("tanh", "sigmoid", "gelu", "cos", "he4", "cexp")),
    *(Shape("relu", dim) for dim in (1, 3, 17, 33)),
    Shape("relu", 1000, 2048),
    Shape("relu", 10, outputs=2),
    Shape("relu", 10, is_complex=True),
    Shape("relu", 64, outputs=10),
    Shape("gelu", 384, 2048, 1536, 384),
    Shape("relu", 10, 1, 2**20),
    Shape("tanh", 384, 1),
    Shape("gelu", 384, 1, 1536, 384),
    Shape("relu", 10, 2**20, 4),
    Shape("relu", 100, 200),
    Shape("tanh", 350, 1567, 128),
]


SMALL = [Shape(name, 10, inputs, 64) for name in ("relu", "tanh") for inputs in (1, 30, 1000)]


def random_shapes(count, seed):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        dim, inputs, width = np.exp(rng.uniform(np.log([1, 100, 100]), np.log([600, 20000, 8000])))
        outputs = rng.choice([1, 1, 1, 2, 10, 100])
        sizes = map(int, (dim, inputs, width, outputs))
        yield Shape(str(rng.choice(NAMES)), *sizes, rng.random() < 0.2)


@cache
def multiplications_per_second(dtype):
    matrix = np.ones((2048, 2048), dtype)
    return 2048**3 / best_seconds({"": lambda: matrix @ matrix})[""]


def contenders(shape, dtype, names):
    """ridgemc and each peer at its best tile size, once their answers are known to agree."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (shape.inputs, shape.dim)).astype(dtype)
    a = (rng.normal(size=(shape.width, shape.dim)) / shape.dim**0.5).astype(dtype)
    c = rng.normal(size=shape.width).astype(dtype)
    paired = shape.is_complex or shape.activation == "cexp"
    v = rng.normal(size=(shape.width, shape.outputs * (1 + paired))).astype(dtype)
    ours = v.view(np.result_type(dtype, np.complex64)) if paired else v
    weights = [v[:, 0] if v.shape[1] == 1 else v]
    weights += [(ours * 1j).view(dtype)] if shape.activation == "cexp" else []

    best = {"ridgemc": partial(ridgemc.Network(a, c, ours, shape.activation), x)}
    expected = best["ridgemc"]().view(dtype)
    for name in names:
        calls = dict(enumerate(PEERS[name][1](shape.activation, x, a, c, *weights)))
        for call in calls.values():
            answer = np.asarray(call()).reshape(expected.shape)
            assert answer.dtype == dtype, name
            assert abs(answer - expected).max() < 1000 * np.finfo(dtype).eps * shape.width, name
        if calls:
            times = best_seconds(calls, rounds=1 if len(calls) > 1 else 0)
            best[name] = calls[min(times, key=times.get)]
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cliffs", action="store_true", help="other activations, and odd shapes")
    parser.add_argument("--small", action="store_true", help="small calls of a small network")
    parser.add_argument("--random", type=int, metavar="COUNT", help="shapes drawn at random")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--peers", nargs="*", choices=list(PEERS), default=list(PEERS))
    options = parser.parse_args()
    shapes = CLIFFS if options.cliffs else SMALL if options.small else HEADLINE
    shapes = list(random_shapes(options.random, options.seed)) if options.random else shapes
    names = [name for name in options.peers if find_spec(PEERS[name][0])]

    for dtype in (np.float64, np.float32):
        print_header(dtype.__name__, "ridgemc", *names, "× best peer", "of the limit")
        ratios = []
        for shape in shapes:
            seconds = best_seconds(contenders(shape, dtype, names), give_up=3)
            pairs, ours = shape.inputs * shape.width, seconds.pop("ridgemc")
            ratios.append(min(seconds.values()) / ours)
            columns = shape.outputs * (4 if shape.activation == "cexp" else 1 + shape.is_complex)
            share = pairs * (shape.dim + columns) / multiplications_per_second(dtype) / ours
            rates = [f"{pairs / seconds[n] / 1e9:.3g}" if n in seconds else "" for n in names]
            print_row(
                shape, f"{pairs / ours / 1e9:.3g}", *rates, f"{ratios[-1]:.2f}", f"{share:.0%}"
            )
        print(f"\nGeometric mean {geometric_mean(ratios):.2f}×, least {min(ratios):.2f}×")


if __name__ == "__main__":
    main()
