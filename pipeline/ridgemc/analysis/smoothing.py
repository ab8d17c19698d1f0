"""Nadaraya-Watson and local linear regression with the Epanechnikov kernel, in O(n log n).

Inside its window the kernel is a polynomial, so a fit needs only the window's sums of u^k and
u^k·y for k ≤ 4. Differences of running sums would give those too, but lose every digit on
clustered data. Here a window is put together from runs of 1, 2, 4, ... points, each summed about
its own first point, so that nothing large is ever subtracted.
"""

from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ridgemc.common.arrays import Array, finite_array
from ridgemc.errors import InputError

_POWERS = 5
# A point on the window's very edge has a weight of pure rounding, which must not decide a line.
_REACH = 1 - 1e-9
_CANDIDATES = 20


class LocalFit(NamedTuple):
    value: Array  # (series, at)
    slope: Array  # (series, at)
    leverage: Array  # (at): the share that a data point there has in its own fitted value


def smooth(
    x: ArrayLike,
    y: ArrayLike,
    at: ArrayLike | None = None,
    bandwidth: float | None = None,
    degree: int = 1,
) -> Array:
    """The kernel estimate of y at the points `at` (by default `x`), in the shape of `at`.

    Points weigh 1 − t² where t = (x − at) / bandwidth lies in (−1, 1). Degree 0 is their weighted
    mean (Nadaraya-Watson), and degree 1 the value of their weighted line (local linear). The result
    is NaN where the window is empty, or holds too little to fix that line's value. Without a
    `bandwidth`, `choose_bandwidth` picks one.
    """
    points = finite_array(x if at is None else at, "x" if at is None else "at").astype(float)
    xs, ys = _sorted_data(x, y, degree)
    width = choose_bandwidth(xs, ys, degree) if bandwidth is None else checked_bandwidth(bandwidth)
    return local_fit(xs, ys[None], points.ravel(), width, degree).value.reshape(points.shape)


def choose_bandwidth(x: ArrayLike, y: ArrayLike, degree: int = 1) -> float:
    """The bandwidth with the least leave-one-out squared error, from a geometric grid.

    A point that its neighbours cannot predict is predicted by the mean of y. So one isolated point
    does not force a wide window on all the others.
    """
    xs, ys = _sorted_data(x, y, degree)
    gaps = np.diff(np.unique(xs))
    if len(gaps) <= degree:
        raise InputError(f"choosing a bandwidth needs {degree + 2} different x; give a bandwidth")

    def score(bandwidth: float) -> float:
        fit = local_fit(xs, ys[None], xs, bandwidth, degree)
        others = 1 - fit.leverage
        misses = np.divide(ys - fit.value[0], others, out=ys - ys.mean(), where=others > 1e-7)
        return float(np.square(misses).sum())

    return float(min(np.geomspace(2 * gaps.sum(), 1.5 * np.median(gaps), _CANDIDATES), key=score))


def checked_bandwidth(bandwidth: object) -> float:
    if not (isinstance(bandwidth, Real) and 0 < float(bandwidth) < np.inf):
        raise InputError(f"bandwidth must be a positive number, not {bandwidth!r}")
    return float(bandwidth)


def _sorted_data(x: ArrayLike, y: ArrayLike, degree: int) -> tuple[Array, Array]:
    xs, ys = finite_array(x, "x").astype(float), finite_array(y, "y").astype(float)
    if xs.ndim != 1 or xs.shape != ys.shape or not xs.size:
        raise InputError(f"x and y must be vectors of one length, not {xs.shape} and {ys.shape}")
    if degree not in (0, 1):
        raise InputError(f"degree must be 0 (Nadaraya-Watson) or 1 (local linear), not {degree!r}")
    order = xs.argsort(kind="stable")
    return xs[order], ys[order]


def local_fit(x: Array, y: Array, at: Array, bandwidth: float, degree: int = 1) -> LocalFit:
    """Fit each series of `y` (series, n) over the sorted `x` (n), around each point of `at`."""
    start = np.searchsorted(x, at - _REACH * bandwidth, side="left")
    stop = np.searchsorted(x, at + _REACH * bandwidth, side="right")
    first, last = x[np.minimum(start, len(x) - 1)], x[stop - 1]
    level = y.mean(1, keepdims=True)
    sums = _window_sums(x, np.vstack([np.ones(len(x)), y - level]), start, stop, bandwidth)

    # With u measured from the window's first point, the weight is 1 − (u − centre)².
    centre = (at - first) / bandwidth
    weighted = (1 - centre) * (1 + centre) * sums[:3] + 2 * centre * sums[1:4] - sums[2:]
    mass = np.where(stop > start, weighted[0, 0], np.nan)
    mean_u, mean_y = weighted[1, 0] / mass, weighted[0, 1:] / mass
    if degree == 0:
        return LocalFit(level + mean_y, np.zeros_like(mean_y), 1 / mass)

    variance = weighted[2, 0] / mass - mean_u**2
    variance = np.where((last > first) & (variance > 0), variance, np.nan)
    slope = (weighted[1, 1:] / mass - mean_u * mean_y) / variance
    # At the window's own mean the line has a value even if its slope is unknown.
    lever = centre - mean_u
    value = level + mean_y + np.where(lever == 0, 0, slope * lever)
    return LocalFit(value, slope / bandwidth, (1 + lever**2 / variance) / mass)


def _window_sums(x: Array, series: Array, start: Array, stop: Array, unit: float) -> Array:
    """Σ u^k·series over each start:stop, with u = (x − x[start]) / unit, as (k, series, window)."""
    runs = np.zeros((_POWERS, *series.shape))  # the sums over the `length` points from each index
    runs[0] = series
    sums = np.zeros((_POWERS, len(series), len(start)))
    sizes, position, length = stop - start, np.minimum(start, len(x) - 1), 1
    origin = x[position]
    while length <= sizes.max(initial=0):
        taken = (sizes & length) > 0
        offset = (x.take(position, mode="clip") - origin) / unit
        run = _move_origin(runs.take(position, axis=-1, mode="clip"), offset)
        run *= taken
        sums += run
        position = position + length * taken
        runs[..., :-length] += _move_origin(
            runs[..., length:].copy(), (x[length:] - x[:-length]) / unit
        )
        length *= 2
    return sums


def _move_origin(sums: Array, offset: Array) -> Array:
    """Turn sums of u^k into sums of (u + offset)^k in place, by Pascal's triangle."""
    for lowest in range(_POWERS - 1):
        for power in range(_POWERS - 1, lowest, -1):
            sums[power] += offset * sums[power - 1]
    return sums
