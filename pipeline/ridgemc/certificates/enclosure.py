"""A polynomial on each cell, with bounds on how far the error is from it; and its largest norm."""

import numpy as np

from ridgemc.common.arrays import Array
from ridgemc.networks.expansion import Cells
from ridgemc.networks.monomials import Monomials, monomials

_INFLATION = 1 + 1e-6  # covers the rounding of all that is proportional to a bound


class Enclosure:
    """Terms add themselves to these arrays, whose last axis is the cells."""

    def __init__(self, basis: Monomials, outputs: int, cells: Cells) -> None:
        dim, count = cells.centres.shape
        self.basis, self.cells, self.scales = basis, cells, basis.at(cells.halves)
        self.coefficients = np.zeros((basis.count, outputs, count))
        self.rest = np.zeros(count)
        # Quadratics by which a real error may lie above and below that; any other, the first.
        self.slacks: dict[int, Array] = {}
        self.blame = np.zeros((dim, count))  # how much of the doubt is due to each axis

    def add_rest(self, rest: Array, shares: Array) -> None:
        self.rest += rest
        self.blame += rest * shares / (shares.sum(axis=0) + 1e-300)

    def add_slack(self, sign: int, slack: Array) -> None:
        self.slacks[sign] = self.slacks[sign] + slack if sign in self.slacks else slack
        self.blame += slack[monomials(self.basis.dim, 2).squares]

    def upper(self, is_ball: bool) -> Array:
        """At least the error's norm anywhere on each cell, or on its part in the unit ball."""
        coefficients = self.coefficients
        if coefficients.shape[1] == 1:
            sides = (sign * coefficients[:, 0] + self.slacks.get(sign, 0) for sign in (1, -1))
            largest = np.maximum(*(self._largest(self.basis, side, is_ball) for side in sides))
        else:
            # Along the value at the centre, and across it, which counts only to second order.
            unit = coefficients[0] / (np.linalg.norm(coefficients[0], axis=0) + 1e-300)
            along = np.einsum("ikc,kc->ic", coefficients, unit)
            across = np.linalg.norm(coefficients - along[:, None] * unit, axis=1)
            self.blame += 0.1 * self.basis.shares.T @ across
            sides = (self._largest(self.basis, sign * along, is_ball) for sign in (1, -1))
            largest = np.hypot(np.maximum(*sides), across.sum(axis=0))
            for slack in self.slacks.values():
                largest += self._largest(monomials(self.basis.dim, 2), slack, False)
        return np.asarray((largest + self.rest) * _INFLATION)

    def _largest(self, basis: Monomials, polynomial: Array, is_ball: bool) -> Array:
        """Each axis's parabola is maximised exactly, and all other terms count in full."""
        slopes = polynomial[basis.degrees[1]]
        bends = polynomial[basis.squares] if basis.order > 1 else 0 * slopes
        others = np.maximum(polynomial, basis.least * polynomial)
        others[: 1 + basis.dim] = others[basis.squares] = 0
        self.blame += basis.shares.T @ others / 2
        largest = _parabolas(slopes, bends)
        if is_ball:  # where μ (1 − ‖u‖²) may be added, for any μ ≥ 0
            centres, halves = self.cells
            room = 1 - (centres**2).sum(axis=0)
            radial = (slopes / halves * centres).sum(axis=0).clip(0) / 2
            for mu in (radial, np.linalg.norm(slopes / halves, axis=0) / 2):
                tilted = _parabolas(slopes - 2 * mu * centres * halves, bends - mu * halves**2)
                largest = np.minimum(largest, tilted + mu * (room + 1e-13))
            self.blame += 0.01 * abs(slopes) * halves
        return np.asarray(polynomial[0] + largest + others.sum(axis=0))


def _parabolas(slopes: Array, bends: Array) -> Array:
    """Σ_k max of slope_k t + bend_k t², for |t| ≤ 1."""
    slopes = abs(slopes)
    tops = np.divide(slopes, -2 * bends, out=np.ones_like(slopes), where=slopes < -2 * bends)
    return np.asarray(((slopes + bends * tops) * tops).sum(axis=0))
