"""Sum what neurons do on cells, where each one's argument is z + δ with |δ| ≤ r.

A formula turns z and r into a few numbers, in registers. Each of those multiplies some rows of the
neuron's factors, which go into the same rows of the sums. Cells lie in panels, one to a lane.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numba import types

from ridgemc.common.arrays import Array
from ridgemc.networks.kernels.compiler import compiled, given
from ridgemc.networks.kernels.elementary import maximum
from ridgemc.networks.kernels.lanes import Lanes, Memory, Register, traced
from ridgemc.networks.kernels.packing import lane_count
from ridgemc.networks.kernels.taylor import SMOOTH

LANES, GROUP = lane_count(np.dtype(float)), 6
_TYPICAL = 0.4  # δ², as a share of its mean over the corners
_CACHED = 2**14  # factors that meet every panel while they are in cache


@cache
def series_kernel(name: str, order: int) -> Any:
    """The Taylor coefficients in δ, and Lagrange's bound on the rest."""
    return _summing(partial(_series, name, order), f"{name}_{order}")


@cache
def relu_kernel() -> Any:
    """The tangent's two coefficients, then three of a parabola.

    ReLU lies above its tangent, by at most that parabola.
    """
    return _summing(_relu, "relu")


def _series(name: str, order: int, z: Lanes, r: Lanes, squares: Lanes) -> list[Lanes]:
    smooth = SMOOTH[name]
    size = smooth.size(order + 1) / math.factorial(order + 1)
    rest = smooth.decay(maximum(abs(z) - r, 0)) * size
    return [*smooth.series(z, order), math.prod([r] * (order + 1), start=rest)]


def _relu(z: Lanes, r: Lanes, squares: Lanes) -> list[Lanes]:
    """For z ≥ 0 the excess is (−z − δ)₊, which w (δ − e)² covers if it does so at one point.

    Any e > 0 gives a true bound. This one gives the least, where δ² is typical.
    """
    size, slope, typical = abs(z), z.filled(1).unless_negative(z), squares * _TYPICAL
    e = typical / (_least(r, (z * z + typical).sqrt() + size) + 1e-150) + 1e-150
    overshoot = _least(maximum(r - size, 0), size + e)
    span = overshoot + size + e
    w = overshoot / (span * span)
    return [maximum(z, 0), slope, w * e * e, w * e * (slope * -4 + 2), w]


def _least(first: Lanes, second: Lanes) -> Lanes:
    return first - maximum(first - second, 0)


def _add_group(
    formula: Callable[..., list[Lanes]],
    neurons: Memory,
    factors: Memory,
    edges: Memory,
    group: Any,
    cells: Memory,
    sums: Memory,
    panel: Any,
) -> None:
    results = []
    for j in range(GROUP):
        z = Register(neurons.spread(group, j, 0, 1))
        r, squares = Register(z.value.filled(0)), Register(z.value.filled(0))
        for k in neurons.axis(2):
            a = neurons.spread(group, j, k, 0)
            step = abs(a) * cells.load(panel, k, 1, 0)
            z.value += a * cells.load(panel, k, 0, 0)
            r.value += step
            squares.value += step * step
        results.append(formula(z.value, r.value, squares.value))
    for place, values in enumerate(zip(*results, strict=True)):
        for row in edges.between(place):
            total = sums.load(panel, row, 0)
            for j, value in enumerate(values):
                total += factors.spread(group, row, j) * value
            sums.store(total, panel, row, 0)


def _summing(formula: Callable[..., list[Lanes]], variant: str) -> Any:
    """kernel(neurons, factors, edges, cells, sums) adds to sums (panels, rows, lanes).

    `neurons` (groups, GROUP, dim, 2) holds a beside c, and `cells` (panels, dim, 2, lanes) centres
    beside half-widths. The formula's k-th result is for the rows edges[k] to edges[k + 1] of
    `factors` (groups, rows, GROUP).
    """
    add_group = traced(partial(_add_group, formula), LANES)

    def on_cells(neurons: Array, factors: Array, edges: Array, cells: Array, sums: Array) -> None:
        run = max(4, _CACHED // (GROUP * factors.shape[1]))
        for start in range(0, len(neurons), run):
            for panel in range(len(cells)):
                for group in range(start, min(start + run, len(neurons))):
                    add_group(neurons, factors, edges, group, cells, sums, panel)

    real = types.float64
    read = given(real, 4), given(real, 3), given(types.int64, 1), given(real, 4)
    return compiled(on_cells, (*read, real[:, :, ::1]), variant)
