"""One small example of every measure, with the activation and the inputs that suit it."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

import plain
import ridgemc
from ridgemc.measures import Convolution, Dirichlet, Fourier, Hinge, Ridgelet

BOX = {"kind": "box", "count": 5, "decay": 0.5}
SINE = {"kind": "sine", "count": 5, "modes": 3, "radius": 20}
NORMAL = ridgemc.BaseLaw(3, lambda u: (ndtri(u), 0))
SHIFT = np.array([0.5, -0.25, 0.0])


class Example(NamedTuple):
    measure: ridgemc.Measure
    activation: str
    inputs: dict = BOX


def atoms(outputs=(), is_complex=False, **optional):
    layer = plain.random_layer(np.random.default_rng(0), 9, 3, outputs, is_complex)
    layer["v"][2] = 0
    layer["a"][4], layer["c"][4] = layer["a"][3], layer["c"][3]
    return ridgemc.Atoms(**layer, **optional)


def kernel_model(outputs=()):
    rng = np.random.default_rng(1)
    return Fourier(rng.normal(size=(4, 3)), rng.normal(0.5, size=(4, *outputs)), 1.5)


def torus(*grid, is_complex=False):
    kernel, real, imaginary = np.random.default_rng(2).normal(size=(3, *grid))
    return Convolution(kernel / 10, real + 1j * imaginary if is_complex else real)


def wave(a, c):
    return np.cos(a @ SHIFT) * np.exp(-1j * a[:, 2])


def wave_centres():
    return np.array([SHIFT, -SHIFT]) + np.eye(3)[2]


def wave_bells(x):
    offsets = x[:, None] - wave_centres()
    return offsets, np.exp(-(offsets**2).sum(axis=2) / 2) / 2


def known_wave(**keys):
    return ridgemc.Density(
        NORMAL,
        wave,
        1,
        lambda x: wave_bells(x)[1].sum(axis=1),
        reference_jacobian=lambda x: -np.einsum("ikd,ik->id", *wave_bells(x)),
        **keys,
    )


def vector_density():
    base = ridgemc.Gaussian(3, bias_std=1)
    return ridgemc.Density(
        base,
        lambda a, c: np.tanh(np.c_[a[:, 0], c] + 1),
        2,
        output_weights=[0.5, 2],
        estimate_draws=2**16,
    )


BUILDERS = {
    "gaussian": lambda: Example(ridgemc.Gaussian(3, variance_decay=1), "relu"),
    "gaussian in the span": lambda: Example(
        ridgemc.Gaussian(12, scale=0.7, bias_std=0.5, bias_mean=0.3), "tanh"
    ),
    "atoms": lambda: Example(atoms(bias=2.0), "gelu"),
    "complex vector atoms": lambda: Example(
        atoms((2,), True, input_weights=[1, 2, 3], output_weights=[0.5, 4]), "sigmoid"
    ),
    "ridgelet": lambda: Example(Ridgelet(6), "he4"),
    "dirichlet mean": lambda: Example(Dirichlet(8), "gaussian", SINE),
    "dirichlet function": lambda: Example(Dirichlet(8, "function"), "tanh", SINE),
    "swept dirichlet": lambda: Example(Dirichlet(40, "function"), "cexp", SINE),
    "convolution": lambda: Example(torus(7), "relu", SINE),
    "complex convolution on a square": lambda: Example(torus(4, 5, is_complex=True), "cos", SINE),
    "fourier": lambda: Example(kernel_model((2,)), "cexp"),
    "polar fourier": lambda: Example(kernel_model().with_law("polar"), "cexp"),
    "hinge": lambda: Example(Hinge(ridgemc.Gaussian(12, variance_decay=1)), "relu"),
    "hinge of atoms": lambda: Example(Hinge(atoms((2,))), "relu"),
    "polar density": lambda: Example(known_wave(), "cexp"),
    "base density": lambda: Example(known_wave(law="base"), "cexp"),
    "estimated density": lambda: Example(vector_density(), "gaussian"),
    "sum": lambda: Example((1 - 2j) * ridgemc.Gaussian(3) - atoms() * 0.25, "relu"),
    "sum with a density": lambda: Example(known_wave(law="base") + 0.5 * kernel_model(), "cexp"),
}


@cache
def example(name):
    return BUILDERS[name]()


def workflow(name, **keys):
    return ridgemc.Workflow(
        **{"seed": 5, "trials": 2, "widths": [7]} | example(name)._asdict() | keys
    )
