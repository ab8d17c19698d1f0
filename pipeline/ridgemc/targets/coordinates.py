"""From users' units to coordinates of size 1, in which Γ is sought, and back."""

from typing import NamedTuple

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.networks.spaces import Space
from ridgemc.optimize.least_squares import squared_lengths

_FEW_OUTPUTS = 16
_MOST_AXES = 1024
_ROUNDING = 1e-14  # a value that varies by less than this share of itself is a constant


class Coordinates(NamedTuple):
    """Those of u are (u − centre) @ matrix."""

    centre: Array
    matrix: Array

    def of(self, values: Array) -> Array:
        return np.asarray((values - self.centre) @ self.matrix)


def of_inputs(x: Array, space: Space) -> Coordinates:
    """Each column has its own unit, unless weights say that they are values of one function."""
    centre, centred = _centred(x)
    ranges = np.ptp(centred, axis=0)
    varies = np.flatnonzero(ranges)
    if not varies.size:
        return Coordinates(centre, np.zeros((len(centre), 1)))
    centred, ranges = centred[:, varies], ranges[varies]
    if space.weights is None:
        # A column that is nearly always 0 must not grow huge, nor a long tail squash all the rest.
        low, middle, high = np.quantile(centred, [0.1, 0.5, 0.9], axis=0)
        units = ranges * np.maximum((centred / ranges).std(axis=0), 0.1)
        has_tail = (high - low < units) & (high - low > 1e-9 * ranges)
        scales, shifts = 1 / np.where(has_tail, (high - low) / 2, units), middle * has_tail
        centre[varies] += shifts
        bulk = ((centred - shifts) * scales).clip(-10, 10)
    else:
        bulk = centred * (scales := np.sqrt(space.weights[varies]) / ranges.max())
    sizes, axes = _principal(bulk)
    axes = axes[:, sizes > 1e-4 * sizes[0]]
    if len(varies) <= max(64, 1.1 * axes.shape[1]):  # many targets are simplest in their own axes
        axes = np.eye(len(varies))
    matrix = np.zeros((len(centre), axes.shape[1]))
    matrix[varies] = scales[:, None] * axes / sizes[0]
    return Coordinates(centre, matrix)


def of_outputs(y: Array, space: Space, loss: float) -> tuple[Coordinates, Array, float]:
    """In units of the spread; the matrix that leads back; and the share of it that they lose.

    That is about `loss` at most.
    """
    centre, centred = _centred(y)
    unit = abs(centred).max() or 1
    scales = np.ones(space.dim) if space.weights is None else np.sqrt(space.weights)
    spread = unit * np.sqrt(squared_lengths(centred / unit * scales).mean()) or 1
    scaled, axes = centred * scales / spread, np.eye(min(space.dim, _FEW_OUTPUTS))
    if space.dim > _FEW_OUTPUTS:
        sizes, axes = _principal(scaled)
        tails = np.cumsum(sizes[::-1] ** 2)[::-1]
        axes = axes[:, : max(1, (tails[: axes.shape[1]] > loss**2).sum())]
    lost = np.sqrt(squared_lengths(scaled - scaled @ axes @ axes.conj().T).mean())
    back = axes.conj().T * spread / scales
    return Coordinates(centre, scales[:, None] * axes / spread), back, float(lost)


def _centred(values: Array) -> tuple[Array, Array]:
    offsets = values - values[0]
    offsets[:, abs(offsets).max(axis=0) <= _ROUNDING * abs(values[0])] = 0
    mean = offsets.mean(axis=0)
    return values[0] + mean, offsets - mean


def _principal(centred: Array) -> tuple[Array, Array]:
    """Standard deviations in falling order, and their axes as columns."""
    rows = centred[
        :: -(-len(centred) // (2 * _MOST_AXES if centred.shape[1] > 64 else len(centred)))
    ]
    _, sizes, axes = np.linalg.svd(rows / np.sqrt(len(rows)), full_matrices=False)
    return sizes[:_MOST_AXES], axes[:_MOST_AXES].conj().T
