"""Ridge regression on the first n neurons, for several n at once, with its leave-one-out errors.

A fit minimises ‖Φv + bias − Y‖² + λ ‖v − α · own‖², where `own` are the weights that the neurons
came with. So a large λ leads to those weights (α = 1) or to none (α = 0), whichever is better.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from ridgemc.arrays import Array
from ridgemc.sampling.cholesky import Cholesky, padded, tiles
from ridgemc.sampling.least_squares import (
    LEAST_RIDGE,
    NormalEquations,
    Points,
    penalties,
    squared_lengths,
    with_zeros,
)


class Fit(NamedTuple):
    weights: Array
    bias: Array
    ridge: float
    misses: Array  # the squared error at each validation point, had it been left out
    residual: float  # the mean squared error there as it is
    variance: float  # ‖v − α · own‖² over the degrees of freedom

    @property
    def score(self) -> float:
        return float(self.misses.mean())


class Regression:
    """Of a whole number of tiles of neurons. A ridge is λ over `energy`, a typical ‖Φ_j‖².

    The validation points are among those of the equations. Without `intercept` the bias is zero.
    """

    def __init__(
        self,
        equations: NormalEquations,
        validation: Points,
        own: Array,
        energy: float,
        intercept: bool,
    ) -> None:
        self.validation, self.energy, self.points = validation, energy, equations.points
        self._own, self._intercept, self._energies = own, intercept, equations.energies
        self._feature_means, self._target_means = equations.means(intercept)
        self._gram, sums = equations.gram, equations.feature_sums.conj()
        if intercept:
            self._gram = self._gram - np.outer(sums, self._feature_means)
        self._cross = equations.cross - np.outer(sums, self._target_means)

    def fits(self, ridge: float, most_alpha: Mapping[int, float]) -> Iterator[tuple[int, Fit]]:
        """For each width, with the α up to its limit that validates best."""
        size = padded(max(most_alpha))
        factor, lambdas = self._factor(ridge, size)
        features = factor.forward(self._centred(self.validation.features[:size]).conj())
        # A fit is linear in α, so the targets' part and the own weights' are solved side by side.
        right = np.hstack([self._cross[:size], lambdas[:, None] * self._own[:size]])
        solved = factor.forward(right)
        for width, sums in _prefix_sums(features, solved, most_alpha):
            fitted, pulled = np.split(sums[:, :-1], 2, axis=1)
            residuals = self.validation.targets - self._target_means - fitted
            leverages = sums[:, -1].real + self._intercept / self.points
            # Leaving out a point, with its copies, divides its residual by this.
            rest = np.maximum(1 - leverages * self.validation.repeats, 1e-15)[:, None]
            alpha = _best_multiple(pulled / rest, residuals / rest, most_alpha[width])
            residuals = residuals - alpha * pulled
            plain, toward_own = np.split(solved[:width], 2, axis=1)
            weights = factor.backward(plain + alpha * toward_own)
            variance = squared_lengths(weights - alpha * self._own[:width]).sum()
            variance /= leverages.mean() * self.points or 1
            errors = squared_lengths(residuals / rest), squared_lengths(residuals).mean()
            yield width, Fit(weights, self.bias(weights), ridge, *errors, variance)

    def bias(self, weights: Array) -> Array:
        return np.asarray(self._target_means - self._feature_means[: len(weights)] @ weights)

    def whitened(self, width: int, blocks: Iterable[Points]) -> tuple[Regression, Cholesky]:
        """The same problem for the weights L* v, from a second pass over all points; and L.

        Features times L*⁻¹ are nearly orthonormal, so their Gram matrix keeps the digits that the
        first one lost. This is the shifted Cholesky QR factorisation.
        """
        size = padded(width)
        factor, _ = self._factor(LEAST_RIDGE, size)

        def whiten(points: Points) -> Points:
            centred = self._centred(with_zeros(points.features[:size], size))
            features = factor.forward(centred.conj()).conj()
            return Points(features, points.targets - self._target_means, points.repeats)

        equations = reduce(add, (NormalEquations.of(whiten(block)) for block in blocks))
        no_own = np.zeros_like(equations.cross)
        return _Whitened(equations, whiten(self.validation), no_own, 1, self._intercept), factor

    def _factor(self, ridge: float, size: int) -> tuple[Cholesky, Array]:
        lambdas = penalties(ridge, self._energies[:size], self.energy)
        return Cholesky(self._gram, lambdas), lambdas

    def _centred(self, features: Array) -> Array:
        return np.asarray(features - self._feature_means[: len(features), None])


class _Whitened(Regression):
    """Its ridge ρ is a share of the least λ: for G + λ = L L*, G + ρλ becomes (1 − ρ) G' + ρ."""

    def _factor(self, ridge: float, size: int) -> tuple[Cholesky, Array]:
        lambdas = np.full(size, ridge)
        return Cholesky(self._gram * (1 - ridge), lambdas), lambdas


def _prefix_sums(left: Array, right: Array, widths: Collection[int]) -> Iterator[tuple[int, Array]]:
    """Over the first rows, left* right and, in a last column, the squared norms of left's columns.

    Totals run by whole tiles, so they do not depend on the widths.
    """

    def sums(start: int, stop: int) -> Array:
        some = left[start:stop]
        squares = np.einsum("ji,ji->i", some.conj(), some)
        return np.column_stack([some.conj().T @ right[start:stop], squares])

    before = np.zeros(1)
    for tile in tiles(len(left)):
        for width in (each for each in widths if tile.start < each < tile.stop):
            yield width, before + sums(tile.start, width)
        before = before + sums(tile.start, tile.stop)
        if tile.stop in widths:
            yield tile.stop, before


def _best_multiple(direction: Array, goal: Array, most: float) -> float:
    """The α from 0 to `most` for which α · direction is nearest to `goal`."""
    along, square = np.vdot(direction, goal).real, np.vdot(direction, direction).real
    return float(0 if along <= 0 else most if along >= most * square else along / square)
