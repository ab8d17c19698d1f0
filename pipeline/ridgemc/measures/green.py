"""Sums and products of the Green function of 1 − d²/dt² on a grid, each in one pass."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numba import types

from ridgemc.common.arrays import Array, real_columns
from ridgemc.networks.kernels.compiler import compiled, given, inlined


class Green:
    """g_y at the midpoints t: sinh(t) · before(y) where t < y, else sinh(1 − t) · after(y)."""

    def __init__(self, nodes: int) -> None:
        self._nodes = nodes
        self._t = (np.arange(nodes) + 0.5) / nodes
        self._rising, self._falling = np.sinh(self._t), np.sinh(1 - self._t)
        self._square_sums = _one_sided(self._rising**2 / nodes, self._falling**2 / nodes)

    def values(self, y: Array, factors: Array | float) -> Array:
        """factor · g_y for each y: (n, nodes). The smaller branch is always the right one."""
        _, before, after = self._sides(y)
        left = np.outer(before * factors, self._rising)
        return np.asarray(np.minimum(left, np.outer(after * factors, self._falling), out=left))

    def norms(self, y: Array) -> Array:
        passed, before, after = self._sides(y)
        left, right = self._square_sums
        return np.asarray(np.sqrt(before**2 * left[passed] + after**2 * right[passed]))

    def prefix_sums(self, functions: Array) -> tuple[Array, Array]:
        """What `products` needs of the functions in the columns of (nodes, k)."""
        weighted = functions / self._nodes
        return _one_sided(self._rising[:, None] * weighted, self._falling[:, None] * weighted)

    def products(self, y: Array, sums: tuple[Array, Array]) -> Array:
        """⟨g_y, function⟩ for each y and function: (n, k)."""
        passed, before, after = self._sides(y)
        left, right = (side.take(passed, axis=0) for side in sums)
        left *= before[:, None]
        right *= after[:, None]
        return np.asarray(np.add(left, right, out=left))

    def superposed(
        self, y: Array, weights: Array, coefficients: Array, ends: Sequence[int]
    ) -> Array:
        """Σ weight · coefficient · g_y up to each end, for coefficients (n, k): (·, k, nodes)."""
        (passed, before, after), dtype = self._sides(y), np.result_type(coefficients, float)
        columns = real_columns(np.ascontiguousarray(coefficients, dtype))
        sums = np.zeros((len(ends), self._nodes, columns.shape[1]))
        sides = after * weights, self._falling, before * weights, self._rising
        for end, out in zip(ends, sums, strict=True):
            order, running = np.argsort(passed[:end], kind="stable"), np.empty(out.shape[1])
            _superposing_kernel()(order, passed, columns, *sides, running, out)
        return sums.view(dtype).transpose(0, 2, 1)

    def rule(self, order: int, pieces: int) -> tuple[Array, Array]:
        """Gauss points and weights on so many pieces or more, broken at each kink of y ↦ g_y."""
        cuts = np.arange((self._nodes + 1) * (parts := math.ceil(pieces / self._nodes)) + 1) / parts
        edges = np.interp(cuts, np.arange(self._nodes + 2), [0, *self._t, 1])
        points, weights = np.polynomial.legendre.leggauss(order)
        halves = np.diff(edges)[:, None] / 2
        return (edges[:-1, None] + halves * (1 + points)).ravel(), (halves * weights).ravel()

    def _sides(self, y: Array) -> tuple[Array, Array, Array]:
        """How many midpoints lie before each y, and the factors for those before and after."""
        passed = (y * self._nodes + 0.5).astype(np.intp)
        return passed, np.sinh(1 - y) / math.sinh(1), np.sinh(y) / math.sinh(1)


def _one_sided(left: Array, right: Array) -> tuple[Array, Array]:
    """For k from 0 to n: the sum of the rows of `left` before k, and of `right` from k on."""
    before = np.zeros((len(left) + 1, *left.shape[1:]), left.dtype)
    after = np.zeros_like(before)
    np.cumsum(left, axis=0, out=before[1:])
    np.cumsum(right[::-1], axis=0, out=after[-2::-1])
    return before, after


@inlined
def _add_multiple(total: Array, factor: float, row: Array) -> None:
    for k in range(len(total)):
        total[k] += factor * row[k]


def _superpose(
    order: Array,
    passed: Array,
    coefficients: Array,
    after: Array,
    falling: Array,
    before: Array,
    rising: Array,
    running: Array,
    sums: Array,
) -> None:
    """Sweep over the nodes with the sum of the terms whose y lies behind, and then back."""
    for is_up, factors, shape in ((True, after, falling), (False, before, rising)):
        for k in range(len(running)):
            running[k] = 0
        taken = 0
        for step in range(len(sums)):
            node = step if is_up else len(sums) - 1 - step
            while taken < len(order):
                j = order[taken if is_up else len(order) - 1 - taken]
                if (passed[j] <= node) != is_up:
                    break
                _add_multiple(running, factors[j], coefficients[j])
                taken += 1
            _add_multiple(sums[node], shape[node], running)


@cache
def _superposing_kernel() -> Any:
    real, places = types.float64, given(types.intp, 1)
    read = places, places, given(real, 2), *[given(real, 1)] * 4
    return compiled(_superpose, (*read, real[::1], real[:, ::1]), "")
