"""Common test functions, each with its usual domain mapped onto [−1, 1]^d."""

import runpy
from pathlib import Path

import numpy as np

_franke = runpy.run_path(Path(__file__).parents[1] / "workflows/franke/franke.py")["franke"]


def _within(x, low, high):
    return (np.add(low, (x + 1) / 2 * np.subtract(high, low))).T


def sine(x):
    return np.sin(2 * np.pi * x[:, 0])


def franke(x):
    return _franke((x + 1) / 2)


def friedman(x):
    x = _within(x, 0, 1)
    return 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]


def piston(x):
    low, high = [30, 0.005, 0.002, 1000, 9e4, 290, 340], [60, 0.02, 0.01, 5000, 11e4, 296, 360]
    mass, area, start, spring, pressure, ambient, filling = _within(x, low, high)
    force = pressure * area + 19.62 * mass - spring * start / area
    gas = pressure * start * ambient / filling
    volume = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * gas) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * gas / volume**2))


def borehole(x):
    low = [0.05, 100, 63070, 990, 63.1, 700, 1120, 9855]
    high = [0.15, 50000, 115600, 1110, 116, 820, 1680, 12045]
    well, reach, upper, top, lower, bottom, length, conductivity = _within(x, low, high)
    log = np.log(reach / well)
    resistance = 1 + 2 * length * upper / (log * well**2 * conductivity) + upper / lower
    return 2 * np.pi * upper * (top - bottom) / (log * resistance)


def ishigami(x):
    x = np.pi * x.T
    return np.sin(x[0]) * (1 + 0.1 * x[2] ** 4) + 7 * np.sin(x[1]) ** 2


FUNCTIONS = {
    each.__name__: (each, dim)
    for each, dim in [
        (sine, 1),
        (franke, 2),
        (friedman, 10),
        (piston, 7),
        (borehole, 8),
        (ishigami, 3),
    ]
}
