"""What each neuron does on each cell, where its argument is z + δ with |δ| ≤ r."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numba import types

from ridgemc.common.arrays import Array
from ridgemc.networks.kernels.compiler import compiled, given
from ridgemc.networks.kernels.elementary import maximum
from ridgemc.networks.kernels.lanes import Lanes, Memory, traced
from ridgemc.networks.kernels.packing import lane_count
from ridgemc.networks.kernels.taylor import SMOOTH

LANES = lane_count(np.dtype(float))


@cache
def series_kernel(name: str, order: int) -> Any:
    """From rows z and r: the Taylor coefficients in δ, and Lagrange's bound on the rest."""
    return _elementwise(partial(_series, name, order), 2, f"{name}_{order}")


@cache
def relu_kernel() -> Any:
    """From rows z, r and a typical δ²: the tangent's two coefficients, then three of a parabola.

    ReLU lies above its tangent, by at most that parabola.
    """
    return _elementwise(_relu, 3, "relu")


def _series(name: str, order: int, z: Lanes, r: Lanes) -> list[Lanes]:
    smooth = SMOOTH[name]
    size = smooth.size(order + 1) / math.factorial(order + 1)
    rest = smooth.decay(maximum(abs(z) - r, 0)) * size
    return [*smooth.series(z, order), math.prod([r] * (order + 1), start=rest)]


def _relu(z: Lanes, r: Lanes, typical: Lanes) -> list[Lanes]:
    """For z ≥ 0 the excess is (−z − δ)₊, which w (δ − e)² covers if it does so at one point.

    Any e > 0 gives a true bound. This one gives the least, where δ² is typical.
    """
    size, slope = abs(z), z.filled(1).unless_negative(z)
    e = typical / (_least(r, (z * z + typical).sqrt() + size) + 1e-150) + 1e-150
    overshoot = _least(maximum(r - size, 0), size + e)
    span = overshoot + size + e
    w = overshoot / (span * span)
    return [maximum(z, 0), slope, w * e * e, w * e * (slope * -4 + 2), w]


def _least(first: Lanes, second: Lanes) -> Lanes:
    return first - maximum(first - second, 0)


def _elementwise(formula: Callable[..., list[Lanes]], arguments: int, variant: str) -> Any:
    """kernel(rows, out), for rows of whole vectors."""

    def step(rows: Memory, out: Memory, start: Any) -> None:
        for row, values in enumerate(formula(*(rows.load(k, start) for k in range(arguments)))):
            out.store(values, row, start)

    traced_step = traced(step, LANES)

    def on_cells(rows: Array, out: Array) -> None:
        for start in range(0, rows.shape[1], LANES):
            traced_step(rows, out, start)

    return compiled(on_cells, (given(types.float64, 2), types.float64[:, ::1]), variant)
